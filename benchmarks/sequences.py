"""The public sequences on which Auto is measured. docs/data.md says where they come from."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from training.lineage import Lineage

_CELLS = (
    *(f"ascidian_pm0{number}" for number in (3, 4, 5, 6)),
    *(
        "bacteria_colony",
        "c2c12",
        "ce_bao",
        "ce_epic_b",
        "ecoli_pad",
        "epidermis1",
        "mcf10dcis",
        "zfish_sparse",
    ),
)


class Sequence(NamedTuple):
    folder: str
    name: str
    stride: int = 1
    errors: float = 0.0
    """The share of the detections that is dropped, and that is added as false ones."""

    @property
    def kind(self):
        return "cells with detection errors" if self.errors else self.folder

    def read(self, data, appearance=False):
        movie = Lineage.read(data / self.folder / f"{self.name}.csv.gz").every(self.stride)
        movie = movie if appearance else replace(movie, appearance={})
        return movie.with_detection_errors(self.errors, np.random.default_rng(0)) if self.errors else movie


SEQUENCES = (
    *(Sequence("cells", name, stride) for name in _CELLS for stride in (1, 3)),
    Sequence("cells", "yeast3"),
    *(Sequence("cells", name, errors=0.05) for name in ("ascidian_pm03", "mcf10dcis", "ce_epic_b")),
    *(Sequence("particles", f"isbi_{name}_low_x4") for name in ("vesicle", "microtubule")),
)
