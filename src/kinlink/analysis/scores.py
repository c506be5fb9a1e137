"""How far tracks are from a truth."""

import math
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from kinlink.analysis.ctc_measures import CtcMeasures
from kinlink.analysis.pairing import pair_points
from kinlink.core.arrays import Bools, Ints, group_by
from kinlink.core.errors import InvalidInput
from kinlink.core.kernel import kernel
from kinlink.core.keywords import Input, LinkKeywords
from kinlink.core.method import GATE, SWITCH
from kinlink.core.tracks import Tracks
from kinlink.formats.tables.link_columns import read_tracks

_SPARSE_BELOW = 0.5  # true points for each tracked one
_FEWEST_PAIRED = 0.5  # of the points of the smaller side


@dataclass(frozen=True)
class Score:
    """Counts of links and divisions. A division is right when its mother and all her daughters are."""

    right_links: int
    false_links: int
    missed_links: int
    right_divisions: int
    false_divisions: int
    missed_divisions: int
    ctc: CtcMeasures
    sparse: bool = False
    """Whether links and divisions counted as false only where the truth contradicts them."""
    match_distance: float | None = None
    """How far a point could be from its true one, or ``None`` if the truth has the same rows."""

    @property
    def wrong_links(self) -> int:
        return self.false_links + self.missed_links

    @property
    def precision(self) -> float:
        return _share(self.right_links, self.false_links)

    @property
    def recall(self) -> float:
        return _share(self.right_links, self.missed_links)

    @property
    def division_f1(self) -> float:
        return _share(2 * self.right_divisions, self.false_divisions + self.missed_divisions)

    def as_dict(self) -> dict[str, Any]:
        """Return every figure by name. One that is not defined is ``None``."""
        names = ["wrong_links", "precision", "recall", "division_f1", *(n for n in vars(self) if n != "ctc")]
        ctc = {name: getattr(self.ctc, name) for name in ("lnk", "det", "tra", "aogm", *vars(self.ctc))}
        return {name: getattr(self, name) for name in names} | {
            "ctc": {name: None if math.isnan(value) else value for name, value in ctc.items()}
        }

    def summary(self) -> list[str]:
        ctc = self.ctc
        lines = [
            f"wrong links {self.wrong_links} ({self.false_links} false, {self.missed_links} missed)",
            f"precision {self.precision:.4f}, recall {self.recall:.4f}",
            f"division F1 {self.division_f1:.4f} ({self.right_divisions} right, "
            f"{self.false_divisions} false, {self.missed_divisions} missed)",
            f"Cell Tracking Challenge scores: LNK {ctc.lnk:.4f}"
            + ("" if self.sparse else f", DET {ctc.det:.4f}, TRA {ctc.tra:.4f}"),
        ]
        if self.match_distance is not None:
            lines.append(
                f"{ctc.true_points - ctc.missed_points:,} of {ctc.true_points:,} true points "
                f"have a tracked one within {self.match_distance:.3g}; "
                f"{ctc.false_points:,} tracked points are not in the truth"
            )
        if self.sparse:
            lines.append("the truth is taken as sparse: a link is false only where the truth contradicts it")
        return lines


def score(
    tracks: Tracks | Input,
    truth: Tracks | Input | None = None,
    *,
    match_distance: float | None = None,
    sparse: bool | None = None,
    **reading: Unpack[LinkKeywords],
) -> Score:
    """Compare tracks with a truth. Each is a :class:`Tracks`, a path or a data frame.

    ``reading`` tells :func:`read_tracks` how to read the truth, with ``parent_column`` for instance.
    Without a truth, its links are in the columns of the tracked table. A truth with detections of its own is
    paired with the tracked ones within ``match_distance``, by default half the usual distance between
    neighbours. It is ``sparse``, by default, if it has under half as many points.

    >>> import kinlink as kl
    >>> truth = kl.simulation.movie(20, 5)
    >>> score(Tracks(truth.points, truth.edges[2:]), truth).summary()[0]
    'wrong links 2 (0 false, 2 missed)'
    """
    GATE.or_none().check("match_distance", match_distance)
    SWITCH.or_none().check("sparse", sparse)
    tracks = read_tracks(tracks, find_parents=False)
    if truth is None:
        truth = tracks
        reading.setdefault("parent_column", None if reading.get("track_column") else "parent_id")
    truth = read_tracks(truth, **reading)
    true_rows, distance = pair_points(tracks.points, truth.points, match_distance)
    paired = int(np.count_nonzero(true_rows >= 0))
    if match_distance is None and paired < _FEWEST_PAIRED * min(len(tracks.points), len(truth.points)):
        raise InvalidInput(
            f"Only {paired:,} of {len(truth.points):,} true points have a tracked one within "
            f"{distance:.3g}. Check that the two share their units, axes and frame numbers, or give "
            "match_distance (--match-distance)."
        )
    if sparse is None:
        sparse = len(truth.points) < _SPARSE_BELOW * len(tracks.points)
    return _compare(tracks, truth, true_rows, sparse, distance)


def _compare(tracks: Tracks, truth: Tracks, true_rows: Ints, sparse: bool, distance: float | None) -> Score:
    ends = true_rows.take(tracks.edges)
    right = np.zeros(len(ends), bool)
    order, starts = group_by(truth.edges[:, 1], len(truth.points))
    _mark_true_links(ends, truth.edges[:, 0].take(order), starts, right)
    n_right = int(np.count_nonzero(right))
    # The appended count is that of row -1, a point that the truth lacks.
    true_children = np.append(truth.n_successors, 0).take(true_rows)
    right_children = np.bincount(tracks.edges[right, 0], minlength=len(true_rows))
    mothers = tracks.divisions
    whole = (right_children == tracks.n_successors) & (right_children == true_children)
    n_divisions = int(np.count_nonzero(whole[mothers]))
    false = ~right
    if sparse:
        true_parents = np.append(truth.n_predecessors, 0).take(true_rows)
        false &= (true_children[tracks.edges[:, 0]] > 0) | (true_parents[tracks.edges[:, 1]] > 0)
        mothers = mothers[true_children[mothers] > 0]
    n_paired = int(np.count_nonzero(true_rows >= 0))
    ctc = CtcMeasures(
        true_points=len(truth.points),
        true_links=len(truth.edges),
        false_points=len(true_rows) - n_paired,
        missed_points=len(truth.points) - n_paired,
        false_links=int(np.count_nonzero((ends[:, 0] >= 0) & (ends[:, 1] >= 0))) - n_right,
        missed_links=len(truth.edges) - n_right,
        links_of_wrong_kind=int(
            np.count_nonzero(_branch(tracks, tracks.edges[right]) != _branch(truth, ends[right]))
        ),
    )
    links = n_right, int(np.count_nonzero(false)), ctc.missed_links
    divisions = n_divisions, len(mothers) - n_divisions, len(truth.divisions) - n_divisions
    return Score(*links, *divisions, ctc, sparse, distance)


@kernel
def _mark_true_links(links: Ints, true_parents: Ints, starts: Ints, right: Bools) -> None:
    for link in range(len(links)):
        child = links[link, 1]
        if child >= 0:
            for place in range(starts[child], starts[child + 1]):
                if true_parents[place] == links[link, 0]:
                    right[link] = True


def _branch(tracks: Tracks, links: Ints) -> Bools:
    """Return which of the links leave a division or enter a merge."""
    return (tracks.n_successors.take(links[:, 0]) > 1) | (tracks.n_predecessors.take(links[:, 1]) > 1)


def _share(right: int, wrong: int) -> float:
    return right / (right + wrong) if right + wrong else 1.0
