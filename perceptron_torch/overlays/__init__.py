"""The one place that says which theory belongs to which trainer. Importing it registers them."""

from . import batch, online  # noqa: F401
