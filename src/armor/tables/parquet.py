"""The former home of `stretches`."""

from armor.tables.stretches import Excerpt, Stretches

ParquetFiles = Stretches
__all__ = ["Excerpt", "ParquetFiles"]
