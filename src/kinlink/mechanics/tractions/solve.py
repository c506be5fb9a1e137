"""The public call, which picks the solver that suits where the cell is."""

import warnings
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import replace
from functools import partial
from typing import TypedDict, Unpack, overload

from kinlink.core.errors import InvalidInput, InvalidOption, KinlinkWarning
from kinlink.core.matches import Matches
from kinlink.core.method import POSITIVE, SWITCH, Rule
from kinlink.core.numbers import is_finite
from kinlink.core.parallel import running
from kinlink.core.points import Spacing
from kinlink.formats.images.movie import ImageSource
from kinlink.formats.reading import spelled
from kinlink.matching.series import Series
from kinlink.mechanics.tractions.cell_labels import CellLabels
from kinlink.mechanics.tractions.cell_surface import solve_cell_surface
from kinlink.mechanics.tractions.elasticity import Gel
from kinlink.mechanics.tractions.forces import Forces
from kinlink.mechanics.tractions.in_gel import measurements_in_gel
from kinlink.mechanics.tractions.on_gel import solve_on_gel
from kinlink.mechanics.tractions.point_forces import solve_point_forces
from kinlink.mechanics.tractions.series import ForceSeries

RULES = {
    "young_modulus": replace(POSITIVE, wanted="the gel's stiffness in Pa, a number above 0"),
    "poisson_ratio": Rule("a number from 0 to 0.5", lambda value: is_finite(value) and 0 <= value <= 0.5),
    "thickness": replace(POSITIVE, wanted="the gel's thickness in µm, a number above 0").or_none(),
    "on_top": SWITCH,
    "surface": Rule("the z of the gel's surface in µm", is_finite).or_none(),
}


class _Options(TypedDict, total=False):
    poisson_ratio: float
    thickness: float | None
    on_top: bool
    surface: float | None
    mask: ImageSource | None
    mask_spacing: Spacing | None
    workers: int | None


@overload
def tractions(matches: Matches, young_modulus: float, **options: Unpack[_Options]) -> Forces: ...
@overload
def tractions(
    matches: Iterable[Matches] | Series, young_modulus: float, **options: Unpack[_Options]
) -> ForceSeries: ...
def tractions(
    matches: Matches | Iterable[Matches] | Series,
    young_modulus: float,
    *,
    poisson_ratio: float = 0.5,
    thickness: float | None = None,
    on_top: bool = False,
    surface: float | None = None,
    mask: ImageSource | None = None,
    mask_spacing: Spacing | None = None,
    workers: int | None = None,
) -> Forces | ForceSeries:
    """Find the forces of a cell from the ``matches`` of the relaxed gel with one frame, or with each.

    ``young_modulus`` is in Pa. 2D matches are of a cell on a gel, which is infinitely deep unless its
    ``thickness`` is given in µm. 3D matches are of a cell inside a gel, unless ``on_top``, ``thickness`` or
    the z of the gel's ``surface`` is given. ``mask`` is a label image, with voxels of size ``mask_spacing``;
    it gives totals for each cell and, inside a gel, the surface that bears the tractions.

    >>> import kinlink as kl
    >>> gel = kl.simulation.gels.still(400, ndim=2)
    >>> tractions(kl.match(gel.before, gel.before, kl.Fvrm(), spacing=100), young_modulus=10e3).strain_energy
    0.0
    """
    for name, value in zip(RULES, (young_modulus, poisson_ratio, thickness, on_top, surface), strict=True):
        RULES[name].check(spelled(name), value)
    if mask is None and mask_spacing is not None:
        raise InvalidOption("mask_spacing is given without a mask. Give both, or neither.")
    gel = Gel(young_modulus, poisson_ratio, thickness)
    on_top = on_top or thickness is not None or surface is not None
    solve = partial(_solve, gel=gel, on_top=on_top, surface=surface, mask=mask, mask_spacing=mask_spacing)
    with running(workers):
        if isinstance(matches, Matches):
            return solve(matches)
        results, failed = [], []
        for each in _frames(matches):
            if each.failed:
                failed.append(each.frame or 0)
            else:
                results.append(solve(each).without_solver())
    if not results:
        raise InvalidInput(
            "No frame matches the reference, so no forces can be found. Check that they show the same place."
        )
    if failed:
        warnings.warn(
            f"Frame {', '.join(map(str, failed))} does not match the reference, and is left out.",
            KinlinkWarning,
            stacklevel=2,
        )
    return ForceSeries(tuple(results), tuple(failed))


def _frames(series: Iterable[Matches] | Series) -> Iterator[Matches]:
    frames = map(series.matches, series.frame_times) if isinstance(series, Series) else series
    for place, each in enumerate(frames if isinstance(frames, Iterable) else [frames]):
        if not isinstance(each, Matches):
            raise InvalidInput(
                "Give the result of kinlink.match, or that of kinlink.track with kinlink.Field()."
            )
        if each.frame is None:
            each = copy(each)
            each.frame = place
        yield each


def _solve(
    matches: Matches,
    gel: Gel,
    on_top: bool,
    surface: float | None,
    mask: ImageSource | None,
    mask_spacing: Spacing | None,
) -> Forces:
    if matches.failed:
        raise InvalidInput(f"No forces can be found. {matches.doubt}")
    if surface is not None and len(matches.axes) == 2:
        raise InvalidOption(f"{spelled('surface')} is for a stack, and the beads are in 2D. Leave it out.")
    on_top = on_top or len(matches.axes) == 2
    cells = None if mask is None else CellLabels.of(mask, matches, mask_spacing, flat=on_top)
    if not on_top:
        data = measurements_in_gel(matches)
        solution = solve_point_forces(data, gel) if cells is None else solve_cell_surface(data, gel, cells)
        return Forces(matches, gel, solution, cells)
    solution = solve_on_gel(matches, gel, surface)
    if cells is not None and solution.shape:
        labels = cells.on_grid(solution.loads.positions, solution.shape, solution.steps.mean())
        solution = replace(solution, labels=labels)
    return Forces(matches, gel, solution, cells)
