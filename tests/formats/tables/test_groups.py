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


def walkers(seed, n=60, n_frames=10, step=1.5):
    random = np.random.default_rng(seed)
    places = random.uniform(0, 200, (n, 2)) + random.normal(0, step, (n_frames, n, 2)).cumsum(0)
    return pd.DataFrame(places.reshape(-1, 2), columns=["y", "x"]).assign(frame=np.repeat(range(n_frames), n))


def is_split_or_asked_about(table, name):
    try:
        return name in (kl.track(table, LINK).points.group_by or ())
    except kl.InvalidInput as error:
        return name in str(error)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("order", ["by movie", "by frame", "shuffled"])
@pytest.mark.parametrize(("n", "values"), [(8, ["a.tif", "b.tif"]), (60, [1, 2, 3]), (300, [0.5, 2.5])])
def test_movies_are_noticed_under_any_name(seed, order, n, values):
    table = pd.concat(walkers(10 * seed + k, n).assign(tag=value) for k, value in enumerate(values))
    orders = {
        "by frame": table.sort_values("frame", kind="stable"),
        "shuffled": table.sample(frac=1, random_state=0),
    }
    assert is_split_or_asked_about(orders.get(order, table), "tag")


@pytest.mark.parametrize("n", [60, 1], ids=["too fast to tell", "too few to tell"])
def test_movies_that_the_points_cannot_confirm_are_asked_about(n):
    table = pd.concat(walkers(k, n).assign(tag=f"{k}.nd2") for k in range(2))
    table[["y", "x"]] = np.random.default_rng(0).uniform(0, 200, (len(table), 2))
    with pytest.raises(kl.InvalidInput, match="--group-by tag"):
        kl.track(table, LINK)


def test_wells_may_be_named_by_row_and_column():
    table = pd.concat(walkers(2 * r + c).assign(Row=r, Column=c) for r in range(2) for c in range(2))
    assert sorted(kl.track(table, LINK).edges.tolist()) == links_of_each(table, ["Row", "Column"])


@pytest.mark.parametrize(
    "time", [lambda t, k: t + 10 * k, lambda t, k: 2 * t + k], ids=["in a row", "in turn"]
)
def test_movies_whose_image_numbers_run_on_are_split(time):
    table = pd.concat(
        walkers(k).assign(frame=lambda t, k=k: time(t["frame"], k) + 1, Group=k) for k in range(2)
    )
    assert kl.read_points(table.rename(columns={"frame": "ImageNumber"})).group_by == ("Group",)


def test_movies_that_only_their_file_names_show_are_asked_about():
    table = pd.concat(
        walkers(k).assign(FileName=lambda t, k=k: f"s{k}_t" + t["frame"].astype(str)) for k in range(2)
    )
    with pytest.raises(kl.InvalidInput, match=r"several images.*FileName"):
        kl.track(table, LINK)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "tag",
    [
        lambda table, random: random.integers(0, 3, len(table)),
        lambda table, random: (random.random((10, 200)) < 0.1).cumsum(0).ravel() % 2,
        lambda table, _: table["x"] // 100,
        lambda table, _: np.where(table["frame"] < 5, "before", "after"),
        lambda table, _: table["frame"].map("t{}.tif".format),
        lambda table, _: np.arange(len(table)) % 200,
        lambda table, _: 1 * ((np.arange(len(table)) % 200 == 7) & (table["frame"] > 3)),
    ],
    ids=["noise", "state", "region", "drug", "file of each frame", "old track", "a rare mark"],
)
def test_a_column_that_describes_one_movie_leaves_it_whole(seed, tag):
    table = walkers(seed, 200, step=0.7)
    assert kl.read_points(table.assign(tag=tag(table, np.random.default_rng(seed)))).group_by == ()


def test_padding_makes_no_new_well():
    table = pd.concat(walkers(k).assign(well=f"A{k + 1}") for k in range(2))
    spelled = table.assign(
        well=np.where(table["frame"] % 2, table["well"].str.replace("A", " a0"), table["well"])
    )
    assert np.array_equal(kl.track(spelled, LINK).edges, kl.track(table, LINK).edges)


def test_a_totals_row_is_no_movie(tmp_path):
    table = pd.concat(walkers(k).assign(well=f"A{k}") for k in range(2))
    totalled = pd.concat([table, pd.DataFrame([{**table[["y", "x", "frame"]].sum(), "well": "Total"}])])
    totalled.to_csv(tmp_path / "a.csv", index=False)
    assert np.array_equal(kl.track(tmp_path / "a.csv", LINK).edges, kl.track(table, LINK).edges)
    with pytest.raises(kl.InvalidInput, match="marked 'Total'"):
        kl.track(totalled, LINK)


def test_files_that_were_joined_with_their_headers_are_movies(tmp_path):
    (tmp_path / "a.csv").write_text("".join(walkers(k).to_csv(index=False) for k in range(2)))
    assert kl.read_points(tmp_path / "a.csv").group_by == ("block",)


@pytest.mark.parametrize("kind", ["category", "string", "object", "Int64", "datetime64[s]"])
def test_a_column_of_any_type_and_name_can_tell_movies_apart(kind):
    table = pd.concat(walkers(k).assign(tag=k) for k in range(2)).astype({"tag": kind})
    for source in (table, pl.from_pandas(table), pl.from_pandas(table).to_arrow()):
        assert kl.read_points(source).group_by == ("tag",)
    others = table.assign(
        outline=[[1, 2]] * len(table), lost=pd.array([None, 1] * 600, "Int64"), mixed=["a", 1] * 600
    )
    assert len(kl.track(others.rename(columns={"tag": 7, "mixed": 0}), LINK).edges) > 1000
