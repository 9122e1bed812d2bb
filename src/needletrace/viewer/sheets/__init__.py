"""Reports that are read and printed, not edited: plain HTML with drawings in SVG."""
