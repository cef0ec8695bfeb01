"""Logs: read, checked once, and split."""
