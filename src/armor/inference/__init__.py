"""The tests that decide, and the verdict."""
