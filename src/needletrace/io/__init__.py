"""Every file format and protocol: bytes to core types and back."""
