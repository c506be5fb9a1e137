"""A quick look for the sign that every mistake leaves: at its start or end, several objects become one."""

import numpy as np

from kinlink.tracking.auto.masks.changes import Baseline
from kinlink.tracking.auto.masks.parts import find_parts

_ENDS_SAMPLED = 500
_HEIRS = 3
_LEAST_SHARE = 0.08  # of the tracks that break; fewer are chance


def shows_mistakes(baseline: Baseline) -> bool:
    """Whether objects whose tracks break off tend to live on in a union with their neighbours."""
    ends = baseline.breaks[:: len(baseline.breaks) // _ENDS_SAMPLED + 1]
    if len(ends) == 0:
        return False
    landings = baseline.shapes.centres[ends] + baseline.motion.steps[ends]
    heirs = baseline.movie.nearest(landings, _HEIRS, group_index=baseline.frame_index[ends] + 1)[0]
    parts = find_parts(baseline, np.unique(heirs[heirs >= 0])[:, None], -1)
    return bool(np.isin(ends, parts[parts[:, 1] >= 0]).mean() >= _LEAST_SHARE)
