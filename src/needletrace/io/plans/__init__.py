"""Planned needles, templates and free lengths."""
