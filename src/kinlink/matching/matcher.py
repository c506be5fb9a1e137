"""What all matchers share: channels, drift, the limit on displacement, and the test for failure."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.core.errors import InvalidInput
from kinlink.core.matches import Matches
from kinlink.core.method import GATE, Method, Rule, option
from kinlink.core.numbers import is_finite
from kinlink.core.points import Points
from kinlink.matching.drift_options import Drift, DriftOptions
from kinlink.matching.frames import Frame, read_channels
from kinlink.matching.series import Series
from kinlink.matching.steps import match_series

_LEAST_SHARE = 0.05
_MOST_ROUNDS = 4
_SETTLED = 0.1  # of the bead spacing: a smaller change of the drift hardly changes any bead's candidates

_COLUMN = Rule("the name of a column", lambda value: isinstance(value, str), str).or_none()
_FRAME = Rule("a frame's number or time", is_finite).or_none()


class Pairing(NamedTuple):
    """What a method finds."""

    pairs: Ints
    """(k, 2): a row of ``before`` and a row of ``after``. No row is used twice."""
    confidence: Floats


@dataclass(frozen=True, kw_only=True)
class Matcher(Method, DriftOptions):
    """A way to pair the beads of two frames. A method need supply only :meth:`pair`."""

    finds_drift: ClassVar[bool] = False
    """Whether :meth:`pair` copes with any drift, so that none is looked for first and it runs only once."""

    max_displacement: float | None = option(
        None, GATE.or_none(), "A pair must be closer than this, once the drift is taken out."
    )
    channel_column: str | None = option(
        None, _COLUMN, "The column of fluorescence channels, each matched apart."
    )
    reference_frame: float | None = option(
        None, _FRAME, "In a series, the frame that cumulative displacement starts from; -1 is the last."
    )

    @abstractmethod
    def pair(self, before: Floats, after: Floats) -> Pairing:
        """Pair two (n, 2|3) arrays of physical positions, from which any guess of the drift is gone.

        Each holds at least one bead and no duplicates, in an order that depends on the positions alone.
        The drift, ``max_displacement`` and the warning of a failure are then worked out from the pairs.
        """

    def convincing_share(self, positions: Floats, steps: Floats) -> float:
        """Return the share of the pairs that chance would not give. Override it if that is not all."""
        return 1.0

    def compare(self, before: Frame, after: Frame, told: Floats | None) -> Matches:
        """Pair two frames, of whose drift the user has ``told``. Users call :func:`kinlink.match`."""
        if not before.rows.keys() & after.rows.keys():
            raise InvalidInput(
                f"The frames have no {self.channel_column} in common. Name the channels alike in both."
            )
        searches = self.correct_drift and not self.finds_drift
        if told is not None or not searches:
            guess = np.zeros(before.positions.shape[1]) if told is None else told
            matches = self._settle(before, after, guess, told)
            if not (searches and matches.failed):
                return matches
        return self._settle(before, after, self.search_drift(before.distinct, after.distinct), told)

    def track(self, points: Points) -> Series:
        self.check_hints(points.axes, len(np.unique(points.frames)))
        if self.reference_frame is not None:  # refuse a wrong one before the work
            Series(points, np.empty((0, 2), np.int64)).relative_to(self.reference_frame)

        def compare(before: Frame, after: Frame, span: tuple[int, int]) -> Matches:
            return self.compare(before, after, self.told_drift(len(points.axes), *span))

        return match_series(points, read_channels(points, self.channel_column), compare, self.settings())

    def _settle(self, before: Frame, after: Frame, guess: Floats, told: Floats | None) -> Matches:
        """Pair the beads and measure the drift from the pairs, in turns, until it stays put."""
        for _ in range(_MOST_ROUNDS):
            pairs, confidence = self._pair_channels(before, after, guess)
            positions = before.positions.take(pairs[:, 0], axis=0)
            steps = after.positions.take(pairs[:, 1], axis=0) - positions
            convincing = self.convincing_share(positions, steps)
            failed = convincing * len(pairs) < _LEAST_SHARE * min(before.n_distinct, after.n_distinct)
            if failed or not self.correct_drift:
                found = Drift(guess)
                break
            found = self.refine_drift(positions, steps, told)
            if self.finds_drift or np.linalg.norm(found.drift - guess) <= _SETTLED * before.spacing:
                break
            guess = found.drift
        lengths = np.linalg.norm(steps - found.at(positions), axis=1)
        kept = np.flatnonzero(lengths < (self.max_displacement or np.inf))
        kept = kept[np.argsort(pairs[kept, 0])]
        return Matches(
            before.points,
            after.points,
            pairs.take(kept, axis=0),
            confidence[kept],
            **found._asdict(),
            failed=failed,
            convincing_share=convincing,
            channels=None if before.labels is None else before.labels[pairs[kept, 0]],
            settings=self.settings(),
            notes=(*before.notes("before", after), *after.notes("after", before)),
        )

    def _pair_channels(self, before: Frame, after: Frame, drift: Floats) -> Pairing:
        pairs, confidence = [], []
        for name in filter(after.rows.__contains__, before.rows):
            starts, ends = before.rows[name], after.rows[name]
            try:
                found = self.pair(before.positions.take(starts, 0), after.positions.take(ends, 0) - drift)
            except InvalidInput as error:
                if name is not None:
                    error.args = (f"In channel {name}: {error}",)
                raise
            pairs.append(np.column_stack((starts[found.pairs[:, 0]], ends[found.pairs[:, 1]])))
            confidence.append(found.confidence)
        return Pairing(np.concatenate(pairs), np.concatenate(confidence))
