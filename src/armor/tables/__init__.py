"""From files and data frames to named columns. Knows nothing of episodes or policies."""
