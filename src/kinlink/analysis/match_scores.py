"""How hard two frames are to match, and how well it went: equations 9 to 12 of Feng et al. (2014)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from kinlink.core.arrays import Ints, as_ints
from kinlink.core.errors import InvalidInput
from kinlink.core.matches import Matches
from kinlink.core.method import POSITIVE
from kinlink.core.search import UNIT_BALL


@dataclass(frozen=True)
class MatchScore:
    """Counts of right, false and missed pairs of beads."""

    right_pairs: int
    false_pairs: int
    missed_pairs: int

    @property
    def recovery(self) -> float:
        """The share of the true pairs that were found."""
        true = self.right_pairs + self.missed_pairs
        return self.right_pairs / true if true else 1.0

    @property
    def mismatch(self) -> float:
        """The share of the pairs found that are false."""
        return self.false_pairs / max(1, self.right_pairs + self.false_pairs)

    def summary(self) -> list[str]:
        return [
            f"recovery {self.recovery:.2%} ({self.missed_pairs:,} pairs missed)",
            f"mismatch {self.mismatch:.2%} ({self.false_pairs:,} pairs false)",
        ]


def score_matches(found: Matches | ArrayLike, truth: Matches | ArrayLike) -> MatchScore:
    """Compare two results, or two (k, 2) arrays of a row in each frame.

    >>> score = score_matches([[0, 0], [1, 2]], [[0, 0], [1, 1], [2, 2], [3, 3]])
    >>> score.recovery, score.mismatch
    (0.25, 0.5)
    """
    ours, true = _keys(found), _keys(truth)
    right = int(np.count_nonzero(np.isin(ours, true)))
    return MatchScore(right, len(ours) - right, len(true) - right)


def tracking_parameter(matches: Matches, volume: float | None = None) -> float:
    """Return the mean bead distance over the largest displacement. The lower it is, the harder the job.

    The distance is the radius of the ball (or disc) that holds one bead. ``volume`` (or area) is by default
    that of the box around the first frame.
    """
    POSITIVE.or_none().check("volume", volume)
    if not len(matches):
        raise InvalidInput("There are no pairs, and so no largest displacement. Match related frames.")
    ndim = len(matches.axes)
    volume = volume or float(np.ptp(matches.before.physical, axis=0).prod())
    distance = (volume / UNIT_BALL[ndim] / min(len(matches.before), len(matches.after))) ** (1 / ndim)
    largest = np.linalg.norm(matches.displacements, axis=1).max()
    return float(distance / largest) if largest else np.inf


def _keys(pairs: Matches | ArrayLike) -> Ints:
    rows = pairs.pairs if isinstance(pairs, Matches) else as_ints(pairs)
    if rows.size and rows.shape[1:] != (2,):
        raise InvalidInput(f"The pairs have shape {rows.shape}. Give (k, 2): a row in each frame.")
    first, second = rows.reshape(-1, 2).T
    return as_ints(first << 32 | second)
