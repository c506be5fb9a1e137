"""Parquet to Parquet, in frames of 100,000 3D points. The largest job needs 8 GB of temporary disk."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import kinlink as kl
from benchmarks.footprint import alone, peak
from benchmarks.harness import duration

N_POINTS = 100_000
JOBS = [
    (kl.Flow(), 100),
    (kl.Flow(), 1000),
    (kl.Assignment(max_distance=3), 100),
    (kl.Lap(max_distance=3, gap_distance=3, split_distance=3), 100),
    (kl.Auto(), 60),
]


def write_movie(path, n_frames):
    random, side = np.random.default_rng(0), 10 * N_POINTS ** (1 / 3)
    positions = random.uniform(0, side, (3, N_POINTS)).astype(np.float32)
    schema = pa.schema({"frame": pa.int32()} | dict.fromkeys("zyx", pa.float32()))
    with pq.ParquetWriter(path, schema, use_dictionary=["frame"]) as writer:
        for frame in range(n_frames):
            positions += 0.7 * random.standard_normal(positions.shape, np.float32)
            writer.write_table(pa.table([np.full(N_POINTS, frame, np.int32), *positions], schema=schema))


def stream(source, output, method):
    started = time.perf_counter()
    kl.track_to_file(source, output, method)
    return time.perf_counter() - started, peak()


def lines():
    yield "| method | detections | time | a million | peak memory | output, bytes a detection |"
    yield "| --- | --: | --: | --: | --: | --: |"
    for method, n_frames in JOBS:
        with TemporaryDirectory() as folder:
            source, output, n = Path(folder, "in.parquet"), Path(folder, "out.parquet"), n_frames * N_POINTS
            write_movie(source, n_frames)
            spent, memory = alone(stream, source, output, method)
            yield (
                f"| `{type(method).__name__}` | {n:,} | {duration(spent)} | {duration(spent * 1e6 / n)} "
                f"| {memory / 1e9:.2f} GB | {output.stat().st_size / n:.0f} |"
            )
