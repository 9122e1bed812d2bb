"""Live sources, each of which leaves its newest frame in an inbox."""
