"""The one place that says which theory belongs to which trainer. Importing it registers them."""

from . import batch, online

__all__: list[str] = []
_REGISTERED = batch, online
