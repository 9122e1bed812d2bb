"""3D volumes."""
