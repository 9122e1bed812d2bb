"""The published baseline of Geraldes and Rocha (IEEE BioRob 2014).

A perceptron marks the needle in a 115 px window of the last four frames. The largest marked region
gives a tip and a quality, and a constant-velocity Kalman filter trusts the tip as far as that
quality allows. While the filter is unsure, 25 windows are searched.

Our choices where the paper is silent, marked "Open" in the code:

- Layers: 2,116 standardised inputs, two of 350 rectified units, and 529 sigmoid outputs.
- Training: cross-entropy on painted and simulated clips, with the paper's turns and offsets.
  Targets are 1 within 4 px of the needle's axis, and 0 from 9 px.
- Start: at rest on the entry, until a clear tip outshines the first frame there, or is beyond
  doubt. Frames before that are `absent`.
- The leading end is the one further from the entry. The previous direction is the velocity's,
  kept through pauses and withdrawals.
- Status: `uncertain`, or `predicted` while the threshold has to be lowered. Even its best tips
  are too often on tissue to be `seen`.
- The radius comes from the filter's own covariance, which knows nothing of a lost needle.
- The constants in `method.py` were tuned on other clips, by `benchmarks/tune_mlp_kalman.py`.
"""
