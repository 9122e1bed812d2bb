"""The parts of a simulated prostate implant.

They share one frame: the probe lies along the z axis, needles enter at z = 0, x is across the
patient and `height` is the distance from the probe's axis towards the front.
"""
