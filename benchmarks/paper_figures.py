"""Redraws figures 2, 3 and 4 of Feng et al. (2014) and prints the tables of docs/methods/fvrm.md.

Run it from the top of the repository: python -m benchmarks.paper_figures
"""

import time
import warnings
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

import kinlink as kl
from kinlink.simulation import gels

IMAGES = Path(__file__).parents[1] / "docs" / "images"
LARGEST_STEP = 0.2
COUNTS = (1000, 2000, 3000, 4000, 5000, 10_000, 20_000, 40_000)
NOISES = (0, 0.02, 0.04, 0.06, 0.08, 0.1, 0.15, 0.2)
CATEGORIES = ("I: small displacements", "II: large displacements", "I + II: all beads")
SEEDS_A_POINT, SEEDS_A_CELL = 3, 20  # the figures have as few as the paper's
METHODS = {
    "Field": kl.Field(),
    "Fvrm": kl.Fvrm(max_displacement=LARGEST_STEP),
    "Relaxation": kl.Relaxation(max_displacement=LARGEST_STEP),
    "FeatureVectors": kl.FeatureVectors(max_displacement=LARGEST_STEP),
}


class Runs(NamedTuple):
    percents: np.ndarray
    """(seed, category, 2): recovery and mismatch."""
    seconds: np.ndarray


def dipoles(n_beads, n_seeds, noise=0.0):
    return [gels.dipole(n_beads, seed=seed).observed(noise=noise, seed=seed) for seed in range(n_seeds)]


def run(method, scenes):
    percents, seconds = [], []
    for gel in scenes:
        started = time.process_time()
        pairs = kl.match(gel.before, gel.after, method, workers=1).pairs
        seconds.append(time.process_time() - started)
        large = np.linalg.norm(gel.field(gel.before), axis=1) > 0.3 * LARGEST_STEP
        scores = (
            kl.score_matches(pairs[members[pairs[:, 0]]], gel.pairs[members[gel.pairs[:, 0]]])
            for members in (~large, large, np.ones_like(large))
        )
        percents.append([(100 * score.recovery, 100 * score.mismatch) for score in scores])
    return Runs(np.array(percents), np.array(seconds))


def sweep(series_of_scenes):
    return {name: [run(method, scenes) for scenes in series_of_scenes] for name, method in METHODS.items()}


def draw(ax, x, results, pick):
    for (name, points), marker in zip(results.items(), "os^v", strict=True):
        values = np.array([pick(runs) for runs in points])
        ax.errorbar(x, values.mean(axis=1), values.std(axis=1), label=name, marker=marker, markersize=3, lw=1)
    ax.grid(alpha=0.3)


def draw_ratios(axes, x, results, category):
    for ratio, (ax, name) in enumerate(zip(axes, ("recovery", "mismatch"), strict=True)):
        draw(ax, x, results, lambda runs, ratio=ratio: runs.percents[:, category, ratio])
        ax.set_ylabel(f"{name} (%)")
    axes[1].set_yscale("symlog", linthresh=0.1)
    axes[1].yaxis.set_major_formatter("{x:g}")
    axes[1].set_ylim(bottom=-0.01)


def mark_claim(axes, x, recovery, mismatch):
    for ax, y in zip(axes, (recovery, mismatch), strict=True):
        ax.plot(x, y, "k*", markersize=9, zorder=3, label="the paper's bound for FVRM")


def save(figure, name):
    figure.axes[-1].legend(fontsize="small")
    IMAGES.mkdir(parents=True, exist_ok=True)
    figure.savefig(IMAGES / name, dpi=80)


def figures_2_and_3():
    scenes = [dipoles(count, SEEDS_A_POINT) for count in COUNTS]
    results, phi = sweep(scenes), [each[0].spacing / LARGEST_STEP for each in scenes]
    figure = Figure(figsize=(11, 6), layout="constrained")
    columns = figure.subplots(2, 3, sharex=True, sharey="row").T
    for category, axes in enumerate(columns):
        draw_ratios(axes, phi, results, category)
        axes[0].set_title(CATEGORIES[category])
        axes[1].set_xlabel("tracking parameter")
    columns[0, 1].set_ylim(top=30)
    mark_claim(columns[-1], 0.73, 98, 0.1)
    save(figure, "fvrm_density.png")

    figure = Figure(figsize=(5.5, 3.5), layout="constrained")
    draw(ax := figure.subplots(), phi, results, lambda runs: runs.seconds)
    ax.set(xlabel="tracking parameter", ylabel="processor time (s), one thread", yscale="log")
    save(figure, "fvrm_time.png")


def figure_4():
    results = sweep([dipoles(5000, SEEDS_A_POINT, noise) for noise in NOISES])
    figure = Figure(figsize=(9, 3.5), layout="constrained")
    draw_ratios(axes := figure.subplots(1, 2), 100 * np.array(NOISES), results, -1)
    mark_claim(axes, 4, 95, 0.1)
    figure.supxlabel("noise (% of the mean bead distance)", fontsize="medium")
    save(figure, "fvrm_noise.png")


def print_table(corner, methods, scenes):
    print(f"\n| {corner} | {' | '.join(scenes)} |\n| --- |{' --: |' * len(scenes)}")
    for name, method in methods.items():
        means = (run(method, each).percents[:, -1].mean(axis=0) for each in scenes.values())
        print(f"| {name} |", " | ".join(f"{found:.2f} / {false:.2f}" for found, false in means), "|")


def tables():
    papers = {"5,000": dipoles(5000, SEEDS_A_CELL), "5,000, 4% noise": dipoles(5000, SEEDS_A_CELL, 0.04)}
    others = {
        "40,000": dipoles(40_000, SEEDS_A_POINT),
        "vortex, 5,000": [gels.vortex(5000, seed=seed) for seed in range(SEEDS_A_POINT)],
    }
    print_table("method", {f"`{name}`": method for name, method in METHODS.items()}, papers | others)
    counts = {count: replace(METHODS["Fvrm"], iterations=count) for count in (3, 4, 5, 6, 10, 30)}
    print_table("`iterations`", counts, papers)


if __name__ == "__main__":
    warnings.simplefilter("ignore", kl.KinlinkWarning)  # the sweeps go past the published methods' range
    sweep([dipoles(1000, 1)])  # so that no timing includes the compiler
    figures_2_and_3()
    figure_4()
    tables()
