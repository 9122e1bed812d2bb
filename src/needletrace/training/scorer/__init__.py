"""The tracker's scorer: the clips that it learns from, its fit and its calibration."""
