from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.linalg import toeplitz
from scipy.stats import multivariate_normal

import kinlink as kl
from kinlink.analysis.fits.imaging import stay_in_focus
from kinlink.analysis.fits.mixture import Mixture, Steps
from kinlink.analysis.paths import Paths
from kinlink.simulation import molecules

pytestmark = pytest.mark.filterwarnings("error::kinlink.KinlinkWarning")

TRUTH = {"coefficients": (0.03, 0.6, 5.0), "fractions": (0.3, 0.3, 0.4)}


def walks(steps, error=0.0):
    """Tracks from steps of shape (n_tracks, n_steps, 2)."""
    places = np.cumsum(steps, axis=1) + np.random.default_rng(9).normal(0, error, steps.shape)
    rows = np.arange(places.size // 2).reshape(places.shape[:2])
    points = kl.Points(places.reshape(-1, 2), (rows % places.shape[1]).ravel())
    return kl.Tracks(points, np.column_stack((rows[:, :-1].ravel(), rows[:, 1:].ravel())))


def fractional(exponent, n_tracks=400, n_steps=30):
    lags = np.arange(n_steps)
    covariance = toeplitz((lags + 1) ** exponent + abs(lags - 1) ** exponent - 2 * lags**exponent) / 2
    return np.linalg.cholesky(covariance) @ np.random.default_rng(0).normal(size=(n_tracks, n_steps, 2))


def with_table(tracks, table):
    return kl.Tracks(replace(tracks.points, source_table=table), tracks.edges)


def populations(tracks, **options):
    return kl.diffusion_populations(tracks, frame_interval=0.01, **options)


def test_the_exposure_gives_back_the_localisation_error():
    tracks = molecules(2000, coefficients=[0.6], exposure=0.01, localisation_error=0.035, lifetime=20)
    fit = kl.diffusion(tracks, frame_interval=0.01, exposure=0.01)
    assert (fit.coefficient, fit.localisation_error) == pytest.approx((0.6, 0.035), rel=0.04)
    assert populations(tracks, exposure=0.01).localisation_error == pytest.approx(0.035, rel=0.04)
    with pytest.warns(kl.KinlinkWarning, match="Give exposure"):
        assert np.isnan(kl.diffusion(tracks, frame_interval=0.01).localisation_error)


@pytest.mark.parametrize(("n_molecules", "lifetime"), [(200, 5), (3, 40)])
@pytest.mark.filterwarnings("ignore::kinlink.KinlinkWarning")
def test_the_interval_holds_the_truth_about_19_times_in_20(n_molecules, lifetime):
    scenes = (molecules(n_molecules, coefficients=[0.3], lifetime=lifetime, seed=seed) for seed in range(200))
    low, high = np.transpose([kl.diffusion(tracks, frame_interval=0.01).interval for tracks in scenes])
    assert 0.9 <= np.mean((low <= 0.3) & (high >= 0.3)) <= 0.99


@pytest.mark.parametrize("lifetime", [5, 100])
def test_each_tracks_interval_holds_the_truth_about_19_times_in_20(lifetime):
    tracks = molecules(1000, coefficients=[0.3], lifetime=lifetime, missed=0.05)
    each = kl.measure_tracks(tracks, frame_interval=0.01).drop_nulls("diffusion")
    assert (
        0.9 <= ((each["diffusion_low"] <= 0.3) & (each["diffusion_high"].fill_null(1) >= 0.3)).mean() <= 0.99
    )


@pytest.mark.parametrize(("exponent", "words"), [(0.6, "confined"), (1.4, "directed")])
def test_anomalous_motion_is_measured_through_the_noise_and_contradicts_both_fits(exponent, words):
    tracks = walks(fractional(exponent), error=0.5)
    with pytest.warns(kl.KinlinkWarning, match=words):
        fit = kl.diffusion(tracks)
    assert fit.exponent_interval[0] < exponent < fit.exponent_interval[1] < fit.exponent_interval[0] + 0.2
    with pytest.warns(kl.KinlinkWarning):
        assert any("The molecules" in doubt for doubt in kl.diffusion_populations(tracks).doubts)


def test_what_does_not_move_has_no_exponent():
    fit = kl.diffusion(molecules(500, coefficients=[0]))
    assert np.isnan(fit.exponent)
    assert fit.interval[0] == 0


def test_a_mixture_contradicts_one_coefficient_but_its_loss_of_fast_tracks_is_no_anomaly():
    tracks = molecules(20_000, focal_depth=0.7)
    with pytest.warns(kl.KinlinkWarning, match="only an average"):
        fit = kl.diffusion(tracks, frame_interval=0.01)
    steps = tracks.edges[np.diff(tracks.points.frames[tracks.edges])[:, 0] == 1]
    each = np.take(TRUTH["coefficients"], tracks.table["population"].to_numpy()[steps[:, 0]])
    assert fit.coefficient == pytest.approx(each.mean(), rel=0.04)
    assert fit.exponent == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("fit", [kl.diffusion, kl.diffusion_populations])
def test_stated_uncertainties_narrow_the_interval_whatever_their_unit_and_noise_does_not(fit):
    tracks = molecules(1500, coefficients=[0.05], localisation_error=0.06, error_spread=0.7, lifetime=10)
    table, stated = tracks.points.table.drop("uncertainty"), tracks.points.table["uncertainty"]

    def interval(column):
        found = fit(
            with_table(tracks, table.with_columns(column.alias("uncertainty_xy [nm]"))), frame_interval=0.01
        )
        return found.interval if fit is kl.diffusion else found.intervals[0]

    low, high = interval(stated)
    assert low < 0.05 < high
    assert interval(stated * 1000) == pytest.approx((low, high), rel=1e-3)
    with pytest.warns(kl.KinlinkWarning):
        plain, shuffled = (
            kl.diffusion(with_table(tracks, each), frame_interval=0.01).interval
            for each in (table, table.with_columns(stated.shuffle(0)))
        )
    assert high - low < 0.8 * np.ptp(plain)
    assert shuffled == pytest.approx(plain, rel=0.02)


@pytest.mark.parametrize(
    ("columns", "reading", "options", "unit"),
    [
        (("frame", "y", "x"), {}, {}, "unit²/frame"),
        (("frame", "y", "x"), {"spacing": 0.1}, {"frame_interval": 2}, "µm²/s"),
        (("frame", "y [nm]", "x [nm]"), {}, {"frame_interval": 2, "time_unit": "min"}, "nm²/min"),
    ],
)
def test_the_unit_is_the_inputs(columns, reading, options, unit):
    table = pl.DataFrame([[0, 1, 2], [0, 1, 0], [0, 1, 3]], columns)
    assert kl.diffusion(kl.track(table, kl.Assignment(), **reading), **options).unit == unit


@pytest.mark.parametrize(("stated", "unit"), [("ms", "µm²/ms"), (None, "µm²/time unit")])
def test_a_clock_has_the_unit_that_the_input_states(stated, unit):
    tracks = molecules(50, coefficients=[1])
    points = replace(tracks.points, times=tracks.points.frames * 7.5, time_unit=stated)
    assert kl.diffusion(kl.Tracks(points, tracks.edges)).unit == unit


@pytest.mark.parametrize("ndim", [2, 3])
def test_the_likelihood_of_a_track_is_that_of_its_full_covariance(ndim):
    random = np.random.default_rng(0)
    tracks = kl.simulation.movie(1, 9, ndim=ndim)
    stated = random.uniform(0.5, 2, (9, ndim))
    one_piece = {"firsts": np.array([0]), "counts": np.array([8]), "run_lengths": np.array([8])}
    steps = replace(Steps.of(Paths.of(tracks), stated), **one_piece)
    mixture = Mixture(np.array([-99, -99, 0.8, 0.1, 0.3, 0.2, 0.4, 0.5, 0, 0, 1.5, 0.7, 0]))
    differences = np.diff(np.eye(9), axis=0)
    densities = np.ones(2)
    for population, variance in enumerate(mixture.variances):
        for axis, kind in enumerate(steps.is_axial):
            noise = mixture.errors[0, kind] + mixture.errors[1, kind] * stated[:, axis] - variance * 0.8 / 6
            covariance = variance * np.eye(8) + differences * noise @ differences.T
            densities[population] *= multivariate_normal(cov=covariance).pdf(steps.vectors[:, axis])
    expected = np.log(np.average(densities, weights=np.exp([0, 0.7])))
    assert mixture.log_likelihoods(steps) == pytest.approx([expected])


def test_the_chance_to_stay_in_focus_is_that_of_random_walks():
    random = np.random.default_rng(0)
    depths = random.random((100_000, 1)) + random.normal(0, 0.3, (100_000, 3)).cumsum(axis=1)
    stayed = np.cumprod((depths > 0) & (depths < 1), axis=1).mean(axis=0)
    assert [stay_in_focus(np.array([0.3]), n)[0] for n in (1, 2, 3)] == pytest.approx(stayed, abs=0.005)


@pytest.mark.parametrize(
    "scene",
    [{}, {"exposure": 0.01, "focal_depth": 0.7, "missed": 0.1}, {"ndim": 3, "error_spread": 0.4, "seed": 1}],
    ids=["plain", "blurred and leaving the focus", "3D"],
)
def test_three_populations_are_found_with_nothing_told(scene):
    tracks = molecules(**TRUTH, **scene)
    fit = populations(tracks)
    assert fit.coefficients[1:] == pytest.approx(TRUTH["coefficients"][1:], rel=0.1)
    assert fit.coefficients[0] == pytest.approx(0.03, abs=0.007)
    assert fit.fractions == pytest.approx(TRUTH["fractions"], abs=0.03)
    assert fit.localisation_error == pytest.approx(0.03, rel=0.05)
    assert fit.exposure == pytest.approx(scene.get("exposure", 0), abs=0.002)
    assert 1 / fit.focal_depth == pytest.approx(1 / scene.get("focal_depth", np.inf), abs=0.25)
    each = fit.track_table.drop_nulls()
    is_right = each["population"] == tracks.table["population"][each["first_spot"]]
    assert is_right.mean() == pytest.approx(each["probability"].mean(), abs=0.02)
    assert is_right.mean() > 0.8


def test_a_filter_on_length_does_not_bias_the_shares():
    long = kl.filter_tracks(molecules(6000, **TRUTH, focal_depth=0.7), 4)
    assert populations(long, focal_depth=0.7).fractions == pytest.approx(TRUTH["fractions"], abs=0.03)
    assert populations(long, focal_depth=np.inf).fractions[2] < 0.3


@pytest.mark.parametrize("coefficient", [0, 0.05, 5])
def test_one_population_is_not_split(coefficient):
    ((low, high),) = populations(molecules(1000, coefficients=[coefficient], seed=2)).intervals
    assert low <= coefficient <= high


def test_molecules_that_switch_are_two_populations_and_a_doubt():
    random = np.random.default_rng(0)
    is_free = (np.cumsum(random.random((500, 20)) < 0.1, axis=1) + np.arange(500)[:, None]) % 2
    tracks = walks(random.normal(size=(500, 20, 2)) * np.where(is_free, 0.3, 0.03)[..., None], error=0.02)
    with pytest.warns(kl.KinlinkWarning, match="change population"):
        fit = populations(tracks)
    assert fit.coefficients == pytest.approx([0.045, 4.5], rel=0.15)
    assert fit.switching == pytest.approx(0.1, abs=0.015)


def test_a_few_wrong_links_are_no_population():
    random = np.random.default_rng(0)
    steps = random.normal(0, 0.1, (1000, 8, 2))
    steps[random.random((1000, 8)) < 0.01] *= 12
    assert populations(walks(steps, error=0.03)).coefficients == pytest.approx([0.5], rel=0.05)


def test_too_few_populations_are_contradicted():
    with pytest.warns(kl.KinlinkWarning) as caught:
        assert len(populations(molecules(1000, **TRUTH), n_populations=1).coefficients) == 1
    assert any("fit no population" in str(warning.message) for warning in caught)


def test_steps_of_one_length_are_no_diffusion():
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, (200, 10))
    with pytest.warns(kl.KinlinkWarning) as caught:
        populations(walks(np.stack((np.sin(angles), np.cos(angles)), axis=-1)))
    assert any("misplaces" in str(warning.message) for warning in caught)


def test_the_unit_of_length_changes_only_the_scale():
    tracks = molecules(400, **TRUTH, focal_depth=0.7)
    fit, scaled = populations(tracks), populations(kl.Tracks(tracks.points.with_spacing(1000), tracks.edges))
    assert scaled.coefficients == pytest.approx(fit.coefficients * 1e6, rel=1e-3)
    assert scaled.fractions == pytest.approx(fit.fractions, rel=1e-3)


@pytest.mark.parametrize(
    "options", [{"exposure": 10}, {"exposure": -1}, {"focal_depth": 0}, {"n_populations": 9}]
)
def test_bad_options_are_named(options):
    with pytest.raises(kl.InvalidOption, match=next(iter(options))):
        populations(molecules(50), **options)


@pytest.mark.parametrize("frames", [[], [[[1, 2]]], [[[1, 2]], [[1, 3]]]])
def test_too_few_steps_are_refused(frames):
    with pytest.raises(kl.InvalidInput, match="three or more"):
        populations(kl.track(frames, kl.Assignment()))


def test_points_that_never_move_are_refused():
    with pytest.raises(kl.InvalidInput, match="No point moves"):
        populations(kl.simulation.movie(30, 10, step=0))


def test_a_single_short_track_has_a_usable_interval():
    ((low, high),) = populations(kl.simulation.movie(1, 40, ndim=2, step=0.02**0.5)).intervals
    assert low < 1 < high < 5


def test_real_molecules_in_a_nucleus_are_part_bound_and_part_free(public_data):
    tracks = kl.read_tracks(
        public_data / "molecules" / "saspt.csv.gz", track_column="trajectory", spacing=0.16
    )
    fit = kl.diffusion_populations(tracks, frame_interval=0.00748, n_populations=3)
    assert fit.coefficients[0] < 0.05 < 5 < fit.coefficients[2]
    assert 0.02 < fit.localisation_error < 0.05
