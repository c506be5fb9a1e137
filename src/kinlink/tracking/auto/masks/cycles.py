"""When a cell is due to bud: a renewal process, whose hazard is learnt from the movie."""

from typing import NamedTuple, Self

import numpy as np
from scipy.ndimage import gaussian_filter1d

from kinlink.core.arrays import Floats, Ints

_SIGHTING, _BIRTH, _BUDDING, _END = range(4)
_SMOOTHING = 0.05  # of the mean wait for a bud
_PRIOR_CELLS = 0.5  # the first guess, a constant hazard, counts as this many cells
_LARGEST_HAZARD = 0.9
_SUREST = 1 - 1e-9


class Cycles(NamedTuple):
    """The moments of each cell's life in order: its start, each time that it may have budded, and its end."""

    kinds: Ints
    cells: Ints
    buddings: Ints
    """The moment of each possible budding."""
    waits: Ints
    """(k, 2): each moment with every later one of its cell."""
    lengths: Ints
    """Of each wait, in frames."""

    @classmethod
    def of(cls, cells: Ints, frames: Ints, buds: Ints, mothers: Ints) -> Self:
        """``cells`` has the first row of the cell in each row. Each of ``mothers`` may have had that bud."""
        frames = np.unique(frames, return_inverse=True)[1]
        firsts, cells = np.unique(cells, return_inverse=True)
        lasts, everyone = frames[firsts], np.arange(len(firsts))
        np.maximum.at(lasts, cells, frames)
        starts = np.where(np.isin(firsts, buds), _BIRTH, _SIGHTING)
        kinds = np.concatenate((np.full(len(buds), _BUDDING), starts, np.full(len(firsts), _END)))
        times = np.concatenate((frames[buds], frames[firsts], lasts))
        owners = np.concatenate((cells[mothers], everyone, everyone))
        order = np.lexsort((kinds, times, owners))
        kinds, times, owners, moments = kinds[order], times[order], owners[order], np.arange(len(order))
        n_later = np.flatnonzero(kinds == _END)[owners] - moments
        earlier = np.repeat(moments, n_later)
        later = earlier + 1 + np.arange(len(earlier)) - np.searchsorted(earlier, earlier)
        waits = np.column_stack((earlier, later))
        return cls(kinds, owners, np.argsort(order)[: len(buds)], waits, times[later] - times[earlier])

    def odds(self, shares: Floats) -> Floats:
        """Return the odds of each budding, given the probability of each wait."""
        chances = np.bincount(self.waits[:, 1], shares)[self.buddings].clip(max=_SUREST)
        return np.asarray(chances / (1 - chances))

    def log_likelihoods(self, shares: Floats) -> Floats:
        """Return the log likelihood of each wait, by the hazards that ``shares`` of the waits show."""
        since, has_bud = self.kinds[self.waits[:, 0]], self.kinds[self.waits[:, 1]] == _BUDDING
        ended, budded = np.zeros((2, _END, self.lengths.max() + 1))
        np.add.at(ended, (since, self.lengths), shares)
        np.add.at(budded, (since, self.lengths), shares * has_bud)
        waiting = ended[:, ::-1].cumsum(axis=1)[:, ::-1]
        rate = (budded.sum() + 1) / (waiting.sum() + 1)
        width = _SMOOTHING * min(1 / rate, 2 * ended.shape[1])
        budded, waiting = gaussian_filter1d(np.stack((budded, waiting)), width, mode="constant")
        hazards = ((budded + _PRIOR_CELLS * rate) / (waiting + _PRIOR_CELLS)).clip(max=_LARGEST_HAZARD)
        survival = np.log1p(-hazards).cumsum(axis=1)[since, self.lengths]
        return np.asarray(survival + has_bud * np.log(hazards / (1 - hazards) / rate)[since, self.lengths])

    def shares(self, odds: Floats, log_likelihoods: Floats | float = 0) -> Floats:
        """Return the probability of each wait, given the ``odds`` of each budding on other grounds.

        This sums over all paths from a cell's start to its end, forwards and backwards.
        """
        earlier, later = self.waits.T
        weights = np.zeros(len(self.kinds))
        weights[self.buddings] = np.log(odds)
        logs = log_likelihoods + weights[later]
        forward, backward = (
            np.where(each, 0, -np.inf) for each in (self.kinds < _BUDDING, self.kinds == _END)
        )
        ranks = earlier - np.searchsorted(self.cells, self.cells)[earlier]
        steps = np.split(np.argsort(ranks), np.bincount(ranks).cumsum()[:-1])
        for step in steps:
            np.logaddexp.at(forward, later[step], forward[earlier[step]] + logs[step])
        for step in reversed(steps):
            np.logaddexp.at(backward, earlier[step], backward[later[step]] + logs[step])
        totals = forward[self.kinds == _END][self.cells[earlier]]
        return np.asarray(np.exp(forward[earlier] + logs + backward[later] - totals))
