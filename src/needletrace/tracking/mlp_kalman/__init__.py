"""The published tracker: a perceptron in a small window, and a Kalman filter.

Geraldes and Rocha, "A neural network approach for flexible needle tracking in ultrasound images
using Kalman filter", IEEE BioRob 2014. What the paper leaves unstated is marked "Open".
"""
