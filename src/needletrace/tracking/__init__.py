"""From evidence over time to a 2D track."""
