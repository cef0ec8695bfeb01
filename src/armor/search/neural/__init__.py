"""ARMOR with neural networks. Only the modules that train import JAX, and only when used."""

from armor.search.neural.settings import Neural

__all__ = ["Neural"]
