"""The product's version."""

__version__ = "0.2.0"

NOTICE = "Research software, not a medical device. Not for clinical decisions."
"""Every report and export carries it."""
