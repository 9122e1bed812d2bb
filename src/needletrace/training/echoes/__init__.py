"""Makes the network that scores needle echoes in the slices of a volume."""
