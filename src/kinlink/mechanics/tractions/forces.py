"""A cell's forces in one frame, with their uncertainty."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from kinlink.core.arrays import Bools, Floats, Ints, as_floats, sort_into_runs
from kinlink.core.matches import Matches
from kinlink.core.parallel import parallel_map
from kinlink.core.tables import Columns, Table, new_table
from kinlink.formats.files import FilePath
from kinlink.mechanics.tractions.cell_labels import CellLabels
from kinlink.mechanics.tractions.elasticity import Gel
from kinlink.mechanics.tractions.files import save_maps, save_totals
from kinlink.mechanics.tractions.loads import N_DRAWS, Loads, Solution, Totals
from kinlink.mechanics.tractions.quantities import with_prefix

FIELD = 0
"""The label under which the totals of the whole field are listed, before those of the cells."""

_POOLING = 1.5  # nodes, over which the draws' scatter is averaged
_SIGNIFICANT = 3.0  # standard deviations
_CENTRED = 0.3  # contractility over total force
_UNBALANCED = 0.15  # net force over total force


class Errors(NamedTuple):
    tractions: Floats
    totals: dict[int, Totals]


@dataclass(frozen=True, eq=False, repr=False)
class Forces:
    """The forces of the cell on the gel. All axes run in (z,) y, x order.

    An uncertainty is one standard deviation. It covers the noise, but no error in the gel's stiffness or the
    pixel size. It takes about as long as the fit, and so is worked out when it is first asked for.
    """

    matches: Matches
    gel: Gel
    solution: Solution
    mask: CellLabels | None = None

    def __len__(self) -> int:
        return len(self.positions)

    def __repr__(self) -> str:
        return f"<Forces: {len(self):,} places, contractility {with_prefix(self.contractility, 'N')}>"

    @property
    def axes(self) -> tuple[str, ...]:
        return self.matches.axes

    @property
    def sources(self) -> tuple[Path, ...]:
        """The files that were read, which no output may replace."""
        return self.matches.sources + (self.mask.sources if self.mask else ())

    @property
    def positions(self) -> Floats:
        """(n, 2|3), µm: nodes on the gel, patches of the cell's surface, or the places of point forces."""
        return self.solution.loads.positions

    @property
    def shape(self) -> tuple[int, ...] | None:
        """On a gel, the nodes along y and x: ``tractions.reshape(*shape, -1)`` is an image."""
        return self.solution.shape

    @cached_property
    def tractions(self) -> Floats:
        """(n, 2|3), Pa. NaN for a cell inside a gel that has no mask, and so no surface."""
        return self.solution.loads.forces / self.solution.areas[:, None]

    @property
    def forces(self) -> Floats:
        """(n, 2|3), N: each traction times its area, or the point forces."""
        return 1e-12 * self.solution.loads.forces

    @property
    def supported(self) -> Bools:
        """(n,): where there are beads close by. Elsewhere the traction is a guess."""
        return self.solution.supported

    @property
    def labels(self) -> Ints | None:
        """(n,): with a mask, the cell that each place belongs to, or 0."""
        return self.solution.labels

    @property
    def strain_energy(self) -> float:
        """J: the work that the cell did on the gel."""
        return self._totals[FIELD].strain_energy

    @property
    def contractility(self) -> float:
        """N: the sum of the forces' parts that point to their common centre."""
        return self._totals[FIELD].contractility

    @property
    def dipole(self) -> Floats:
        """(d, d), N m: the sum of position times force. Its trace is negative for a cell that pulls."""
        return self._totals[FIELD].dipole

    @property
    def net_force(self) -> Floats:
        """(d,), N: the sum of the forces, which is zero for a whole cell. Nothing in the fit makes it so."""
        return self._totals[FIELD].net_force

    @property
    def total_force(self) -> float:
        """N: the sum of the forces' sizes."""
        return self._totals[FIELD].total_force

    @property
    def cells(self) -> dict[int, Totals]:
        """The same five totals for each label of the mask."""
        return {label: totals for label, totals in self._totals.items() if label != FIELD}

    @property
    def uncertainty(self) -> Totals:
        """One standard deviation of each total, as ``uncertainty.strain_energy`` and so on."""
        return self._errors.totals[FIELD]

    @property
    def cell_uncertainties(self) -> dict[int, Totals]:
        """The same as :attr:`uncertainty`, for each label of the mask."""
        return {label: self._errors.totals[label] for label in self.cells}

    @property
    def traction_uncertainty(self) -> Floats:
        """(n, 2|3), Pa: one standard deviation of each traction."""
        return self._errors.tractions

    @cached_property
    def _totals(self) -> dict[int, Totals]:
        return self._totals_of(self.solution.loads)

    def _totals_of(self, loads: Loads) -> dict[int, Totals]:
        totals = {FIELD: loads.totals()}
        if self.labels is not None:
            order, bounds = sort_into_runs(self.labels)
            runs = np.split(order, bounds[1:-1])
            totals |= {int(self.labels[rows[0]]): loads.totals(rows) for rows in runs if self.labels[rows[0]]}
        return totals

    @cached_property
    def _errors(self) -> Errors:
        solution = self.solution
        draws = parallel_map(solution.draw, range(N_DRAWS))
        squares = np.mean([np.square(each.forces - solution.loads.forces) for each in draws], axis=0)
        if self.shape:
            squares = ndimage.gaussian_filter(squares.reshape(*self.shape, -1), (_POOLING, _POOLING, 0))
        drawn = list(map(self._totals_of, draws))

        def scatter(best: Any, *others: Any) -> Any:
            return np.sqrt(np.mean(np.square(np.subtract(others, best)), axis=0)) / solution.draw_scale

        totals = {
            label: Totals(*map(scatter, best, *(each[label] for each in drawn), strict=True))
            for label, best in self._totals.items()
        }
        return Errors(
            as_floats(np.sqrt(squares).reshape(-1, len(self.axes)) / solution.areas[:, None]), totals
        )

    def without_solver(self) -> Self:
        """Return the same result with its uncertainty worked out, and without the memory that this took."""
        lean = replace(self, solution=replace(self.solution, draw=_no_draw))
        vars(lean)["_errors"] = self._errors
        return lean

    @cached_property
    def table(self) -> Table:
        """One row a place, with :meth:`columns`. It is of the input's type, or else a polars table."""
        return self.as_table(self.columns())

    @cached_property
    def totals_table(self) -> Table:
        """One row for the whole field, whose ``cell`` is 0, and one for each cell of the mask."""
        return self.as_table(self.totals_columns())

    def as_table(self, columns: Columns) -> Table:
        return new_table(columns, None if self.matches.dense else self.matches.before.source_table)

    def fields(self) -> dict[str, NDArray[Any]]:
        """Return the vectors and scalars at each place, named with their units."""
        if np.isnan(self.solution.areas).all():
            return {"force_N": self.forces}
        fields: dict[str, NDArray[Any]] = {
            "traction_Pa": self.tractions,
            "magnitude_Pa": np.linalg.norm(self.tractions, axis=1),
            "uncertainty_Pa": self.traction_uncertainty,
            "area_um2": self.solution.areas,
            "supported": self.supported,
        }
        return fields if self.labels is None else fields | {"cell": self.labels}

    def columns(self) -> dict[str, NDArray[Any]]:
        columns = {} if self.matches.frame is None else {"frame": np.full(len(self), self.matches.frame)}
        for name, values in ({"_um": self.positions} | self.fields()).items():
            columns |= self._parts(name, values)
        return columns

    def totals_columns(self) -> dict[str, NDArray[Any]]:
        when = {"frame": self.matches.frame, "time_s": self.matches.time}
        columns = {
            name: np.full(len(self._totals), value) for name, value in when.items() if value is not None
        }
        columns["cell"] = np.array(list(self._totals))
        for name, unit in zip(Totals._fields, ("J", "N", "N", "N", "Nm"), strict=True):
            for suffix, totals in (("", self._totals), ("_uncertainty", self._errors.totals)):
                values = np.array([getattr(each, name) for each in totals.values()])
                columns |= self._parts(f"{name}{suffix}_{unit}", np.ma.masked_invalid(values))
        return columns

    def _parts(self, name: str, values: NDArray[Any]) -> dict[str, NDArray[Any]]:
        """Give each component of a vector or tensor a column, with its axes before the unit."""
        if values.ndim == 1:
            return {name: values}
        stem, _, unit = name.rpartition("_")
        axes = map("".join, product(self.axes, repeat=values.ndim - 1))
        return {
            f"{stem}_{each}_{unit}".lstrip("_"): part
            for each, part in zip(axes, values.reshape(len(values), -1).T, strict=True)
        }

    def described(self, label: int = FIELD) -> dict[str, str]:
        """Return the totals of the field or of a cell as text, each with its uncertainty and unit."""
        best, error = self._totals[label], self._errors.totals[label]
        texts = {
            "strain energy": with_prefix(best.strain_energy, "J", error.strain_energy),
            "contractility": with_prefix(best.contractility, "N", error.contractility),
            "total force": with_prefix(best.total_force, "N", error.total_force),
            "net contractile moment": with_prefix(
                np.trace(best.dipole), "N m", float(np.linalg.norm(error.dipole.diagonal()))
            ),
            "net force": with_prefix(
                float(np.linalg.norm(best.net_force)), "N", float(np.linalg.norm(error.net_force))
            ),
        }
        return {name: text for name, text in texts.items() if text}

    @property
    def doubt(self) -> str | None:
        """Why the totals should not be trusted; ``None`` if there is no reason."""
        net = float(np.linalg.norm(self.net_force))
        if net > max(
            _UNBALANCED * self.total_force, _SIGNIFICANT * np.linalg.norm(self.uncertainty.net_force)
        ):
            return (
                f"The forces do not balance: {net / self.total_force:.0%} of their total is left over. "
                "Check that the whole cell is in view."
            )
        if self.contractility < -_SIGNIFICANT * self.uncertainty.contractility:
            return "The forces point outwards. Check that the relaxed gel is given first."
        scattered = abs(self.contractility) < _CENTRED * self.total_force
        if scattered and not self.cells and self.total_force > _SIGNIFICANT * self.uncertainty.total_force:
            return (
                "The forces have no common centre, as with several cells or cells cut by the edge. "
                "Give a mask for the totals of each."
            )
        return None

    def summary(self) -> list[str]:
        """Return a few lines that tell a person what was found."""
        lines = [f"{name}: {text}" for name, text in self.described().items()]
        if np.isfinite(self.tractions).all():
            peak = np.linalg.norm(self.tractions, axis=1).argmax()
            sizes = (
                float(np.linalg.norm(each[peak])) for each in (self.tractions, self.traction_uncertainty)
            )
            lines.append(f"largest traction: {with_prefix(next(sizes), 'Pa', next(sizes))}")
        if self.cells:
            lines.append(f"cells in the mask: {len(self.cells):,}")
        if (noise := self.solution.noise) is not None:
            lines.append(
                "noise of a bead's step: "
                + ", ".join(f"{a} {n:.2g}" for a, n in zip(self.axes, noise, strict=True))
                + " µm"
            )
        return [*lines, *self.solution.notes, *filter(None, [self.doubt])]

    def save(self, path: FilePath) -> list[Path]:
        """Write the tractions as a table, ``.vtk`` or ``.tif``, whole or not at all. Return the files."""
        return save_maps([self], path)

    def save_totals(self, path: FilePath) -> None:
        """Write :attr:`totals_table`, as ``.csv``, ``.tsv`` or ``.parquet``."""
        save_totals([self], path)


def _no_draw(seed: int) -> Loads:
    raise AssertionError("The uncertainty is known already.")
