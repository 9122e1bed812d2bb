"""A person's corrections, and what follows from them."""
