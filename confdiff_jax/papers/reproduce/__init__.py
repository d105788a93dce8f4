"""Whole tables of experiments: which cells they have, running those, and showing them."""
