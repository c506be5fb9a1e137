"""How far tracks are from a truth."""

from dataclasses import dataclass

import numpy as np

from kinlink.core.arrays import Ints
from kinlink.core.errors import InvalidInput
from kinlink.core.tracks import Tracks


@dataclass(frozen=True)
class Score:
    """Counts of links and divisions. A division is right when its mother and all her daughters are."""

    right_links: int
    false_links: int
    missed_links: int
    right_divisions: int
    false_divisions: int
    missed_divisions: int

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

    def summary(self) -> list[str]:
        return [
            f"wrong links {self.wrong_links} ({self.false_links} false, {self.missed_links} missed)",
            f"precision {self.precision:.4f}, recall {self.recall:.4f}",
            f"division F1 {self.division_f1:.4f}",
        ]


def score(tracks: Tracks, truth: Tracks) -> Score:
    """Compare two sets of links between the same rows."""
    if len(tracks.points) != len(truth.points):
        raise InvalidInput("The tracks and the truth have different rows. Score against the tracked table.")
    right = tracks.edges[np.isin(_keys(tracks), _keys(truth))]
    n_right = np.bincount(right[:, 0], minlength=len(tracks.points))
    divisions = int(
        np.count_nonzero((n_right > 1) & (n_right == tracks.n_successors) & (n_right == truth.n_successors))
    )
    return Score(
        len(right),
        len(tracks.edges) - len(right),
        len(truth.edges) - len(right),
        divisions,
        len(tracks.divisions) - divisions,
        len(truth.divisions) - divisions,
    )


def _keys(tracks: Tracks) -> Ints:
    return tracks.edges[:, 0] * len(tracks.points) + tracks.edges[:, 1]


def _share(right: int, wrong: int) -> float:
    return right / (right + wrong) if right + wrong else 1.0
