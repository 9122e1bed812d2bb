"""The 2D detector: its training pictures, its network and how it learns."""
