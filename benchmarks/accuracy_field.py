"""Prints the tables of docs/methods/field.md.

Run it from the top of the repository: python -m benchmarks.accuracy_field [FOLDER OF PUBLIC BEAD TABLES]
"""

import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

import kinlink as kl
from kinlink.matching.field import find_pairs
from kinlink.simulation import gels

SEEDS = range(10, 15)
BANDS = (0.5, 0.9, 0.99, 0.999, 1)


def scenes(ndim, seed):
    random = np.random.default_rng(seed)
    heading = random.normal(size=ndim)
    drift, angle, axis = 10 * heading / np.linalg.norm(heading), random.uniform(0, 180), random.normal(size=3)
    made = {"ndim": ndim, "seed": seed}
    dipole, dense = gels.dipole(**made), gels.dipole(40_000, **made)
    slight, usual = {"noise": 0.02, "seed": seed}, {"noise": 0.04, "lost": 0.1, "seed": seed}
    yield "dipole, 5,000", dipole
    yield "dipole, 40,000", dense
    if seed == SEEDS[0]:
        yield "dipole, 1,000,000 (one seed)", gels.dipole(1_000_000, **made)
    yield "dipole, 40,000, 4% noise, 10% lost", dense.observed(**usual)
    yield "cell with five arms, the same", gels.cell(40_000, **made).observed(**usual)
    yield "dipole, 5,000, 10% noise, 10% lost", dipole.observed(noise=0.1, lost=0.1, seed=seed)
    yield "4% noise, 10% lost, drift of 10 spacings", dipole.moved(drift=drift).observed(**usual)
    yield "2% noise, any rotation", dipole.moved(angle=angle, axis=axis).observed(**slight)
    yield "2% noise, stretch of 1.3", dipole.moved(stretch=1.3).observed(**slight)
    yield "turbulence, 5,000, median step 0.4 spacings", gels.turbulence(**made)
    yield "turbulence, median step 1.25", gels.turbulence(step=1.25, **made)
    yield "the same, with eddies down to half the size", gels.turbulence(step=1.25, scales=16, **made)


def simulated():
    scores, confidences, rights = {}, [], []
    for ndim in (3, 2):
        for seed in SEEDS:
            for name, gel in scenes(ndim, seed):
                pairs, confidence = find_pairs(gel.before, gel.after)
                score = kl.score_matches(pairs, gel.pairs)
                scores.setdefault(name, {}).setdefault(ndim, []).append((score.recovery, score.mismatch))
                if "noise" in name:
                    confidences.append(confidence)
                    rights.append(np.isin(pairs @ [1 << 32, 1], gel.pairs @ [1 << 32, 1]))
    print("| scene | recovery, 3D | mismatch, 3D | recovery, 2D | mismatch, 2D |")
    print("| --- | --: | --: | --: | --: |")
    for name, found in scores.items():
        means = (np.mean(each, axis=0) for each in found.values())
        print(f"| {name} |", *(f"{recovery:.2%} | {mismatch:.3%} |" for recovery, mismatch in means))
    confidence, right = np.concatenate(confidences), np.concatenate(rights)
    print("\n| confidence | pairs | false, as predicted | false, in truth |\n| --- | --: | --: | --: |")
    for low, high in pairwise(BANDS):
        band = (confidence > low) & (confidence <= high)
        predicted, false = (1 - confidence[band]).sum(), np.count_nonzero(~right[band])
        print(f"| {low} to {high} | {band.sum():,} | {predicted:.0f} | {false} |")


def partners(before, after):
    """Return each bead's partner or -1, with one more -1 so that a missing partner can be looked up."""
    axes = [name for name in "zyx" if name in before.columns]
    pairs, _ = find_pairs(before.select(axes).to_numpy(), after.select(axes).to_numpy())
    found = np.full(len(before) + 1, -1)
    found[pairs[:, 0]] = pairs[:, 1]
    return found


def public(folder):
    print("\n| set | paired, least of any step | on a loop | loops that close | as in the file |")
    print("| --- | --: | --: | --: | --: |")
    for path in sorted(folder.glob("*.csv.gz")):
        frames = pl.read_csv(path).sort("frame", maintain_order=True).partition_by("frame")
        steps = [(before, after, partners(before, after)) for before, after in pairwise(frames)]
        least = min((found >= 0).sum() / min(len(before), len(after)) for before, after, found in steps)
        on_loop = closing = agreeing = ""
        if len(frames) > 2:
            around, direct = steps[1][2][steps[0][2]], partners(frames[0], frames[2])
            looped = (around >= 0) & (direct >= 0)
            on_loop = f"{looped.sum() / min(map(len, frames[:3])):.1%}"
            closing = f"{(around == direct)[looped].mean():.2%}"
        if "parent_id" in frames[0].columns:
            same = []
            for before, after, found in steps:
                parents = np.append(after["parent_id"], -1)[found[:-1]]
                same.extend((parents == before["id"].to_numpy())[parents >= 0])
            agreeing = f"{np.mean(same):.1%}"
        print(f"| `{path.name.split('.')[0]}` | {least:.1%} | {on_loop} | {closing} | {agreeing} |")


if __name__ == "__main__":
    simulated()
    for folder in sys.argv[1:]:
        public(Path(folder))
