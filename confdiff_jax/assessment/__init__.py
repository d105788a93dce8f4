"""Held-out scores in; figures, intervals and warnings out. Start at `quality.assess`."""
