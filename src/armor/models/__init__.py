"""Counts, sparse planning and fitted values."""
