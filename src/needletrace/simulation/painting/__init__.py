"""Needles of any texture, painted on to pictures, so that only geometry and motion give them away.

The simulator follows the physics of a few kinds of scanner. The painter follows none, and draws
every width, grain and artefact from ranges far wider than any one scanner's.

Lengths are in image heights, with the probe at the top, unless their names say `px`.
"""
