"""Movies of points with their true tracks: diffusing points, single molecules, and a colony of cells."""

from collections.abc import Sequence

import numpy as np

from kinlink.core.arrays import Bools, Floats, Ints
from kinlink.core.errors import InvalidOption
from kinlink.core.points import Points
from kinlink.core.tables import new_table
from kinlink.core.tracks import Tracks

_SAMPLE_DEPTH = 5.0
"""In focal depths. Molecules that leave the sample on one side come back on the other."""
_SISTERS_STEPS = 3  # how far each daughter lands from her mother

# The colony, in its units of length and in frames.
_CELL_SIZE = 12.0
_SISTERS_OFFSET = _CELL_SIZE / 5
_FIRST_DIVISION = 3
_CYCLE_SPREAD = 1 / 8  # of the cycle
_PUSH_REACH, _PUSH_STIFFNESS, _PUSHES_A_FRAME = 1.2 * _CELL_SIZE, 0.07, 6
_TURN = 0.008  # radians
_WANDER, _LOCALISATION_ERROR = 0.35, 0.2
_DOME_DIAMETER = 500.0


def movie(
    n_points: int = 200,
    n_frames: int = 20,
    *,
    ndim: int = 3,
    separation: float = 10.0,
    step: float = 0.7,
    division_rate: float = 0.0,
    death_rate: float = 0.0,
    missed: float = 0.0,
    seed: int = 0,
) -> Tracks:
    """Return the true tracks of a seeded movie. Its ``points`` are shuffled within each frame.

    There is one point in each ``separation ** ndim`` of volume at the start. Steps are normal, with a spread
    of ``step`` on each axis. The rates are per point and frame, and sisters start on opposite sides of their
    mother, about three steps from her. A share ``missed`` of the detections is left out, and links span
    the gaps.

    >>> movie(50, 4)
    <Tracks: 200 points, 150 links, 0 divisions>
    """
    random = np.random.default_rng(seed)
    positions = [random.uniform(0, separation * n_points ** (1 / ndim), (n_points, ndim))]
    parents = [np.full(n_points, -1)]
    first_row = 0
    for _ in range(n_frames - 1):
        current = positions[-1]
        fate = random.random(len(current))
        mothers = np.flatnonzero(fate < division_rate)
        movers = np.flatnonzero((fate >= division_rate) & (fate < 1 - death_rate))
        axes = random.normal(size=(len(mothers), ndim))
        axes *= _SISTERS_STEPS * step / np.linalg.norm(axes, axis=1, keepdims=True)
        origins = np.concatenate((movers, mothers, mothers))
        steps = random.normal(0, step, (len(origins), ndim))
        steps[len(movers) :] = steps[len(movers) :] / 2 + np.concatenate((axes, -axes))
        shuffled = random.permutation(len(origins))
        positions.append((current[origins] + steps)[shuffled])
        parents.append(first_row + origins[shuffled])
        first_row += len(current)
    points = Points.from_frames(positions)
    seen = random.random(len(points)) >= missed
    ancestors = seen_ancestors(np.concatenate(parents), seen)
    children = np.flatnonzero(ancestors >= 0)
    return Tracks(
        Points(points.positions[seen], points.frames[seen]), np.column_stack((ancestors[children], children))
    )


def molecules(
    n_molecules: int = 3000,
    n_frames: int = 3000,
    *,
    coefficients: Sequence[float] = (0.03, 0.6, 5.0),
    fractions: Sequence[float] | None = None,
    frame_interval: float = 0.01,
    exposure: float = 0.0,
    localisation_error: float = 0.03,
    error_spread: float = 0.0,
    lifetime: float = 5.0,
    missed: float = 0.0,
    focal_depth: float | None = None,
    width: float = 20.0,
    ndim: int = 2,
    seed: int = 0,
) -> Tracks:
    """Return the true tracks of single molecules that light up, diffuse and bleach, in µm and seconds.

    Each lights up in a random frame, somewhere in a field ``width`` across, and bleaches after ``lifetime``
    frames on average. It belongs to one population, with the chances in ``fractions`` (equal by default),
    which the table's ``population`` gives. It is seen at its mean position during the ``exposure``.

    A share ``missed`` of the detections is lost to blinking. With a ``focal_depth``, the molecules fill a
    thicker sample and are seen only while in focus; more are simulated, to keep the number of points.
    Links span all gaps. With an ``error_spread``, each point has its own localisation error, log-normal with
    that spread, which the table's ``uncertainty`` gives.

    >>> molecules(100, 50).table.columns[:4]
    ['frame', 'y', 'x', 'population']
    """
    shares = np.ones(len(coefficients)) if fractions is None else np.asarray(fractions, float)
    if len(shares) != len(coefficients):
        raise InvalidOption(f"There are {len(shares)} fractions. Give one for each of the coefficients.")
    if not 0 <= exposure <= frame_interval:
        raise InvalidOption(f"exposure is {exposure!r}. Give a time from 0 to frame_interval.")
    random = np.random.default_rng(seed)
    n_molecules = n_molecules if focal_depth is None else round(n_molecules * _SAMPLE_DEPTH)
    lives = random.geometric(1 / lifetime, n_molecules)
    births = random.integers(0, n_frames, n_molecules)
    lives = np.minimum(lives, n_frames - births)
    molecule = np.repeat(np.arange(n_molecules), lives)
    firsts = (np.cumsum(lives) - lives)[molecule]
    frames = births[molecule] + np.arange(len(molecule)) - firsts
    population = random.choice(len(shares), n_molecules, p=shares / shares.sum())[molecule]

    # The mean of a Brownian path over a time is its midpoint, plus a twelfth of that time's variance.
    times = np.array([exposure, frame_interval - exposure, exposure / 12])[:, None, None]
    variances = 2 * np.asarray(coefficients)[population, None] * times
    lit, dark, blur = random.normal(size=(3, len(molecule), 3)) * np.sqrt(variances)
    travelled = np.cumsum(lit + dark, axis=0) - lit - dark
    moved = travelled - travelled[firsts] + lit / 2 + blur
    starts = random.random((n_molecules, 3))[molecule]

    seen = random.random(len(molecule)) >= missed
    places = starts * width + moved
    if focal_depth is not None:
        places[:, 0] = (starts[:, 0] * _SAMPLE_DEPTH * focal_depth + moved[:, 0]) % (
            _SAMPLE_DEPTH * focal_depth
        )
        seen &= places[:, 0] < focal_depth
    errors = localisation_error * random.lognormal(-(error_spread**2), error_spread, len(molecule))
    places += random.normal(size=places.shape) * errors[:, None]

    kept = np.flatnonzero(seen)
    order = np.lexsort((random.random(len(kept)), frames[kept]))
    rows, linked, kept = np.argsort(order), np.flatnonzero(np.diff(molecule[kept]) == 0), kept[order]
    positions = np.ascontiguousarray(places[kept, -ndim:])
    columns = {"frame": frames[kept], **dict(zip("zyx"[-ndim:], positions.T, strict=True))}
    columns["population"] = population[kept]
    if error_spread:
        columns |= dict.fromkeys(("uncertainty", "uncertainty_z")[: ndim - 1], errors[kept])
    points = Points(positions, frames[kept], new_table(columns), unit="um", group_by=())
    return Tracks(points, np.column_stack((rows[linked], rows[linked + 1])))


def colony(n_frames: int = 100, *, cycle: float = 19.0, seed: int = 0) -> Tracks:
    """Return the true tracks of seven cells that divide and push each other apart on a slowly turning dome.

    A cell is 12 units across, and divides every ``cycle`` frames or so.
    """
    random = np.random.default_rng(seed)
    places = _CELL_SIZE * np.append(0, np.exp(2j * np.pi * np.arange(6) / 6))  # the plane as complex numbers
    timers, parents, first_row = random.uniform(_FIRST_DIVISION, cycle, len(places)), [], 0
    frames: list[Floats] = []
    for _ in range(n_frames):
        mothers, n_before = np.flatnonzero(timers < 1), len(places)
        apart = _SISTERS_OFFSET * np.exp(2j * np.pi * random.random(len(mothers)))
        places = np.append(places, places[mothers] + apart)
        places[mothers] -= apart
        timers = np.append(timers - 1, random.normal(cycle, cycle * _CYCLE_SPREAD, len(mothers)))
        timers[mothers] = random.normal(cycle, cycle * _CYCLE_SPREAD, len(mothers))
        for _ in range(_PUSHES_A_FRAME):
            away = places[:, None] - places
            pushes = np.sign(away) * np.maximum(_PUSH_REACH - abs(away), 0)
            places = places + _PUSH_STIFFNESS * pushes.sum(axis=1)
        places = places * np.exp(1j * _TURN) + random.normal(0, _WANDER, (len(places), 2)) @ [1, 1j]
        seen = np.column_stack((-(abs(places) ** 2) / _DOME_DIAMETER, places.imag, places.real))
        if frames:
            parents.append(first_row + np.append(np.arange(n_before), mothers))
            first_row += n_before
        frames.append(seen + random.normal(0, _LOCALISATION_ERROR, seen.shape))
    points = Points.from_frames(frames)
    earlier = np.concatenate([np.empty(0, np.int64), *parents])
    return Tracks(points, np.column_stack((earlier, np.arange(len(points) - len(earlier), len(points)))))


def seen_ancestors(parents: Ints, seen: Bools) -> Ints:
    """Return the nearest seen ancestor of each seen point, as a row among the seen ones, or -1."""
    ancestors = parents[seen]
    while (hidden := (ancestors >= 0) & ~seen[ancestors]).any():
        ancestors[hidden] = parents[ancestors[hidden]]
    return np.where(ancestors >= 0, np.cumsum(seen)[ancestors] - 1, -1)
