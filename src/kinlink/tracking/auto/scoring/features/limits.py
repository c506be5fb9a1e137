"""Where a feature stops telling values apart. Most are the floor of a logarithm."""

FINE, COARSE = 0.04, 0.1  # noise lengths, for one step and for what is made of several
BORDER = 0.3  # noise lengths from it
TOUCHING = 0.01  # spacings
RARE, VERY_RARE = 0.01, 0.003  # shares of a frame's points
LONG_TRACK = 20  # detections
HALF_A_FRAME = 0.5  # of a span of time
