"""``Field``, as users and the command line see it."""

from dataclasses import dataclass
from typing import Any

from kinlink.core.arrays import Floats
from kinlink.core.errors import InvalidInput
from kinlink.core.method import SWITCH, Rule, option
from kinlink.matching.field.cloud import Obstacle
from kinlink.matching.field.pairing import FEWEST_BEADS, find_pairs
from kinlink.matching.matcher import Matcher, Pairing

_MASK = Rule("a CellMask", lambda value: isinstance(value, Obstacle), None).or_none()


@dataclass(frozen=True, kw_only=True)
class Field(Matcher):
    """Pair beads by growing a smooth deformation from patches that match beyond doubt. It needs no setting.

    Drift, rotation, stretch and the noise along each axis are found from the beads. The confidence of a pair
    is the probability that it is right.
    """

    name = "field"
    finds_drift = True

    correct_drift: bool = option(True, SWITCH, "Measure the drift of the far field and take it out.")
    use_pixels: bool = option(True, SWITCH, "From two images, fit the displacement to their pixels.")
    mask: Obstacle | None = option(
        None, _MASK, "The cell in the first frame. No bead guides another across it."
    )

    def pair(self, before: Floats, after: Floats) -> Pairing:
        if (fewest := min(len(before), len(after))) < FEWEST_BEADS:
            raise InvalidInput(
                f"A frame has too few distinct beads: {fewest}, where a pattern takes {FEWEST_BEADS}. "
                "Detect more beads, or link these by distance with the assignment tracker."
            )
        return Pairing(*find_pairs(before, after, self.mask))

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"mask": self.mask is not None}
