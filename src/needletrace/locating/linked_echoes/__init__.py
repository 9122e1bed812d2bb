"""The default 3D method: a network scores echoes, which are linked into needles."""
