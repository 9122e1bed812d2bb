"""What the jobs give, with one way to save and load it."""
