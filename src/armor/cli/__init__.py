"""The command line. It parses options and prints; the jobs hold the logic."""
