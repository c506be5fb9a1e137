import numpy as np
import polars as pl
import pytest

import kinlink as kl
from kinlink.simulation import gels

pytestmark = pytest.mark.filterwarnings("error::kinlink.KinlinkWarning")
GEL = gels.dipole(800)
PULL = GEL.field(GEL.before)
STAGE = np.array([0.3, -0.2, 0.1])


def relaxing(n_frames, lost=0.0, stage=STAGE):
    """A cell that lets go, so that the gel is at rest in the last frame. Frames are 5 minutes apart."""
    random, frames = np.random.default_rng(0), []
    for frame, force in enumerate(np.linspace(1, 0, n_frames)):
        beads = random.permutation(len(PULL))[: round(len(PULL) * (1 - lost))]
        places = (GEL.before + force * PULL + frame * stage)[beads] + random.normal(0, 5e-4, (len(beads), 3))
        columns = {"frame": 5 * frame, "bead": beads, "force": force} | dict(
            zip("zyx", places.T, strict=True)
        )
        frames.append(pl.DataFrame(columns))
    return pl.concat(frames)


def vectors(table, prefix):
    return table.select(prefix + axis for axis in "zyx").to_numpy()


@pytest.mark.parametrize("method", [kl.Field(), kl.Fvrm(correct_drift=True), kl.Fvrm(drift_guess=STAGE)])
def test_step_and_cumulative_displacement_are_free_of_drift(method):
    table = kl.track(relaxing(5), method).table.drop_nulls(["dx", "cumulative_dx"])
    assert len(table) > 0.98 * 4 * len(PULL)
    pull = PULL[table["bead"]]
    np.testing.assert_allclose(vectors(table, "d"), -pull / 4, atol=0.01)
    np.testing.assert_allclose(
        vectors(table, "cumulative_d"), pull * (table["force"].to_numpy() - 1)[:, None], atol=0.01
    )
    np.testing.assert_allclose(vectors(table, "drift_"), np.outer(table["frame"] / 5, STAGE), atol=0.01)


@pytest.mark.parametrize(("reference", "force"), [(-1, 0), (20, 0), (10, 0.5)])
def test_the_user_picks_the_reference_frame(reference, force):
    points = relaxing(5)
    series = kl.track(points, kl.Field(reference_frame=reference))
    expected = PULL[points["bead"]] * (points["force"].to_numpy() - force)[:, None]
    np.testing.assert_allclose(series.cumulative_displacements, expected, atol=0.01)
    assert series.relative_to(0).relative_to(reference).table.equals(series.table)
    matches = series.matches(0)
    np.testing.assert_allclose(
        matches.displacements,
        (1 - force) * PULL[matches.before.table["bead"]][matches.pairs[:, 0]],
        atol=0.01,
    )


def test_beads_that_were_missed_on_the_way_keep_their_cumulative_displacement():
    points = relaxing(12, lost=0.1)
    series = kl.track(points, kl.Field(reference_frame=-1))
    beads, rows = points["bead"].to_numpy(), series.reference_rows
    assert np.mean(beads[rows] == beads, where=rows >= 0) > 0.999
    assert np.mean(rows >= 0, where=np.isin(beads, beads[points["frame"] == 55])) > 0.99


@pytest.mark.parametrize("method", [kl.Field(), kl.Fvrm()])
def test_an_unrelated_frame_is_flagged_and_stepped_over(method):
    frames = [GEL.before + force * PULL for force in np.linspace(0, 1, 20)]
    frames[12] = gels.still(800, seed=3).before
    with pytest.warns(kl.KinlinkWarning, match="left without links: 12"):
        series = kl.track(frames, method)
    assert series.unrelated_frames.tolist() == [12]
    assert 12 not in series.points.frames[series.edges]
    assert "11: 100%, 12: 0%, 13: 100%" in "".join(series.summary())
    assert np.mean(series.reference_rows[-800:] == np.arange(800)) > 0.99


def test_a_nearly_empty_frame_does_not_cost_the_series():
    with pytest.warns(kl.KinlinkWarning, match="left without links: 1"):
        assert len(kl.track([GEL.before, GEL.before[:2], GEL.after], kl.Field()).edges) == 800
    with pytest.raises(kl.InvalidInput, match="distinct beads"):
        kl.track([GEL.before[:2]] * 3, kl.Field())


@pytest.mark.parametrize("frames", [[], [GEL.before]])
def test_one_frame_or_none_has_no_links(frames):
    series = kl.track(frames, kl.Field())
    assert len(series.table) == len(series.points)
    assert series.summary()[0].startswith("0 links")


def test_a_marker_is_given_for_every_frame():
    series = kl.track(relaxing(3), kl.Fvrm(marker=np.outer(range(3), STAGE)))
    np.testing.assert_allclose(series.drifts, np.outer(range(3), STAGE), atol=0.01)
    with pytest.raises(kl.InvalidOption, match="Give 9"):
        kl.track(relaxing(3), kl.Fvrm(marker=np.zeros((2, 3))))


def test_a_reference_that_is_not_there_is_refused():
    with pytest.raises(kl.InvalidOption, match="one from 0 to 10"):
        kl.track(relaxing(3), kl.Field(reference_frame=99))


@pytest.mark.parametrize("name", ["series.csv", "series.parquet"])
def test_a_saved_series_keeps_its_links_and_displacements(tmp_path, name):
    series = kl.track(relaxing(3), kl.Field(reference_frame=-1))
    series.save(tmp_path / name)
    loaded = kl.load(tmp_path / name)
    assert sorted(loaded.edges.tolist()) == sorted(series.edges.tolist())
    np.testing.assert_allclose(vectors(loaded.table, "cumulative_d"), series.cumulative_displacements)


def test_the_series_of_one_table_each_keep_their_own_drift_and_reference():
    wells = [
        relaxing(3).with_columns(well=pl.lit("A1")),
        relaxing(4, 0.1, -STAGE).with_columns(well=pl.lit("A2")),
    ]
    points = pl.concat(wells).sample(fraction=1, shuffle=True, seed=0)
    table = kl.track(points, kl.Field(reference_frame=-1)).table.drop_nulls("reference_spot")
    assert len(table) > 0.93 * len(points)
    assert points[table["reference_spot"]]["well", "bead"].equals(table["well", "bead"])
    expected = PULL[table["bead"]] * table["force"].to_numpy()[:, None]
    np.testing.assert_allclose(vectors(table, "cumulative_d"), expected, atol=0.01)


def test_no_link_of_a_series_crosses_channels():
    points = relaxing(3).with_columns(channel=pl.col("bead") % 2)
    edges = kl.track(points, kl.Field(channel_column="channel")).edges
    assert len(edges) == 1600
    assert not np.diff(points["bead"].to_numpy()[edges]).any()
