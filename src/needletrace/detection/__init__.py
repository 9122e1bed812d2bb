"""From an image to evidence: the imaged sector, the network runner and the shipped weights."""
