"""What mypy must infer and refuse. docs/check_types.py checks this file, and nothing runs it."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import assert_type

import numpy as np
import polars as pl

import kinlink as kl


def results_are_typed_by_method(points: kl.Points) -> None:
    assert_type(kl.track(points), kl.AutoTracks)
    assert_type(kl.track(points, kl.Auto()).solve_again(forbid=[(0, 1)]), kl.AutoTracks)
    assert_type(kl.track(points, kl.Flow()).cost, float)
    assert_type(kl.track(points, kl.Field()), kl.Series)
    assert_type(kl.track(points, kl.Lap()), kl.Tracks)
    # A long movie that an executor links in blocks has only what all results have.
    assert_type(kl.track(points, kl.Flow(), executor=ThreadPoolExecutor()), kl.Tracks)


def any_input_is_accepted(table: pl.DataFrame) -> None:
    for source in ("a.csv", Path("a.tif"), table, table.lazy(), np.zeros((2, 9, 9)), [[[0.0, 1.0]]]):
        kl.track(source, spacing=(1, 2), frame_step=2, labels=True, workers=1)


def mistakes_are_refused() -> None:
    kl.track(42)  # type: ignore[call-overload]
    kl.track("a.csv", frame_stpe=2)  # type: ignore[call-overload]
    kl.track("a.csv", frame_step="2")  # type: ignore[call-overload]
    kl.track("a.csv", kl.Flow)  # type: ignore[call-overload]
    print(kl.track("a.csv", kl.Lap()).cost)  # type: ignore[attr-defined]
    kl.track_to_file("a.parquet", "b.parquet", lables=True)  # type: ignore[call-arg]
    kl.match("a.tif", "b.tif", chanel=1)  # type: ignore[call-arg]
    kl.detect("a.tif", x_column="x")  # type: ignore[call-arg]
    kl.read_points("a.csv", threshold=3)  # type: ignore[call-arg]
    kl.read_tracks("a.csv", trak_column="id")  # type: ignore[call-arg]
    kl.score("a.csv", "b.csv", parent="mother")  # type: ignore[call-arg]
