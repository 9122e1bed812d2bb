"""2D recordings and live sources, as streams of frames."""
