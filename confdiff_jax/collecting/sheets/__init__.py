"""Spreadsheets of pairs for judges to fill in."""
