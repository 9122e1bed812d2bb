"""Frames as they come from a scanner, and tips as they go to a robot."""
