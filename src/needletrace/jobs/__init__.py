"""Whole jobs, from paths to saved results. The package's top level exports them."""
