import numpy as np
import pandas as pd
import polars as pl
import pytest

import kinlink as kl

LINK = kl.Assignment(max_distance=5)


def plate(name="well", n_wells=5):
    """Wells whose points share one field of view, in shuffled rows."""
    wells = [
        kl.simulation.movie(30, 4, ndim=2, seed=seed).points.table.to_pandas().assign(**{name: f"A{seed}"})
        for seed in range(n_wells)
    ]
    return pd.concat(wells).sample(frac=1, random_state=0)


def links_of_each(table, names):
    groups = table.groupby(names).indices.values()
    return sorted(link for rows in groups for link in rows[kl.track(table.iloc[rows], LINK).edges].tolist())


@pytest.mark.parametrize("name", ["well", "Metadata_Well", "FOV", "movie_id"])
@pytest.mark.parametrize("workers", [1, 3])
def test_wells_are_tracked_apart_without_being_asked(name, workers):
    table = plate(name)
    tracks = kl.track(table, LINK, workers=workers)
    assert sorted(tracks.edges.tolist()) == links_of_each(table, name)
    assert (tracks.table.groupby("lineage_id")[name].nunique() == 1).all()
    assert f"5 movies, told apart by {name}" in tracks.points.notes


def test_a_column_that_may_be_movies_is_asked_about():
    table = plate("position")
    with pytest.raises(kl.InvalidInput, match="--group-by position"):
        kl.track(table, LINK)
    assert sorted(kl.track(table, LINK, group_by="position").edges.tolist()) == links_of_each(
        table, "position"
    )
    as_one = kl.track(table, LINK, group_by="none")
    assert np.array_equal(as_one.edges, kl.track(table.drop(columns="position"), LINK).edges)


def test_a_column_that_follows_from_the_well_or_the_time_raises_no_doubt():
    table = plate().assign(condition=lambda t: t["well"] == "A1", treatment=lambda t: t["frame"] > 1)
    assert kl.track(table, LINK).points.group_by == ("well",)


def test_sites_within_wells_are_movies():
    table = plate().assign(site=lambda t: t["x"] > t["x"].median())
    assert sorted(kl.track(table, LINK).edges.tolist()) == links_of_each(table, ["well", "site"])


@pytest.mark.parametrize("time", [{"ImageNumber": [1, 2, 3, 4, 5, 6]}, {"time": [0, 7, 60, 67, 120, 127]}])
def test_wells_that_are_visited_in_turn_each_have_their_own_step(time):
    table = pl.DataFrame(time | {"well": list("ababab"), "x": 0.0, "y": 0.0})
    assert sorted(kl.track(table, LINK).edges.tolist()) == [[0, 2], [1, 3], [2, 4], [3, 5]]


def test_a_row_without_a_well_is_refused():
    table = pl.DataFrame({"frame": [0, 0, 1, 1, 1], "well": ["a", "b", None, "a", "b"], "x": 0.0, "y": 0.0})
    with pytest.raises(kl.InvalidInput, match=r"Row 2 .* no well"):
        kl.track(table, LINK)


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_a_saved_result_still_knows_its_movies(tmp_path, name):
    kl.track(plate(), LINK).save(tmp_path / name)
    assert kl.load(tmp_path / name).points.group_by == ("well",)
    kl.track(plate(), LINK, group_by="none").save(tmp_path / name)
    assert not kl.load(tmp_path / name).points.group_by
