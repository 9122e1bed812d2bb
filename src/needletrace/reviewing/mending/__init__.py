"""Finds the best track through a tip that a person placed."""
