"""Hands the displacements in a fibrous gel, which is not linear, to a solver that knows its material."""

from pathlib import Path

from kinlink.core.errors import InvalidInput, OutputRefused
from kinlink.core.matches import Matches
from kinlink.formats.exchange.saenopy import write_solver
from kinlink.formats.files import FilePath
from kinlink.formats.safe_write import replacing
from kinlink.mechanics.deformation import deformation_grid
from kinlink.mechanics.tractions.measurements import micrometres_per_unit

_FEWEST_NODES = 3


def to_saenopy(matches: Matches, path: FilePath, step: float | None = None) -> None:
    """Write 3D displacements as the ``.npz`` that ``saenopy.Solver.load`` reads, in metres.

    The mesh is the grid of :func:`deformation_grid`, with the same ``step``.
    """
    check_saenopy_name(place := Path(path).expanduser())
    grid = deformation_grid(matches, step)
    if len(grid.axes) < 3 or grid.shape is None or min(grid.shape) < _FEWEST_NODES:
        raise InvalidInput(
            f"saenopy needs a volume, and the grid has the shape {grid.shape}. Give a 3D stack, or a "
            "smaller step."
        )
    metres = 1e-6 * micrometres_per_unit(matches)
    with replacing(place, grid.sources) as draft:
        write_solver(grid.shape, metres * grid.positions, metres * grid.displacements, draft)


def check_saenopy_name(path: Path) -> None:
    if path.suffix != ".npz":
        raise OutputRefused(f"saenopy does not read {path.name}. End the name in .npz.")
