"""The one engine: every method, the oracles and the simulated labeller train through it."""
