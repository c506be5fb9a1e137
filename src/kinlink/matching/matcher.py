"""What all matchers share: duplicates, channels, drift, the limit on displacement, and series."""

import warnings
from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.core.errors import InvalidInput, KinlinkWarning
from kinlink.core.matches import Matches
from kinlink.core.method import GATE, SWITCH, Method, option
from kinlink.core.points import Points
from kinlink.core.search import Forest

if TYPE_CHECKING:
    from kinlink.core.tracks import Tracks

_LEAST_SHARE = 0.2


class Pairing(NamedTuple):
    """What a method finds."""

    pairs: Ints
    """(k, 2): a row of ``before`` and a row of ``after``. No row is used twice."""
    confidence: Floats


@dataclass(frozen=True, kw_only=True)
class Matcher(Method):
    """A way to pair the beads of two frames. A method supplies :meth:`pair`, and nothing else."""

    finds_drift: ClassVar[bool] = False
    """Whether :meth:`pair` copes with any drift, so that none is looked for first and it runs only once."""

    max_displacement: float | None = option(
        None, GATE.or_none(), "A pair must be closer than this, once the drift is taken out."
    )
    correct_drift: bool = option(False, SWITCH, "Measure the drift of the far field and take it out.")

    @abstractmethod
    def pair(self, before: Floats, after: Floats) -> Pairing:
        """Pair two (n, 2|3) arrays of physical positions, from which any guess of the drift is gone.

        Each holds at least one bead and no duplicates, in an order that depends on the positions alone.
        The drift, ``max_displacement`` and the warning of a failure are then worked out from the pairs.
        """

    def match(self, before: Points, after: Points) -> Matches:
        """Pair two frames. Users call :func:`kinlink.match`, which also reads them."""
        if not len(before) or not len(after):
            raise InvalidInput("A frame has no beads. Check the input.")
        starts, ends = before.physical, after.physical
        rows = Forest.of(starts).rows, Forest.of(ends).rows
        pairs, confidence = self.pair(starts[rows[0]], ends[rows[1]])
        pairs = np.column_stack((rows[0][pairs[:, 0]], rows[1][pairs[:, 1]]))
        failed = len(pairs) < _LEAST_SHARE * min(len(before), len(after))
        if failed:
            warnings.warn("Matching failed: the frames seem unrelated.", KinlinkWarning, stacklevel=3)
        drift = np.zeros(starts.shape[1])
        return Matches(before, after, pairs, confidence, drift, failed=failed, settings=self.settings())

    def track(self, points: Points) -> "Tracks":
        raise NotImplementedError
