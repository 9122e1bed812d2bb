"""From evidence in space to 3D needles."""
