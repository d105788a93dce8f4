"""Turns held-out scores into figures, intervals and warnings. Start at `claims.assess_fit`."""
