"""How each trainer learns along a curve, and beside that its theory: a file or folder for each."""

import importlib
import pkgutil

for _module in pkgutil.walk_packages(__path__, f"{__name__}."):
    importlib.import_module(_module.name)  # which registers its methods and overlays
