"""One diffusion coefficient for all tracks, from a line through their mean squared displacement."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from kinlink.analysis.fits.curve import Curve
from kinlink.analysis.fits.exponent import Exponent, fit_exponent
from kinlink.analysis.fits.imaging import BLUR, exposed_share, relative_variances
from kinlink.analysis.fits.intervals import jackknife_covariance, margin, slope_interval, variance_terms
from kinlink.analysis.fits.pairs import Pairs
from kinlink.analysis.fits.wording import Units, estimate, rounded, warn
from kinlink.analysis.lags import LagSums
from kinlink.analysis.motion import FIT_LAGS, curve_columns
from kinlink.analysis.paths import Paths
from kinlink.core.arrays import Floats, as_floats
from kinlink.core.errors import InvalidInput
from kinlink.core.method import whole_number
from kinlink.core.tables import Table, new_table
from kinlink.core.tracks import Tracks
from kinlink.formats.reading import spelled

_FEWEST_GROUPS = 15  # with fewer, their scatter says less than the theory of free diffusion
_BEYOND_CHANCE = 4.0  # standard errors
_SLIGHT_OFFSET = 0.03  # of the slope
_SLIGHT_KURTOSIS = 0.75  # in excess of a normal distribution's


@dataclass(frozen=True)
class Diffusion:
    """One diffusion coefficient, from the line ``msd = 2 * n_dimensions * coefficient * time + offset``."""

    coefficient: float
    interval: tuple[float, float]
    """The 95% confidence interval of the coefficient."""
    offset: float
    localisation_error: float
    """The spread of a position on each axis; NaN where blur or flow leaves none to be seen."""
    exponent: float
    """The power of time by which the curve grows: 1 for free diffusion, and NaN if the tracks cannot tell."""
    exponent_interval: tuple[float, float]
    is_mixed: bool
    """Whether the steps vary more than those of one population would."""
    n_dimensions: int
    units: Units
    doubts: tuple[str, ...]
    """What in the data contradicts the fit."""
    table: Table = field(repr=False)
    """The lags that were fitted, as :func:`msd` gives them, and the line's value in ``fit``."""

    @property
    def unit(self) -> str:
        """The unit of the coefficient, such as ``µm²/s``."""
        return self.units.coefficient

    def summary(self) -> list[str]:
        """Return a few lines that tell a person what was found."""
        lines = [f"diffusion coefficient {self.units.show(self.coefficient, self.interval)}"]
        if not (math.isnan(self.localisation_error) or self.is_mixed):
            lines.append(f"localisation error {rounded(self.localisation_error)} {self.units.length}")
        if not math.isnan(self.exponent):
            lines.append(f"anomalous exponent {estimate(self.exponent, self.exponent_interval)}")
        return lines + [f"check: {doubt}" for doubt in self.doubts]


def diffusion(
    tracks: Tracks,
    *,
    frame_interval: float | None = None,
    exposure: float | None = None,
    remove_drift: bool = False,
    fit_lags: int = FIT_LAGS,
    time_unit: str | None = None,
) -> Diffusion:
    """Fit a line to the first ``fit_lags`` points of the ensemble's mean squared displacement.

    The offset takes up localisation error, which would otherwise pass for diffusion, and the blur of the
    ``exposure``. Times are in seconds unless ``time_unit`` names another. A fit that the data
    contradict gives a warning.

    >>> import kinlink as kl
    >>> fit = diffusion(kl.simulation.molecules(coefficients=[2.0]), frame_interval=0.01)
    >>> round(fit.coefficient, 1), fit.unit
    (2.0, 'µm²/s')
    """
    paths = Paths.of(tracks, frame_interval, remove_drift)
    fit = fit_line(tracks, paths, Units.of(tracks.points, frame_interval, time_unit), exposure, fit_lags)
    warn(fit.doubts)
    return fit


def fit_line(tracks: Tracks, paths: Paths, units: Units, exposure: float | None, fit_lags: int) -> Diffusion:
    """Do the work of :func:`diffusion`, for callers that show the doubts themselves."""
    whole_number(2).check("fit_lags", fit_lags)
    exposed = exposed_share(exposure, paths)
    sums = LagSums.of(paths, fit_lags).pooled()
    if len(sums.lags) < 2:
        raise _too_few_lags(fit_lags)
    pairs, blur = Pairs.of(paths, int(sums.lags[-1])), 2 * BLUR * (exposed or 0)
    errors = _error_deviations(pairs, sums, relative_variances(tracks.points, paths), blur)
    curve = Curve.of(pairs, sums, errors)
    if not curve.n_groups:
        raise _too_few_lags(fit_lags)
    if curve.n_groups >= _FEWEST_GROUPS:
        lag_weights = curve.lag_weights()
        slope, offset = curve.pooled().lines(lag_weights)[0].tolist()
        left_out = curve.without_each_group().lines(lag_weights) @ [[1, blur], [0, 1]]
        scatter, noise_scatter = np.sqrt(jackknife_covariance(left_out).diagonal())
        bounds = np.maximum(slope + margin(curve.n_groups) * scatter * np.array([-1, 1]), 0)
    else:
        slope, offset = curve.pooled().lines()[0].tolist()
        bounds, noise_scatter = _interval_in_theory(paths, fit_lags, slope, offset), math.inf
    noise = offset + blur * slope
    exponent = fit_exponent(paths, exposed or 0)
    is_mixed = _is_mixed(pairs, int(sums.lags[0]), errors)
    doubts = list(_doubts_of_motion(exponent, is_mixed))
    if not doubts and noise < -max(_BEYOND_CHANCE * noise_scatter, _SLIGHT_OFFSET * slope):
        remedy = (
            f"Give {spelled('exposure')}, to allow for blur."
            if exposed is None
            else "Check exposure and drift."
        )
        doubts.append(f"Successive steps are too alike to show a localisation error. {remedy}")
    per_coefficient = 2 * paths.n_dimensions * paths.interval
    columns = {**curve_columns(sums, paths), "fit": slope * sums.lags + offset}
    return Diffusion(
        coefficient=slope / per_coefficient,
        interval=tuple((bounds / per_coefficient).tolist()),
        offset=offset,
        localisation_error=math.sqrt(noise / (2 * paths.n_dimensions)) if noise >= 0 else math.nan,
        exponent=exponent.value,
        exponent_interval=exponent.interval,
        is_mixed=is_mixed,
        n_dimensions=paths.n_dimensions,
        units=units,
        doubts=tuple(doubts),
        table=new_table(columns, like=tracks.points.source_table),
    )


def _error_deviations(pairs: Pairs, sums: LagSums, stated: Floats | None, blur: float) -> Floats:
    """Return what each point adds to a squared jump, beyond what the average point adds.

    The stated uncertainties count as far as they predict the jumps, and as far as the offset has room for.
    """
    if stated is None:
        return np.zeros(len(pairs.clock))
    deviations = stated.mean(axis=1) - 1
    earlier, later = pairs.at(int(sums.lags[0]))
    predictor = deviations[earlier] + deviations[later]
    squares = np.sum(pairs.jumps(earlier, later) ** 2, axis=1)
    scale = predictor @ (squares - squares.mean()) / (predictor @ predictor or 1)
    (slope,), (offset,) = sums.lines()
    return as_floats(deviations * max(0, min(scale, (offset + blur * slope) / 2, sums.means[0] / 2)))


def _too_few_lags(fit_lags: int) -> InvalidInput:
    return InvalidInput(
        f"A line needs two lags, and no track has two within {fit_lags} frames. "
        "Track at least three frames, or raise fit_lags."
    )


def _interval_in_theory(paths: Paths, fit_lags: int, slope: float, offset: float) -> Floats:
    n_points = np.diff(paths.starts)
    n_triples = np.maximum(n_points - 2, 0)
    shares = n_triples / n_triples.sum()
    terms = shares**2 @ variance_terms(n_points, fit_lags, paths.n_dimensions)
    return np.concatenate(slope_interval(np.array([slope]), offset, terms[None]))


def _is_mixed(pairs: Pairs, lag: int, errors: Floats) -> bool:
    """Return whether the jumps have longer tails than the normal distribution of a single population."""
    earlier, later = pairs.at(lag)
    squares = pairs.jumps(earlier, later) ** 2
    if not (squares := squares[:, squares.any(axis=0)]).size:
        return False
    expected = 1 + (errors[earlier] + errors[later]) / squares.sum(axis=1).mean()
    squares = squares / expected[:, None]
    kurtosis = np.mean((squares / squares.mean(axis=0)) ** 2) - 3
    return bool(kurtosis > _SLIGHT_KURTOSIS + _BEYOND_CHANCE * math.sqrt(24 / squares.size))


def _doubts_of_motion(exponent: Exponent, is_mixed: bool) -> Iterator[str]:
    if exponent.is_anomalous:
        cause = "confined or hindered" if exponent.value < 1 else "directed, or the sample drifts"
        remedy = "" if exponent.value < 1 else " For drift, give remove_drift (--remove-drift)."
        yield (
            f"The anomalous exponent is {exponent.value:.2f}, where free diffusion has 1. The motion is "
            f"{cause}, so the coefficient depends on the lags that are fitted.{remedy}"
        )
    if is_mixed:
        yield (
            "The steps vary more than one coefficient allows, so it is only an average. "
            "There may be several populations, or wrong links."
        )
