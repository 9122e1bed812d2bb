"""One module per file format or protocol: bytes to core types and back."""
