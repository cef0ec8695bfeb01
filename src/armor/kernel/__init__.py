"""All that a finite-sample guarantee rests on. It imports NumPy, and nothing else of ours."""
