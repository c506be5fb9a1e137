"""Identities and divisions through split and merged masks: ``python -m benchmarks.accuracy_masks [DATA]``."""

import sys
from collections import defaultdict
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy import ndimage

import kinlink as kl
from benchmarks.mask_scenes import culture, epithelium, public, spoil, yeast

SCENES = {
    "sparse discs": partial(culture, cover=0.12),
    "crowded ellipses": partial(culture, cover=0.45, aspect=1.5, wobble=0.06),
    "fast discs": partial(culture, cover=0.2, step=4),
    "tissue": partial(culture, cover=0.7, swell=1.4, step=1),
    "sheet that loses cells": epithelium,
    "3D nuclei": partial(culture, 50, 20, ndim=3, radius=5, cover=0.15, step=0.8, cycle=30),
}
COLONIES = {
    "several small": partial(yeast, 8),
    "two large": partial(yeast, 2, 110),
    "six frames a cycle": partial(yeast, 6, 26, cycle=6),
    "3D": partial(yeast, 6, 36, ndim=3, radius=9, cycle=12, apart=3),
}
PUBLIC = ("bacteria", "ecoli_pad", "epidermis1")
DRAWS = {"ecoli_pad": 8}  # one draw of so small a movie has only a handful of mistakes
MISTAKES = {"none": (0, 0), "5% split": (0.05, 0), "5% merged": (0, 0.05), "2% of each": (0.02, 0.02)}


def cells_of(points, labels, scene):
    """Return the true cells in each row's mask, as a tuple."""
    inside = {}
    for frame, (found, true) in enumerate(zip(labels, scene.masks, strict=True)):
        for label, box in enumerate(ndimage.find_objects(found), 1):
            if box:
                inside[frame, label] = tuple(np.unique(true[box][found[box] == label]).tolist())
    return [inside[key] for key in zip(points.frames.tolist(), points.table["label"].to_list(), strict=True)]


def score(tracks, cells, mothers):
    """Return the share of mistakes that a track lasts through, the division F1, and the false links."""
    frames, rows = tracks.points.frames, defaultdict(lambda: defaultdict(list))
    for row, inside in enumerate(cells):
        for cell in inside:
            rows[cell][frames[row]].append(row)
    kept = []
    for own in rows.values():
        whole = [
            (frame, each[0]) for frame, each in sorted(own.items()) if len(each) == len(cells[each[0]]) == 1
        ]
        spans = [
            (one, other)
            for (first, one), (last, other) in pairwise(whole)
            if first + 1 < last and first + 1 in own
        ]
        kept += [tracks.track_ids[one] == tracks.track_ids[other] for one, other in spans]

    daughters, children = defaultdict(set), defaultdict(list)
    for daughter, mother in mothers.items():
        daughters[mother].add(daughter)
    for earlier, later in tracks.edges.tolist():
        children[earlier].append(later)
    found = {
        mother
        for row in tracks.divisions
        for one in cells[children[row][0]]
        for other in cells[children[row][1]]
        if (mother := mothers.get(one)) in cells[row] and {one, other} == daughters[mother]
    }
    f1 = 2 * len(found) / max(len(daughters) + len(tracks.divisions), 1)
    false = sum(
        not {*cells[later], *map(mothers.get, cells[later])} & {*cells[earlier]}
        for earlier, later in tracks.edges
    )
    return np.mean(kept) if kept else np.nan, f1, false, (1 - tracks.confidence).sum()


def right_mothers(tracks, cells, mothers):
    """Return whether each bud's first row follows its mother."""
    firsts = {inside[0]: row for row, inside in reversed(list(enumerate(cells)))}
    parents = {bud: tracks.parents[firsts[bud]] for bud in mothers if bud in firsts}
    return [parent >= 0 and mothers[bud] in cells[parent] for bud, parent in parents.items()]


def detect(labels):
    return kl.detect(labels, labels=True, axes="TZYX" if labels.ndim == 4 else "TYX")


def without_outlines(points):
    return points.table.select("frame", *points.axes, "area")


def main(data=None):
    scenes = {name: make(seed=100) for name, make in SCENES.items()}
    scenes |= {name: public(Path(data) / "masks" / name) for name in PUBLIC if data}
    print("| movie | mistakes | input | tracks kept | division F1 | false links | expected |")
    print("| --- | --- | --- | --: | --: | --: | --: |")
    for name, scene in scenes.items():
        for mistakes, shares in MISTAKES.items():
            scores = defaultdict(list)
            for seed in range(100, 100 + DRAWS.get(name, 1)):
                points = detect(labels := spoil(scene, *shares, seed=seed))
                cells = cells_of(points, labels, scene)
                for kind, given in (("masks", points), ("areas", without_outlines(points))):
                    scores[kind].append(score(kl.track(given), cells, scene.mothers))
            for kind, each in scores.items():
                kept, f1, false, expected = np.ma.masked_invalid(each).mean(axis=0).filled(np.nan)
                print(
                    f"| {name} | {mistakes} | {kind} | {kept:.0%} | {f1:.2f} | {false:.0f} | {expected:.0f} |"
                )
    print("\n| colonies | input | buds | right mother |\n| --- | --- | --: | --: |")
    for name, make in COLONIES.items():
        points = detect((scene := make(seed=100)).masks)
        cells = cells_of(points, scene.masks, scene)
        for kind, given in (("masks", points), ("areas", without_outlines(points))):
            right = right_mothers(kl.track(given), cells, scene.mothers)
            print(f"| {name} | {kind} | {len(right)} | {np.mean(right):.0%} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
