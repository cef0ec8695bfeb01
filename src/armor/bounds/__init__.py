"""From scores to confidence bounds on their mean. Knows nothing of RL."""
