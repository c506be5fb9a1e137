"""How many diffusing populations there are, with each one's coefficient and share."""

import math
from dataclasses import dataclass, field

import numpy as np

from kinlink.analysis.fits.imaging import exposed_share, relative_variances
from kinlink.analysis.fits.intervals import margin
from kinlink.analysis.fits.jumps import LAGS, JumpLengths, find_doubts, switching_rate
from kinlink.analysis.fits.mixture import LONGEST_PIECE, Mixture, Own, Shared, Steps
from kinlink.analysis.fits.search import MOST_POPULATIONS, Fit, best_mixture, gain_of_rates
from kinlink.analysis.fits.shares import find_shares
from kinlink.analysis.fits.wording import Units, rounded, warn
from kinlink.analysis.movies import table_of_tracks
from kinlink.analysis.paths import Paths
from kinlink.core.arrays import Floats, as_floats
from kinlink.core.errors import InvalidInput
from kinlink.core.method import Rule, whole_number
from kinlink.core.numbers import is_positive
from kinlink.core.tables import Columns, Table, new_table
from kinlink.core.tracks import Tracks
from kinlink.formats.reading import spelled

_FEWEST_STEPS = 20  # that follow another step, which is what tells motion from localisation error
_VAGUE_EXPOSURE = 0.3  # a standard error, in frames, at which the steps have said next to nothing
_DEPTH = Rule("a length above 0", lambda value: is_positive(value) or value == math.inf).or_none()
_COUNT = Rule(
    f"a whole number from 1 to {MOST_POPULATIONS}",
    lambda value: whole_number(1).accepts(value) and value <= MOST_POPULATIONS,
).or_none()


@dataclass(frozen=True, eq=False)
class DiffusionPopulations:
    """The diffusion coefficients and shares of several populations, slowest first."""

    coefficients: Floats
    """The diffusion coefficient of each population, in :attr:`unit`."""
    intervals: Floats
    """(n_populations, 2): the 95% confidence interval of each coefficient."""
    fractions: Floats
    """The shares of the molecules that are in focus at any moment."""
    fraction_intervals: Floats
    """(n_populations, 2): the 95% confidence interval of each share."""
    localisation_error: float
    """The spread of a position in y and x; NaN where blur leaves none to be seen."""
    exposure: float
    """As given, or as the steps show it; NaN if they cannot tell."""
    focal_depth: float
    """As given, or as the shorter tracks of fast molecules show it; infinite if they show no loss."""
    learnt: tuple[str, ...]
    """Which of ``exposure`` and ``focal_depth`` were not given."""
    switching: float
    """The share of steps after which a track is in another population."""
    units: Units
    doubts: tuple[str, ...]
    """What in the data contradicts the fit."""
    track_table: Table = field(repr=False)
    """One row a track, with its likeliest ``population`` and the ``probability`` of that."""
    jump_table: Table = field(repr=False)
    """Histograms of the jump lengths in y and x, with the fit and each population's part of it."""

    @property
    def unit(self) -> str:
        """The unit of the coefficients, such as ``µm²/s``."""
        return self.units.coefficient

    @property
    def table(self) -> Table:
        """One row a population."""
        columns = {
            "population": np.arange(len(self.coefficients)),
            "coefficient": self.coefficients,
            "coefficient_low": self.intervals[:, 0],
            "coefficient_high": self.intervals[:, 1],
            "unit": np.full(len(self.coefficients), self.unit),
            "fraction": self.fractions,
            "fraction_low": self.fraction_intervals[:, 0],
            "fraction_high": self.fraction_intervals[:, 1],
        }
        return new_table(columns, like=self.jump_table)

    def summary(self) -> list[str]:
        """Return a few lines that tell a person what was found."""
        lines = [
            f"population {number}: {self.units.show(coefficient, self.intervals[number])}, "
            f"{self.fractions[number]:.1%} of the molecules ({low:.1%} to {high:.1%})"
            for number, (coefficient, (low, high)) in enumerate(
                zip(self.coefficients, self.fraction_intervals, strict=True)
            )
        ]
        imaging = {
            "localisation_error": (self.localisation_error, self.units.length),
            "exposure": (self.exposure, self.units.time),
            "focal_depth": (self.focal_depth, self.units.length),
        }
        for name, (size, unit) in imaging.items():
            if math.isfinite(size):
                origin = f" (learnt from the steps; give {spelled(name)} if you know it)"
                lines.append(
                    f"{name.replace('_', ' ')} {rounded(size)} {unit}{origin * (name in self.learnt)}"
                )
        return lines + [f"check: {doubt}" for doubt in self.doubts]


def diffusion_populations(
    tracks: Tracks,
    *,
    frame_interval: float | None = None,
    exposure: float | None = None,
    focal_depth: float | None = None,
    n_populations: int | None = None,
    remove_drift: bool = False,
    time_unit: str | None = None,
) -> DiffusionPopulations:
    """Find the populations of freely diffusing molecules that best explain the tracks.

    ``n_populations``, the ``exposure`` that blurs the positions and the ``focal_depth`` that fast molecules
    leave are learnt unless given. Times are in seconds unless ``time_unit`` names another. Warns if the data
    contradict the fit.

    >>> import kinlink as kl
    >>> tracks = kl.simulation.molecules(coefficients=[0.1, 3.0], fractions=[0.3, 0.7])
    >>> fit = diffusion_populations(tracks, frame_interval=0.01)
    >>> fit.coefficients.round(1).tolist(), fit.fractions.round(1).tolist()
    ([0.1, 3.0], [0.3, 0.7])
    """
    paths = Paths.of(tracks, frame_interval, remove_drift)
    units = Units.of(tracks.points, frame_interval, time_unit)
    found = fit_populations(tracks, paths, units, exposure, focal_depth, n_populations)
    warn(found.doubts)
    return found


def fit_populations(
    tracks: Tracks,
    paths: Paths,
    units: Units,
    exposure: float | None,
    focal_depth: float | None,
    n_populations: int | None,
) -> DiffusionPopulations:
    """Do the work of :func:`diffusion_populations`, for callers that show the doubts themselves."""
    _DEPTH.check("focal_depth", focal_depth)
    _COUNT.check("n_populations", n_populations)
    exposed = exposed_share(exposure, paths)
    learnt = ("exposure",) * (exposure is None) + ("focal_depth",) * (focal_depth is None)
    steps = Steps.of(paths, relative_variances(tracks.points, paths))
    if (n_following := int((steps.runs - 1).sum())) < _FEWEST_STEPS:
        raise InvalidInput(
            f"Only {n_following} steps directly follow another, and populations need {_FEWEST_STEPS}. "
            "Give more tracks of three or more successive frames."
        )
    if not steps.mean_squares().any():
        raise InvalidInput("No point moves at all. Check that the positions are not rounded or repeated.")
    fit = best_mixture(steps, exposed, n_populations)
    mixture, errors = fit.mixture, _standard_errors(fit)
    shares = find_shares(fit, steps, int(np.diff(paths.starts).min()), focal_depth)
    noise = float(mixture.errors[:, steps.is_axial.min()].sum())
    reach, to_coefficient = (
        margin(len(steps.counts)) * np.array([-1, 1]),
        steps.scale**2 / (2 * paths.interval),
    )
    intervals = _variance_intervals(mixture, errors, noise, reach) * to_coefficient
    if exposure is None and errors.shared[Shared.EXPOSURE] > _VAGUE_EXPOSURE:
        exposure, noise = math.nan, noise - mixture.blur * mixture.variances.min()
    elif exposure is None:
        exposure = float(np.clip(mixture.shared[Shared.EXPOSURE], 0, 1)) * paths.interval
    histograms = [JumpLengths.of(mixture, steps, lag) for lag in LAGS if lag <= steps.counts.max()]
    jumps = [histogram.columns() for histogram in histograms]
    jump_columns = {name: np.concatenate([each[name] for each in jumps]) for name in jumps[0]}
    return DiffusionPopulations(
        coefficients=mixture.variances * to_coefficient,
        intervals=intervals,
        fractions=shares.fractions,
        fraction_intervals=np.clip(shares.fractions[:, None] + reach * shares.errors[:, None], 0, 1),
        localisation_error=steps.scale * math.sqrt(noise) if noise >= 0 else math.nan,
        exposure=exposure,
        focal_depth=shares.focal_depth,
        learnt=learnt,
        switching=switching_rate(mixture, steps),
        units=units,
        doubts=tuple(find_doubts(mixture, steps, histograms, gain_of_rates(fit, steps))),
        track_table=table_of_tracks(tracks, paths.heads, _classify(mixture, steps, paths)),
        jump_table=new_table(jump_columns, like=tracks.points.source_table),
    )


def _variance_intervals(mixture: Mixture, errors: Mixture, noise: float, reach: Floats) -> Floats:
    """What is known to within a factor is the variance of a step as it is seen, with its noise."""
    variances = mixture.variances[:, None]
    seen = variances + 2 * noise
    relative_errors = errors.own[:, [Own.VARIANCE]] * (1 + variances) / seen
    return as_floats(np.maximum(seen * np.exp(reach * relative_errors) - 2 * noise, 0))


def _standard_errors(fit: Fit) -> Mixture:
    errors = np.zeros(len(fit.free))
    errors[fit.free] = np.sqrt(fit.covariance.diagonal())
    return Mixture(errors)


def _classify(mixture: Mixture, steps: Steps, paths: Paths) -> Columns:
    """Give each track the population that best explains all of its steps."""
    n_steps = np.bincount(steps.tracks, steps.counts, len(paths)).astype(np.int64)
    logs = np.log(np.maximum(mixture.priors, np.finfo(float).tiny))[np.minimum(n_steps, LONGEST_PIECE)]
    for population in range(len(mixture)):
        logs[:, population] += np.bincount(
            steps.tracks, mixture.only(population).log_likelihoods(steps), len(paths)
        )
    probabilities = as_floats(1 / np.exp(logs - logs.max(axis=1, keepdims=True)).sum(axis=1))
    return {
        "track_id": np.arange(len(paths)),
        "first_spot": paths.heads,
        "n_points": np.diff(paths.starts),
        "population": np.ma.masked_array(logs.argmax(axis=1), n_steps == 0),
        "probability": np.ma.masked_array(probabilities, n_steps == 0),
    }
