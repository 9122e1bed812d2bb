"""A simulated 2D insertion."""
