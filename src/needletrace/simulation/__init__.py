"""Clips and volumes with known needles."""
