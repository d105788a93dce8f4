"""The papers: data sets, the simulated labeller, presets, sweeps, tables and figures."""
