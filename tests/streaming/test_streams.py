"""A streamed result is compared with that of the same method in memory, in blocks of a few frames."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import tifffile
from polars.testing import assert_frame_equal
from scenes import by_frame, links

import kinlink as kl
from kinlink.cli import main, streams
from kinlink.simulation.images import masks
from kinlink.streaming import sources
from kinlink.streaming.blocks import in_runs
from kinlink.streaming.run import track_on

EXACT = [
    kl.Assignment(max_distance=5),
    kl.Flow(max_distance=6),
    kl.Lap(max_distance=4, gap_distance=6, max_frame_gap=3, split_distance=6, merge_distance=6),
    kl.Lap(max_distance=4, gap_distance=6, max_time_gap=4, penalties={"area": 1}),
    kl.Lap(max_distance=4, gap_distance=None),
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def crowd(seed=0):
    """Points that divide, die and are missed, on a grid that makes ties, with an empty frame."""
    rates = {"division_rate": 0.03, "death_rate": 0.03, "missed": 0.1}
    table = kl.simulation.movie(30, 40, ndim=2, separation=7, step=1.2, seed=seed, **rates).points.table
    areas = np.random.default_rng(seed).uniform(1, 2, len(table))
    table = table.with_columns(pl.col("y", "x").round(), area=areas, name=pl.lit("=cell"))
    return table.filter(pl.col("frame") != 17).unique(["frame", "y", "x"], maintain_order=True)


def stop_at(step):
    def progress(stage, done, total):
        if done == step:
            raise KeyboardInterrupt

    return progress


def in_memory(source, method, name="whole.parquet", **options):
    kl.track(source, method, **options).save(name)
    return pl.read_parquet(name)


@pytest.mark.parametrize("method", EXACT)
@pytest.mark.parametrize(("seed", "block_size"), [(0, 1), (1, 150), (2, 10**6)])
def test_a_parquet_file_gives_the_table_that_memory_gives(method, seed, block_size):
    (crowd(seed) if seed != 1 else crowd(seed).sample(fraction=1, shuffle=True, seed=0)).write_parquet(
        "in.parquet"
    )
    result = kl.track_to_file("in.parquet", "out.parquet", method, block_size=block_size, spacing=(1, 1.5))
    whole = in_memory("in.parquet", method, spacing=(1, 1.5))
    assert_frame_equal(pl.read_parquet("out.parquet").sort("spot_id"), whole)
    assert (result.n_points, result.n_tracks, result.n_lineages) == (
        len(whole),
        whole["track_id"].n_unique(),
        whole["lineage_id"].n_unique(),
    )
    assert kl.load("out.parquet").settings == kl.load("whole.parquet").settings
    assert sorted(path.name for path in Path().iterdir()) == ["in.parquet", "out.parquet", "whole.parquet"]


@pytest.mark.parametrize("name", ["out.csv", "out.tsv.gz", "out.parquet"])
def test_a_generator_of_arrays_is_written_in_any_table_format(name):
    frames = by_frame(kl.read_points(crowd()))
    kl.track_to_file(iter(frames), name, EXACT[1], block_size=100)
    assert links(kl.load(name)) == links(kl.track(frames, EXACT[1]))


def test_a_generator_of_data_frames_keeps_their_columns():
    frames = [frame.drop("frame").to_pandas() for frame in crowd().partition_by("frame")]
    kl.track_to_file(iter(frames), "out.parquet", EXACT[3], block_size=100)
    assert_frame_equal(pl.read_parquet("out.parquet"), in_memory(frames, EXACT[3]))


def test_a_generator_may_fill_one_buffer_again_and_again():
    def frames():
        buffer = np.zeros((1, 2))
        for _ in range(5):
            buffer += 1
            yield buffer

    kl.track_to_file(frames(), "out.csv", kl.Flow())
    for tracks in (kl.load("out.csv"), kl.track(frames(), kl.Flow())):
        assert tracks.points.positions[:, 1].tolist() == [1, 2, 3, 4, 5]


def test_a_generators_columns_may_widen_or_come_late():
    frames = [pl.DataFrame({"y": 0, "x": t if t < 4 else t + 0.5, "area": 1}) for t in range(8)]
    frames[6] = frames[6].with_columns(area=0.5, note=pl.lit("dim"))
    kl.track_to_file(iter(frames), "out.parquet", kl.Flow(), block_size=1)
    assert_frame_equal(pl.read_parquet("out.parquet"), in_memory(frames, kl.Flow()), check_column_order=False)


@pytest.mark.parametrize(
    ("late", "cause"),
    [({"well": "B"}, "several movies"), ({"x": np.nan}, "Point 0 of frame 6"), ({"z": 1.0}, "axes")],
)
def test_a_generator_is_checked_to_its_end(late, cause):
    frames = (pl.DataFrame({"y": 0.0, "x": 0.0, "well": "A"} | (late if t == 6 else {})) for t in range(8))
    with pytest.raises(kl.KinlinkError, match=cause):
        kl.track_to_file(frames, "out.parquet", kl.Flow(), block_size=1)


def test_work_on_images_resumes_only_for_the_same_series():
    with tifffile.TiffWriter("two.ome.tif") as file:
        for y in (8, 40):
            file.write(np.stack([masks((50, 50), np.array([[y, 9.0]]))] * 9), metadata={"axes": "TYX"})
    for series, y in ((0, 8), (1, 40)):
        with pytest.raises(KeyboardInterrupt):
            kl.track_to_file("two.ome.tif", "o.csv", kl.Flow(), labels=True, series=0, progress=stop_at(6))
        result = kl.track_to_file("two.ome.tif", "o.csv", kl.Flow(), labels=True, series=series)
        assert (result.n_resumed, pl.read_csv("o.csv")["y"].to_list()) == (6 * (series == 0), [y] * 9)


def test_frames_that_alternate_with_empty_ones_keep_their_numbers():
    kl.track_to_file(iter([[[0, 0]], []] * 4), "out.csv", kl.Lap(), block_size=1)
    assert kl.load("out.csv").points.frames.tolist() == [0, 2, 4, 6]


def test_times_in_seconds_under_any_name():
    crowd().with_columns(pl.col("frame") * 0.25).rename({"frame": "when", "x": "u"}).write_parquet(
        "in.parquet"
    )
    options = {"time_column": "when", "x_column": "u"}
    method = kl.Lap(max_distance=4, gap_distance=6, max_time_gap=0.75)
    kl.track_to_file("in.parquet", "out.parquet", method, block_size=50, **options)
    assert links(kl.load("out.parquet")) == links(kl.track("in.parquet", method, **options))


def test_label_images_are_measured_and_linked_a_frame_at_a_time():
    starts = np.indices((3, 3)).reshape(2, -1).T * 18.0 + 8
    movie = np.stack([masks((70, 70), starts + t, radius=4) for t in range(9)])
    tifffile.imwrite(
        "masks.tif", movie.astype(np.uint16), imagej=True, metadata={"axes": "TYX", "finterval": 2}
    )
    kl.track_to_file("masks.tif", "out.parquet", kl.Flow(), block_size=20, labels=True)
    assert_frame_equal(pl.read_parquet("out.parquet"), in_memory("masks.tif", kl.Flow(), labels=True))


def test_points_that_an_executor_links_in_blocks_keep_every_column():
    points = kl.read_points(crowd().sample(fraction=1, shuffle=True, seed=0))
    with ThreadPoolExecutor(1) as executor:
        blocks, whole = track_on(executor, kl.Auto(), points, block_size=500).table, kl.track(points).table
    assert blocks.schema == whole.schema
    ends = ~blocks["spot_id"].is_in(blocks["parent_spot"].implode()).fill_null(False)
    assert (blocks["end_reason"].is_not_null() == ends).mean() > 0.99


def test_a_long_movie_of_few_objects_resumes_and_is_tracked_in_memory(monkeypatch, capsys):
    tifffile.imwrite("a.tif", np.stack([masks((50, 50), np.array([[9.0, 9 + t]])) for t in range(9)]))
    with pytest.raises(KeyboardInterrupt):
        kl.track_to_file("a.tif", "o.csv", labels=True, progress=stop_at(6))
    monkeypatch.setattr(streams, "MANY_VOXELS", 1)
    done = []
    monkeypatch.setattr(sources, "_detect", lambda task: done.append(1) or {"found": pl.DataFrame(task())})
    assert main(["track", "a.tif", "--labels", "-o", "o.csv"]) == 0
    assert len(done) == 3 and "Streaming" not in capsys.readouterr().out
    assert len(kl.load("o.csv").edges) == 8


def test_auto_in_windows_is_about_as_right_as_in_memory():
    truth = kl.simulation.movie(150, 80, ndim=2, step=1.2, division_rate=0.01, death_rate=0.01, missed=0.03)
    kl.track_to_file(iter(by_frame(truth.points)), "out.parquet", block_size=1)
    streamed, whole = kl.load("out.parquet"), kl.track(truth.points)
    assert kl.score(streamed, truth).wrong_links <= 1.05 * kl.score(whole, truth).wrong_links
    assert len(streamed.merges) == 0
    assert pl.read_parquet("out.parquet").columns == whole.table.columns


@pytest.mark.parametrize("frames", [[], [[]], [[], [[0, 0]], []]])
def test_a_movie_without_links_is_written(frames):
    kl.track_to_file(iter(frames), "out.parquet", kl.Flow())
    assert len(kl.load("out.parquet").points) == sum(map(len, frames))


def test_a_run_that_is_cut_short_resumes_unless_the_input_changed():
    def cut_short(stage, done, total):
        if stage == "Linking" and done > 20:
            raise KeyboardInterrupt

    for seed in (0, 1):
        crowd().write_parquet("in.parquet")
        Path("out.parquet").write_text("the old result")
        with pytest.raises(KeyboardInterrupt):
            kl.track_to_file("in.parquet", "out.parquet", EXACT[2], block_size=1, progress=cut_short)
        assert Path("out.parquet").read_text() == "the old result"
        if seed:
            crowd(seed).write_parquet("in.parquet")
        result = kl.track_to_file("in.parquet", "out.parquet", EXACT[2], block_size=1)
        assert (result.n_resumed > 0) == (seed == 0)
        assert_frame_equal(pl.read_parquet("out.parquet"), in_memory("in.parquet", EXACT[2]))


@pytest.mark.parametrize(
    ("change", "output", "method", "cause"),
    [
        ({}, "out.xml", kl.Flow(), "block at a time"),
        ({}, "in.parquet", kl.Flow(), "never overwritten"),
        ({}, "out.csv", kl.Flow(c_det=-15), "whole movie"),
        ({}, "out.csv", kl.Field(), "whole movie"),
        ({"well": pl.col("x") > 9}, "out.csv", kl.Flow(), "several movies"),
        ({"x": pl.when(pl.row_index() != 700).then("x")}, "out.csv", kl.Flow(), "Row 700 "),
        ({"frame": pl.when(pl.row_index() != 700).then("frame")}, "out.csv", kl.Flow(), "no frame"),
    ],
)
def test_what_cannot_be_streamed_is_refused_and_leaves_nothing(change, output, method, cause):
    crowd().with_columns(**change).write_parquet("in.parquet")
    with pytest.raises(kl.KinlinkError, match=cause):
        kl.track_to_file("in.parquet", output, method, block_size=100)
    assert [path.name for path in Path().iterdir()] == ["in.parquet"]


def test_a_full_disk_is_one_line_and_keeps_the_work(monkeypatch):
    def fail(*arguments, **options):
        raise pl.exceptions.ComputeError("No space left on device")

    monkeypatch.setattr(pl.DataFrame, "write_parquet", fail)
    with pytest.raises(kl.OutputRefused, match="No space"):
        kl.track_to_file(iter([[[0, 0]]]), "out.csv", kl.Flow())
    assert Path("out.csv.unfinished").is_dir()


def test_a_folder_in_the_way_is_left_alone():
    Path("out.csv.unfinished").mkdir()
    with pytest.raises(kl.OutputRefused, match="did not write"):
        kl.track_to_file(iter([[[0, 0]]]), "out.csv", kl.Flow())
    assert Path("out.csv.unfinished").is_dir()


def test_the_command_streams_a_large_file_if_it_can(monkeypatch, capsys):
    monkeypatch.setattr(streams, "MANY_ROWS", 100)
    crowd().write_parquet("in.parquet")
    for words, told in (
        ("-o a.csv", "Streaming"),
        ("-o b.csv --no-stream", "Read"),
        ("-o c.csv --c-det -15", "in memory"),
    ):
        assert main(f"track in.parquet --method flow {words}".split()) == 0
        assert told in capsys.readouterr().out
    assert Path("a.csv").read_text() == Path("b.csv").read_text()
    assert main(["track", "in.parquet", "--stream", "-o", "d.xml"]) == 2


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table.with_columns(Metadata_Frame=0).rename({"frame": "Metadata_Time"}),
        lambda table: table.with_columns(z=3.5),
        lambda table: table.with_columns(z=(pl.col("frame") > 30) * 1.0),
        lambda table: table.with_columns(frame=pl.col("frame") * 10 + 100, time=pl.col("frame") * 0.5),
        lambda table: pl.concat([each.with_columns(batch=n) for n, each in enumerate((table, crowd(1)))]),
    ],
)
def test_streaming_that_was_not_asked_for_gives_what_memory_gives(monkeypatch, change):
    monkeypatch.setattr(streams, "MANY_ROWS", 100)
    change(crowd()).write_parquet("in.parquet")
    statuses = [
        main(f"track in.parquet --method flow -o {words}".split()) for words in ("a.csv", "b.csv --no-stream")
    ]
    assert statuses[0] == statuses[1]
    assert statuses[0] or Path("a.csv").read_text() == Path("b.csv").read_text()


def test_a_stream_with_next_to_no_links_says_so():
    with pytest.warns(kl.KinlinkWarning, match="No links were made between 9 points"):
        kl.track_to_file(iter([[[0, 99 * t]] for t in range(9)]), "out.csv", kl.Assignment(max_distance=1))


GROWTH = """
import resource, numpy as np, kinlink as kl
start = np.random.default_rng(0).uniform(0, 300, (1000, 2))
for n_frames in (300, 2000):
    frames = (start + 0.1 * t for t in range(n_frames))
    result = kl.track_to_file(frames, "out.parquet", kl.Flow(max_distance=1), block_size=20_000)
    print(result.n_links, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory in Linux's unit")
def test_memory_does_not_grow_with_the_movie():
    """Holding the longer movie's table would take 100 MB more."""
    printed = subprocess.run([sys.executable, "-c", GROWTH], check=True, capture_output=True).stdout
    _, short, n_links, long = map(int, printed.split())
    assert n_links == 1_999_000
    assert long - short < 40_000


@pytest.mark.parametrize(("n_points", "n_frames"), [(100, 24), (80_000, 19), (100_000, 16), (1_000_000, 16)])
def test_blocks_of_very_full_frames_are_no_longer_than_their_margins(n_points, n_frames):
    assert len(next(in_runs(range(100), lambda _: n_points, 1, 16))) == n_frames
