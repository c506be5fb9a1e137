import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import kinlink as kl

LINK = kl.Assignment(max_distance=2)


def movie():
    frames = np.repeat([0, 1, 2], 3)
    return pd.DataFrame({"frame": frames, "x": np.tile([0, 10, 20], 3) + frames, "y": np.float32(0.5)})


def links(tracks):
    return sorted(tracks.edges.tolist())


def test_a_shuffled_pandas_table_comes_back_with_new_columns_only():
    table = (
        movie().assign(kind=pd.Categorical(list("abc") * 3), track_id="mine").sample(frac=1, random_state=0)
    )
    table.index = pd.Index(list("aabbccdde"), name="mark")
    before = table.copy()
    result = kl.track(table, LINK).table
    pd.testing.assert_frame_equal(table, before)
    pd.testing.assert_frame_equal(result.iloc[:, :5], before.rename(columns={"track_id": "track_id_input"}))
    assert (result.groupby("track_id")["kind"].nunique() == 1).all()


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table, pd.DataFrame.convert_dtypes])
def test_each_library_gets_its_own_kind_back(convert):
    table = convert(movie())
    tracks = kl.track(table, LINK)
    assert type(tracks.table) is type(table)
    assert links(tracks) == [[row, row + 3] for row in range(6)]


def test_later_edits_to_the_input_do_not_reach_the_result():
    table = movie()
    tracks = kl.track(table, LINK)
    table.loc[0, "x"] = 99
    assert tracks.table["x"][0] == tracks.points.positions[0, 1] == 0


def test_every_entry_point_gives_the_same_links(tmp_path):
    table = movie()
    table.to_csv(tmp_path / "a.csv")
    table[["y", "x", "frame"]].to_parquet(tmp_path / "a.parquet")
    frames = [frame[["y", "x"]] for _, frame in table.groupby("frame")]
    sources = [
        *tmp_path.iterdir(),
        table[["y", "x", "frame"]],
        table.set_index("frame"),
        table.set_index("frame", drop=False),
        table.to_records(index=False),
        pl.from_pandas(table).lazy(),
        frames,
        np.array(frames),
        (frame.to_numpy() for frame in frames),
    ]
    for source in sources:
        tracks = kl.track(source, LINK)
        assert links(tracks) == links(kl.track(table, LINK))
        assert np.array_equal(tracks.points.positions, table[["y", "x"]])


def test_a_resting_point_in_seconds_is_one_track_and_keeps_its_times():
    result = kl.track(pd.DataFrame({"t": [0, 0.5, 1], "x": 1, "y": 1}), LINK).table
    assert (result["t"].tolist(), result["track_id"].tolist()) == ([0, 0.5, 1], [0, 0, 0])


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        (5, {}, "cannot be read as points"),
        (["a.csv", "b.csv"], {}, "does not exist"),
        ([np.zeros((1, 2)), np.zeros((1, 3))], {}, "2D and some are 3D"),
        ([np.zeros((1, 2))], {"x_column": "a"}, "is for tables"),
        (np.zeros((5, 3)), {}, "column_names"),
        (movie(), {"max_distance": 3}, "not an option for reading"),
        (movie(), {"x_column": "y"}, "two roles"),
        (movie().assign(x=np.inf), {}, "Row 0 .* inf for x"),
        (movie().assign(frame=np.nan), {}, "Row 0 .* nan for frame"),
        (movie()[["frame", "x", "x", "y"]], {}, "same name"),
    ],
)
def test_bad_input_is_refused_with_its_cause(source, options, cause):
    with pytest.raises(kl.KinlinkError, match=cause):
        kl.read_points(source, **options)
