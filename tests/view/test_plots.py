import numpy as np
import pytest

import kinlink as kl

Figure = pytest.importorskip("matplotlib.figure").Figure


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
    assert (ax.get_xlabel(), ax.get_ylabel(), ax.yaxis_inverted()) == ("x", "z", True)


def test_3d_axes_get_3d_tracks():
    tracks = kl.track([[[1, 2, 3]], [[2, 3, 4]]], kl.Assignment())
    ax = kl.plot_tracks(tracks, Figure().add_subplot(projection="3d"))
    assert np.array(ax.lines[0].get_data_3d())[:, :2].tolist() == [[3, 4], [2, 3], [1, 2]]
    ax.figure.draw_without_rendering()


def test_daughters_hang_on_either_side_of_their_mother(ax):
    tracks = kl.track([[[0, 0], [0, 90]]] * 3 + [[[0, -3], [0, 3], [0, 90]]] * 2, kl.Flow())
    kl.plot_lineages(tracks, ax)
    assert strokes(ax, 3) == {(0.5, 0, 0.5, 0, 0.5, 2), (0.5, 2, 0, 2, 0, 4), (0.5, 2, 1, 2, 1, 4)}
    ax.clear()
    assert strokes(kl.plot_lineages(tracks, ax, lineages=[1]), 3) == {(0, 0, 0, 0, 0, 4)}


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
