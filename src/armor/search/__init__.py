"""Proposers. A search sees only training episodes and may use any heuristic."""
