"""Names found needles after a plan or a template."""
