"""One short file for each job, to be read top to bottom."""
