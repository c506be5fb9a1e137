"""Writes the fewest wrong links of any peer on each public sequence, with its gate tuned on the truth."""

import argparse
from contextlib import suppress
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
import trackpy
from laptrack import LapTrack

import kinlink as kl
from benchmarks.sequences import SEQUENCES
from kinlink.core.neighbours import neighbour_distance

GATES = np.geomspace(0.15, 4, 17)  # in distances between neighbours


def by_laptrack(points, gate, *, divides, gaps):
    rows = [np.flatnonzero(points.frames == frame) for frame in range(points.frames.max() + 1)]
    tracker = LapTrack(
        cutoff=gate**2, splitting_cutoff=divides and gate**2, gap_closing_cutoff=gaps and gate**2
    )
    graph = tracker.predict([points.positions[each] for each in rows])
    return kl.Tracks(
        points, np.array([[rows[frame][place] for frame, place in sorted(link)] for link in graph.edges])
    )


def by_trackpy(points, gate, *, divides, gaps):
    return kl.read_tracks(trackpy.link(points.table.to_pandas(), gate, memory=2 * gaps).sort_index())


def by_trackmates_rule(points, gate, *, divides, gaps):
    lap = kl.Lap(
        max_distance=gate, gap_distance=gate if gaps else None, split_distance=gate if divides else None
    )
    return kl.track(points, lap)


def by_the_flow_rule(points, gate, *, divides, gaps):
    return kl.track(points, kl.Flow(max_distance=gate))


PEERS = {
    "laptrack": by_laptrack,
    "trackpy": by_trackpy,
    "TrackMate rule": by_trackmates_rule,
    "flow rule": by_the_flow_rule,
}


def best_peer(sequence, data):
    truth, scores = sequence.read(data).truth(), []
    may_divide = (False, True) if sequence.folder == "cells" else (False,)
    for (name, link), divides in product(PEERS.items(), may_divide):
        for gate in GATES * neighbour_distance(truth.points.positions, truth.points.frames):
            with suppress(trackpy.SubnetOversizeException):
                scores.append(
                    (
                        kl.score(
                            link(truth.points, float(gate), divides=divides, gaps=sequence.errors > 0), truth
                        ),
                        name,
                    )
                )
    score, name = min(scores, key=lambda each: each[0].wrong_links)
    known = {"folder": sequence.folder, "sequence": sequence.name, "stride": sequence.stride}
    found = {
        "links": len(truth.edges),
        "wrong": score.wrong_links,
        "division_f1": score.division_f1,
        "peer": name,
    }
    print(known | found, flush=True)
    return known | {"spoil": sequence.errors} | found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data")
    parser.add_argument(
        "-o", "--output", type=Path, required=True, help="the table to write, such as peers.tsv"
    )
    parser.add_argument("--only", nargs="+", help="the names of the sequences to measure")
    arguments = parser.parse_args()
    trackpy.quiet()
    chosen = [each for each in SEQUENCES if not arguments.only or each.name in arguments.only]
    pl.DataFrame([best_peer(each, arguments.data) for each in chosen]).write_csv(
        arguments.output, separator="\t"
    )
