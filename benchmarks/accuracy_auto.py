"""Counts Auto's wrong links on public data, beside those of the best tuned peer.

Each sequence is tracked with the first of the given weights that was not fitted to its organism.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

import kinlink as kl
from kinlink.tracking.auto.scoring.network import load_model
from training.lineage import Lineage

ORGANISMS = {
    "ascidian": "ascidian",
    "bacteria": "bacteria",
    "c2c12": "mouse",
    "ce_": "worm",
    "ecoli": "bacteria",
    "epidermis": "mouse",
    "mcf10dcis": "human",
}


def model_for(sequence, folds):
    organism = next((name for start, name in ORGANISMS.items() if sequence.startswith(start)), None)
    unseen = (path for path in folds if organism is None or organism in path.stem)
    return load_model(next(unseen, folds[0])) if folds else load_model()


def follow(movie, model):
    truth = movie.truth()
    tracks = kl.Auto().track(truth.points, model)
    return kl.score(tracks, truth), tracks.confidence, movie.parents[tracks.edges[:, 1]] == tracks.edges[:, 0]


def against_peers(data, folds):
    ratios, confidences, verdicts = {"cells": [], "spoilt": [], "particles": []}, [], []
    print("| sequence | frames | links | wrong | the peer's | ratio | division F1 | the peer's |")
    print("| --- | --- | --: | --: | --: | --: | --: | --: |")
    for peer in pl.read_csv(data / "peers.tsv", separator="\t").iter_rows(named=True):
        name = peer["sequence"]
        movie = replace(Lineage.read(data / peer["folder"] / f"{name}.csv.gz"), appearance={}).every(
            peer["stride"]
        )
        if peer["spoil"]:
            movie = movie.with_detection_errors(peer["spoil"], np.random.default_rng(0))
        score, confidence, right = follow(movie, model_for(name, folds))
        kind = "spoilt" if peer["spoil"] else peer["folder"]
        ratios[kind].append((score.wrong_links + 5) / (peer["wrong"] + 5))
        if kind == "cells" and not name.startswith(("bacteria", "ecoli")):
            confidences.append(confidence)
            verdicts.append(right)
        frames = "spoilt" if peer["spoil"] else {1: "all", 3: "every third"}[peer["stride"]]
        ours = "" if kind == "particles" else f"{score.division_f1:.2f}"
        theirs = "" if peer["division_f1"] is None else f"{peer['division_f1']:.2f}"
        counts = f"{peer['links']:,} | {score.wrong_links:,} | {peer['wrong']:,} | {ratios[kind][-1]:.2f}"
        print(f"| {name} | {frames} | {counts} | {ours} | {theirs} |", flush=True)
    print("\n| sequences | geometric mean of the ratios | worst |\n| --- | --: | --: |")
    for kind, each in ratios.items():
        print(f"| {kind} | {np.exp(np.log(each).mean()):.2f} | {max(each):.2f} |")
    calibration(np.concatenate(confidences), np.concatenate(verdicts))


def calibration(confidence, right):
    print("\n| confidence | links | false, as predicted | false, in truth |\n| --- | --: | --: | --: |")
    for low, high in ((0, 0.7), (0.7, 0.9), (0.9, 0.99), (0.99, 1)):
        inside = (confidence > low) & (confidence <= high)
        predicted = (1 - confidence[inside]).sum()
        print(f"| {low} to {high} | {inside.sum():,} | {predicted:.0f} | {(~right[inside]).sum()} |")
    least_sure = np.argsort(confidence)[: len(confidence) // 10]
    print(f"\nThe least sure tenth holds {(~right[least_sure]).sum() / (~right).sum():.1%} of the false.")


def with_appearance(data, folds):
    print("\n| sequence | columns | wrong without | with | division F1 without | with |")
    print("| --- | --- | --: | --: | --: | --: |")
    for name in ("bacteria_colony", "ecoli_pad"):
        movie, model = Lineage.read(data / "cells" / f"{name}.csv.gz"), model_for(name, folds)
        bare, full = (follow(each, model)[0] for each in (replace(movie, appearance={}), movie))
        scores = f"{bare.wrong_links} | {full.wrong_links} | {bare.division_f1:.2f} | {full.division_f1:.2f}"
        print(f"| {name} | {', '.join(movie.appearance)} | {scores} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data")
    parser.add_argument("folds", type=Path, nargs="*", help="weights, named after the organisms left out")
    arguments = parser.parse_args()
    against_peers(arguments.data, arguments.folds)
    with_appearance(arguments.data, arguments.folds)
