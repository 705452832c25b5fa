"""The generated scenes, under the name that the manual gives them."""

from robustpca.datasets import Scene, dark_field, night_sky

__all__ = ["Scene", "dark_field", "night_sky"]
