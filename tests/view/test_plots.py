import numpy as np
import polars as pl
import pytest
from matplotlib import colormaps
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure

import kinlink as kl


@pytest.fixture
def ax():
    figure = Figure(figsize=(3, 3))
    yield figure.add_subplot()
    figure.draw_without_rendering()


def strokes(ax, n_corners):
    """The polylines on the axes, each as a flat tuple of x and y."""
    drawn = [line.get_xydata() for line in ax.lines if line.get_linestyle() == "-"]
    return {tuple(each.ravel()) for each in np.concatenate(drawn).reshape(-1, n_corners + 1, 2)[:, :-1]}


@pytest.mark.parametrize("colour", ["lineage", "track", "frame", "confidence"])
def test_every_link_is_drawn_in_physical_units_on_the_callers_axes(ax, colour):
    truth = kl.simulation.movie(15, 8, division_rate=0.1, missed=0.1)
    tracks = kl.Tracks(truth.points.with_spacing((3, 2, 1)), truth.edges, np.linspace(0, 1, len(truth.edges)))
    assert kl.plot_tracks(tracks, ax, plane="xz", colour=colour, lw=2) is ax
    places = truth.points.positions[:, [2, 0]] * [1, 3]
    assert strokes(ax, 2) == {tuple(link.ravel()) for link in places[truth.edges]}
    assert (ax.get_xlabel(), ax.get_ylabel(), ax.yaxis_inverted()) == ("x (µm)", "z (µm)", True)


def test_3d_axes_get_3d_tracks():
    tracks = kl.track([[[1, 2, 3]], [[2, 3, 4]]], kl.Assignment())
    ax = kl.plot_tracks(tracks, Figure().add_subplot(projection="3d"))
    assert np.array(ax.lines[0].get_data_3d())[:, :2].tolist() == [[3, 4], [2, 3], [1, 2]]
    ax.figure.draw_without_rendering()


def test_daughters_hang_on_either_side_of_their_mother(ax):
    tracks = kl.track([[[0, 0], [0, 90]]] * 3 + [[[0, -3], [0, 3], [0, 90]]] * 2, kl.Flow())
    kl.plot_lineages(tracks, ax)
    mother = {(0.5, max(frame - 1, 0), 0.5, max(frame - 1, 0), 0.5, frame) for frame in range(3)}
    daughters = {stroke for x in (0, 1) for stroke in ((0.5, 2, x, 2, x, 3), (x, 3, x, 3, x, 4))}
    assert strokes(ax, 3) == mother | daughters
    assert {text.get_text(): text.xy for text in ax.texts} == {"0": (0.5, 1), "2": (0, 3.5), "3": (1, 3.5)}
    ax.clear()
    kl.plot_lineages(tracks, ax, lineages=[1], labels=False, frame_interval=5, time_unit="min")
    assert {stroke[-2:] for stroke in strokes(ax, 3)} == {(0, time) for time in range(0, 25, 5)}
    assert (len(ax.texts), ax.get_ylabel()) == (0, "time (min)")


@pytest.fixture
def family():
    cells = {
        "frame": [0, 1, 2, 2, 0, 1],
        "y": 0.0,
        "x": [0, 0, -1, 1, 50, 50],
        "area": [10, 20, 12, None, 5, 6],
        "fate": ["$x^$", "$x^$", "skin", "gut", "gut", "gut"],
    }
    return kl.track(pl.DataFrame(cells), kl.Flow())


def colour_at(ax, place):
    (line,) = (line for line in ax.lines if place in line.get_xydata()[2::4].tolist())
    return to_rgba(line.get_color())


def test_a_tree_is_coloured_along_its_branches_and_grey_where_the_cell_is_empty(ax, family):
    kl.plot_lineages(family, ax, colour="area", labels="fate")
    scale = colormaps["viridis"]
    assert [colour_at(ax, place) for place in ([0.5, 0], [0.5, 1])] == [scale(0.0), scale(1.0)]
    assert colour_at(ax, [1, 2]) == to_rgba("0.75")
    assert [text.get_text() for text in ax.texts][1:] == ["skin", "gut"]


def test_a_column_of_text_gets_a_legend_that_stays_text(ax, family):
    legend = kl.plot_lineages(family, ax, colour="fate").get_legend()
    keys = dict(zip((text.get_text() for text in legend.texts), legend.legend_handles, strict=True))
    assert colour_at(ax, [0, 2]) == to_rgba(keys["skin"].get_color()) != colour_at(ax, [1, 2])


def test_a_column_is_drawn_over_time_along_each_link(ax, family):
    kl.plot_over_time(family, "x", ax, lineages=[0], frame_interval=2)
    assert strokes(ax, 2) == {(0, 0, 2, 0), (2, 0, 4, -1), (2, 0, 4, 1)}
    assert ax.lines[-1].get_xydata().tolist() == [[2, 0]]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("time (s)", "x")
    with pytest.raises(kl.InvalidOption, match="holds text"):
        kl.plot_over_time(family, "fate", ax)


def test_the_jump_plot_is_a_density_that_the_populations_add_up_to(ax):
    fit = kl.diffusion_populations(kl.simulation.molecules(500, coefficients=[0.1, 3]), frame_interval=0.01)
    total, slow, fast = (line.get_ydata() for line in kl.plot_jumps(fit, ax, lag=2).lines)
    density, edges, _ = ax.patches[0].get_data()
    np.testing.assert_allclose(slow + fast, total)
    assert [density @ np.diff(edges), total @ np.diff(edges)] == pytest.approx([1, 1], abs=0.01)
    with pytest.raises(kl.InvalidOption, match="from 1 to 3"):
        kl.plot_jumps(fit, ax, lag=9)


def test_the_msd_plot_shows_the_table_and_the_fit(ax):
    tracks = kl.simulation.movie(300, 30, ndim=2, step=1)
    dots, _, line = kl.plot_msd(tracks, ax, per_track=True, frame_interval=0.5, label="control").lines
    np.testing.assert_allclose(dots.get_xydata(), kl.msd(tracks, frame_interval=0.5)["time", "msd"])
    np.testing.assert_allclose(line.get_ydata(), 4 * line.get_xdata(), rtol=0.05)
    assert ax.get_legend().get_texts()[0].get_text() == "control"


def test_displacements_are_arrows_from_the_beads(ax):
    frames = (kl.Points.from_frames([[place]]) for place in ([1, 2], [1, 5]))
    (arrows,) = kl.plot_displacement(kl.Matches(*frames, [[0, 0]], [1.0], [0, 0]), ax).collections
    assert np.ravel([arrows.X, arrows.Y, arrows.U, arrows.V]).tolist() == [2, 1, 3, 0]


@pytest.mark.parametrize("plot", [kl.plot_tracks, kl.plot_lineages, kl.plot_msd])
@pytest.mark.parametrize("frames", [[], [[[0, 0]]], [[[0, 0]]] * 2])
def test_next_to_nothing_still_gives_labelled_axes(ax, plot, frames):
    assert plot(kl.track(frames, kl.Assignment()), ax).get_xlabel()


@pytest.mark.parametrize(
    ("plot", "options"),
    [
        (kl.plot_tracks, {"plane": "xz"}),
        (kl.plot_tracks, {"colour": "confidence"}),
        (kl.plot_lineages, {"lineages": [99]}),
    ],
)
def test_bad_options_are_named(ax, plot, options):
    with pytest.raises(kl.InvalidOption, match=next(iter(options)).rstrip("s")):
        plot(kl.simulation.movie(3, 3, ndim=2), ax, **options)
