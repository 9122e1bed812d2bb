"""The published baseline of Younes, Voros and Troccaz (IEEE ISBI 2018).

In a box round each planned needle, two Gaussians are fitted to the greys by
expectation-maximisation, and split needle voxels from background. Each triplet of voxels from the
cloud's start, middle and end fixes a quadratic. The one nearest to all needle voxels is the axis,
and its deep end is the tip. So any bright voxel past a tip lengthens the needle, and every box
with any contrast gives one.

Our choices, where the paper is silent or assumes that needles saturate:

- A box follows the planned path through the whole volume, and reaches halfway to the next planned
  needle: 5 to 13 mm wide.
- Each box is rescaled until 3% of it saturates, which is the paper's starting share. Without that
  the fit collapses on a real implant.
- The background's mean starts at 165. The paper's "variances" of 7 and 60 are read as standard
  deviations, and their update is the standard one, without the paper's stray intensity factor.
- The fit has settled when no mean or deviation moves by 0.01 of a grey.
- The three subsets have 24 voxels each, from the first, middle and last tenth of the cloud.
"""
