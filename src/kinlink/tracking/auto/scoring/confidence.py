"""Keeps the rounds from talking themselves into certainty.

Each round hears the tracks of the one before, so a close call that has once tipped looks ever surer. The
first round has heard none of that. A link's doubt is therefore the geometric mean of its first and its last.
"""

import numpy as np

from kinlink.tracking.auto.scoring.propagation import Beliefs
from kinlink.tracking.auto.vectors import totals

_MOST_DOUBT = 0.4  # so that no link is unmade
_LEAST_DOUBT = 1e-6


def tempered(last: Beliefs, first: Beliefs, n: int) -> Beliefs:
    """Move belief from each likely link to its target's other suitors, or else to its having no parent."""
    likely = last.probabilities > 1 - _MOST_DOUBT
    doubts = (1 - last.probabilities[likely]).clip(min=_LEAST_DOUBT)
    places = first.find(last.sources[likely], last.targets[likely])
    first_doubts = 1 - np.append(first.probabilities, np.float32(0))[places]
    raised = np.sqrt(doubts * np.maximum(doubts, first_doubts)).clip(max=_MOST_DOUBT)
    factors = 1 + totals(last.targets[likely], raised / doubts - 1, n)[last.targets]
    factors = np.minimum(factors, np.maximum(1, _MOST_DOUBT / (last.probabilities + _LEAST_DOUBT)))
    factors[likely] = (1 - raised) / (1 - doubts)
    return last._replace(moves=last.moves * factors, daughters=last.daughters * factors)
