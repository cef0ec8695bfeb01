"""From a log and a policy to per-episode scores or an estimate."""
