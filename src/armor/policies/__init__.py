"""Policy types and their one file format."""
