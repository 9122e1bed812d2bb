"""The default 2D method: it looks at the whole image, and follows the whole needle."""
