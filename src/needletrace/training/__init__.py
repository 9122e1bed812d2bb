"""Makes the shipped weights. The only place that imports torch."""
