"""Counts Auto's wrong links on public data, beside those of the best tuned peer."""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
import polars as pl

import kinlink as kl
from benchmarks.sequences import SEQUENCES, Sequence
from kinlink.tracking.auto.scoring.network import WEIGHTS, load_model
from training.scenes import REAL

ROUNDS_OF_QUESTIONS, QUESTIONS_A_WRONG_LINK = 4, 2


def is_fitted(sequence, model):
    return any(sequence.name in REAL[organism] for organism in model.recipe["organisms"])


def follow(sequence, data, models, **options):
    """Track with the first weights that were not fitted on the sequence, or else with the first."""
    truth = sequence.read(data, **options).truth()
    model = min(models, key=lambda model: is_fitted(sequence, model))
    return kl.Auto().track(truth.points, model), truth, is_fitted(sequence, model)


def against_peers(data, peers, models):
    counts = {tuple(row[:4]): row[5] for row in pl.read_csv(peers, separator="\t").iter_rows()}
    ratios = defaultdict(list)
    print("| sequence | frames | fitted | links | wrong | peer | ratio | false | expected | division F1 |")
    print("| --- | --- | --- | --: | --: | --: | --: | --: | --: | --: |")
    for sequence in SEQUENCES:
        tracks, truth, fitted = follow(sequence, data, models)
        score, theirs = kl.score(tracks, truth), counts[sequence]
        ratios[sequence.kind, fitted].append(ratio := (score.wrong_links + 5) / (theirs + 5))
        cells = (
            sequence.name,
            "with errors" if sequence.errors else {1: "all", 3: "every third"}[sequence.stride],
            "yes" * fitted,
            *(f"{count:,}" for count in (len(truth.edges), score.wrong_links, theirs)),
            f"{ratio:.2f}",
            np.count_nonzero(truth.parents[tracks.edges[:, 1]] != tracks.edges[:, 0]),
            f"{(1 - tracks.confidence).sum():.0f}",
            f"{score.division_f1:.2f}" * (len(truth.divisions) > 0),
        )
        print("|", " | ".join(map(str, cells)), "|", flush=True)
    print("\n| sequences | in the fit | geometric mean of the ratios | worst |\n| --- | --- | --: | --: |")
    for (kind, fitted), each in sorted(ratios.items()):
        print(
            f"| {kind} | {'yes' if fitted else 'no'} | {np.exp(np.log(each).mean()):.2f} | {max(each):.2f} |"
        )


def answered(tracks, truth):
    """Return the tracks once the truth has answered the questions that they ask."""
    n_questions = QUESTIONS_A_WRONG_LINK * kl.score(tracks, truth).wrong_links
    for n in np.diff(np.linspace(0, n_questions, ROUNDS_OF_QUESTIONS + 1).round().astype(int)):
        links = tracks.doubtful_links(n)
        right = truth.parents[links[:, 1]] == links[:, 0]
        tracks = tracks.solve_again(force=links[right], forbid=links[~right])
    return tracks


def with_answers(data, models):
    print("\n| sequence, every third frame | wrong | after the answers |\n| --- | --: | --: |")
    for sequence in (each for each in SEQUENCES if each.stride == 3):
        tracks, truth, _ = follow(sequence, data, models)
        before, after = (kl.score(each, truth).wrong_links for each in (tracks, answered(tracks, truth)))
        print(f"| {sequence.name} | {before} | {after} |", flush=True)


def with_areas(data, models):
    print("\n| sequence | wrong from positions | with the area |\n| --- | --: | --: |")
    for name in ("bacteria_colony", "ecoli_pad"):
        runs = (follow(Sequence("cells", name), data, models, appearance=each) for each in (False, True))
        print(f"| {name} | {' | '.join(str(kl.score(*run[:2]).wrong_links) for run in runs)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data")
    parser.add_argument("peers", type=Path, help="the table that benchmarks.peers wrote")
    parser.add_argument(
        "--weights", type=Path, nargs="+", default=[WEIGHTS], help="other fits than the shipped"
    )
    arguments = parser.parse_args()
    models = [load_model(path) for path in arguments.weights]
    against_peers(arguments.data, arguments.peers, models)
    with_answers(arguments.data, models)
    with_areas(arguments.data, models)
