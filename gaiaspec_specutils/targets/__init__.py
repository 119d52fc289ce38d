"""From a list of stars to one row each, out of everything that Gaia has on them."""

from .characterize import characterize_targets

__all__ = ["characterize_targets"]
