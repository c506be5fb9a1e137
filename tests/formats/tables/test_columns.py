import numpy as np
import pandas as pd
import polars as pl
import pytest

import kinlink as kl


def table(*names):
    """Column k holds k, k + 1 and k + 2, so that the first row tells which columns were taken."""
    return pl.DataFrame({name: np.arange(3) + number for number, name in enumerate(names)})


@pytest.mark.parametrize(
    ("name", "rows", "time", "n_axes", "unit", "sum_of_x"),
    [
        ("cellprofiler_Nuclei.csv", 82, "ImageNumber", 2, None, 7983.679),
        ("imagej_manual_latin1.csv", 1455, "Slice n°", 2, None, 1662660),
        ("imaris_Position.csv", 422, "Time", 3, "um", 161839.235),
        ("regionprops.csv", 103, "frame", 2, None, 11758.496),
        ("semicolon_decimal_comma.txt", 21, "t", 2, "m", 18.908),
        ("thunderstorm_plain.csv", 3, "frame", 2, "nm", 2346.611),
        ("trackpy_features.xlsx", 2000, "frame", 2, None, 482028.007),
    ],
)
def test_real_exports_are_read_without_options(public_data, name, rows, time, n_axes, unit, sum_of_x):
    points = kl.read_points(public_data / "tables" / name)
    assert (points.positions.shape, points.time_column, points.unit) == ((rows, n_axes), time, unit)
    assert points.positions[:, -1].sum() == pytest.approx(sum_of_x, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "skipped"), [("trackmate_v6.csv", []), ("trackmate_v7_spots.csv", [1, 2, 3])]
)
def test_trackmate_tables_equal_what_pandas_reads(public_data, name, skipped):
    expected = pd.read_csv(public_data / "tables" / name, skiprows=skipped)
    points = kl.read_points(public_data / "tables" / name)
    assert np.allclose(points.positions, expected[["POSITION_Y", "POSITION_X"]], rtol=1e-14)
    assert np.array_equal(points.frames, expected["FRAME"])


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("trackmate_v7_edges.csv", {}, "table of edges"),
        ("imagej_semicolon.csv", {}, "no frame or time column"),
        ("imagej_semicolon.csv", {"single_frame": True}, "Row 2 .* nan for Y"),
    ],
)
def test_real_exports_that_hold_no_movie_are_refused(public_data, name, options, cause):
    with pytest.raises(kl.InvalidInput, match=cause):
        kl.read_points(public_data / "tables" / name, **options)


@pytest.mark.parametrize(
    ("names", "time", "positions"),
    [
        (["time", "XM", "YM", "X", "Y", "Frame"], "Frame", ("Y", "X")),
        (["t", "centroid-0", "centroid-1"], "t", ("centroid-0", "centroid-1")),
        (["t", "centroid-2", "centroid-1", "centroid-0"], "t", ("centroid-0", "centroid-1", "centroid-2")),
        (["Slice", "BX", "BY", "XM", "YM"], "Slice", ("YM", "XM")),
        (["Time (s)", "x_um", "y_um", "z_um"], "Time (s)", ("z_um", "y_um", "x_um")),
        (["ImageNumber", "Metadata_Timepoint", "x", "y"], "Metadata_Timepoint", ("y", "x")),
    ],
)
def test_columns_are_found_by_rank(names, time, positions):
    points = kl.read_points(table(*names))
    assert (points.time_column, points.position_columns) == (time, positions)
    assert points.positions[0].tolist() == [names.index(name) for name in positions]


@pytest.mark.parametrize(
    ("names", "flag", "options"),
    [
        (["frame", "x", "X", "y"], "--x-column", {"x_column": "X"}),
        (["frame", "x [nm]", "x [px]", "y [nm]"], "--x-column", {"x_column": "x [nm]"}),
        (["frame", "Frame", "x", "y"], "--time-column", {"time_column": "Frame"}),
        (["when", "x", "y"], "--time-column", {"time_column": "when"}),
        (["frame", "col", "row"], "--x-column", {"x_column": "col", "y_column": "row"}),
        (["frame", "x [px]", "y [px]", "z [nm]"], "--spacing", {"spacing": (1, 100, 100)}),
        (["Frame", "Slice", "X", "Y"], "--z-column", {"z_column": "Slice"}),
    ],
)
def test_a_doubt_names_the_option_that_settles_it(names, flag, options):
    with pytest.raises(kl.InvalidInput, match=flag):
        kl.track(table(*names), kl.Assignment())
    assert len(kl.track(table(*names), kl.Assignment(max_distance=500), **options).edges) == 2


def test_the_spacing_says_whether_a_constant_z_is_an_axis():
    flat = table("FRAME", "POSITION_X", "POSITION_Y").with_columns(POSITION_Z=0.0)
    assert kl.read_points(flat).axes == ("y", "x")
    assert kl.read_points(flat, spacing=(2, 1, 1)).axes == ("z", "y", "x")
    assert kl.read_points(flat.rename({"POSITION_Z": "z"}), spacing=(1, 1)).axes == ("y", "x")


def test_the_spacing_that_kinlink_wrote_is_used_unless_another_is_given():
    saved = table("frame", "x", "y").with_columns(spacing_y=2.0, spacing_x=0.5)
    assert kl.read_points(saved).spacing == (2, 0.5)
    assert kl.read_points(saved, spacing=1).spacing == (1, 1)


def test_time_may_be_only_in_the_labels_of_imagej():
    labelled = table("X", "Y").with_columns(Label=pl.Series(["a:slice:4", "a:slice:5", "a:slice:7"]))
    assert kl.read_points(labelled).frames.tolist() == [4, 5, 7]


@pytest.mark.parametrize(
    "times",
    [
        pd.to_datetime(["2024-03-01 23:55", "2024-03-02 00:00", "2024-03-02 00:10"], utc=True),
        pd.to_timedelta([0, 5, 15], unit="min"),
        ["2024-03-01T23:55", "2024-03-02T00:00", "2024-03-02T00:10"],
        ["0:00:00", "0:05:00", "0:15:00"],
    ],
)
def test_dates_and_durations_are_seconds(times):
    points = kl.read_points(pd.DataFrame({"time": times, "x": 0.0, "y": 0.0}))
    assert (points.frames.tolist(), points.frame_step) == ([0, 1, 3], 300)


@pytest.mark.parametrize("better", ["Metadata_Frame", "frame", "Metadata_Time"])
@pytest.mark.parametrize("time", ["Metadata_T", "ImageNumber", "time (s)"])
def test_a_time_column_that_never_varies_gives_way(better, time):
    assert kl.read_points(table(time, "x", "y").with_columns(**{better: 0})).time_column == time


@pytest.mark.parametrize("z", ["Z (slice)", "Z [plane]", "z_px", "Z (a.u.)", "z_index", "plane"])
def test_planes_are_not_taken_for_micrometres(z):
    with pytest.raises(kl.InvalidInput, match="spacing"):
        kl.read_points(table("frame", "X (µm)", "Y (µm)", z))


@pytest.mark.parametrize("z", ["z", "Z", "Position Z"])
@pytest.mark.parametrize("value", [0, 1, -1.0])
def test_a_z_that_never_varies_is_2d(z, value):
    flat = table("frame", "x", "y").with_columns(**{z: value})
    assert kl.read_points(flat).axes == ("y", "x")
    assert kl.read_points(flat, z_column=z).axes == ("z", "y", "x")


@pytest.mark.parametrize("cells", [["0", "n/a", "1"], ["0", "0.5", None], ["0 s", "0,5 s", "1 s"]])
def test_a_clock_outlives_a_bad_cell_and_units_in_its_cells(cells):
    points = kl.read_points(table("frame", "x", "y").with_columns(**{"Time (s)": pl.Series(cells)}))
    assert (points.times.tolist(), points.time_unit) == ([0, 0.5, 1], "s")
