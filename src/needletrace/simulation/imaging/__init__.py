"""What every simulator shares: random draws, echo levels, beams, speckle and overlays."""
