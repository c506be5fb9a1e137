"""The file of a solver of saenopy (Böhringer et al. 2024), which finds forces in fibrous gels."""

from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np

from kinlink.core.arrays import Floats, Ints

_ABSENT = "__NONE__"
_UNSET = ("forces_target", "displacements_fixed", "forces_border", "strain_energy", "cell_boundary_mask")


def write_solver(shape: tuple[int, ...], nodes: Floats, displacements: Floats, path: Path) -> None:
    """Write a grid as a mesh with target displacements. Both are (n, 3) metres, and NaN marks the unknown."""
    known, inner = np.asarray(np.isfinite(displacements).all(axis=1)), np.zeros(shape, bool)
    inner[1:-1, 1:-1, 1:-1] = True
    mesh: dict[str, Any] = {
        **dict.fromkeys(_UNSET, _ABSENT),
        "nodes": nodes[:, ::-1],
        "tetrahedra": _tetrahedra(shape),
        "displacements": np.zeros_like(nodes),
        "forces": np.zeros_like(nodes),
        "displacements_target": np.where(known[:, None], displacements[:, ::-1], np.nan),
        "displacements_target_mask": known,
        "movable": np.ones(len(nodes), bool),
        "regularisation_mask": inner.ravel(),  # the gel beyond the border may hold it with any force
    }
    arrays: dict[str, Any] = {"mesh": "dict"} | {f"mesh/{name}": values for name, values in mesh.items()}
    arrays |= dict.fromkeys(
        ("regularisation_results", "regularisation_parameters", "material_model"), _ABSENT
    )
    with path.open("wb") as stream:
        np.savez_compressed(stream, **arrays)


def _tetrahedra(shape: tuple[int, ...]) -> Ints:
    """Cut each cube into six, one for each way along its edges between two opposite corners."""
    corners = np.arange(np.prod(shape)).reshape(shape)[:-1, :-1, :-1]
    ways = [np.cumsum((0, *strides)) for strides in permutations((shape[1] * shape[2], shape[2], 1))]
    return np.add.outer(corners, ways).reshape(-1, 4).astype(np.int64)
