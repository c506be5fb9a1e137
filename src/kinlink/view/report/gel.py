"""The report's content for the beads of a gel: displacement arrows and strain."""

from collections.abc import Iterator

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.core.matches import Matches
from kinlink.view.report import sample
from kinlink.view.report.charts import histogram, lines, with_unit
from kinlink.view.report.scene import Content, Scene, as_xyz, colouring, lowest

MOST_ARROWS = 20_000
_LAYERS = 20


def gel_content(matches: Matches) -> Content:
    before = matches.before
    scene = Scene(before.physical, np.zeros(len(before), np.int64), before.unit or "")
    lengths = np.linalg.norm(matches.displacements, axis=1)
    doubts = lowest(matches.confidence)
    drawn, note = np.ones(len(before), bool), ""
    if len(before) > MOST_ARROWS:
        drawn = np.random.default_rng(0).permutation(len(before)) < MOST_ARROWS
        radii = scene.radius_around(lengths[doubts])
        drawn[sample.surroundings(scene.positions, scene.frames, matches.pairs[doubts, 0], radii)] = True
        note = sample.note(drawn, "beads")
    rows = scene.in_frame_order(drawn)

    def per_bead(values: Floats) -> Floats:
        spread = np.full((len(before), *values.shape[1:]), np.nan)
        spread[matches.pairs[:, 0]] = values
        return spread[rows]

    layer = {
        "rows": rows,
        "vectors": as_xyz(per_bead(matches.displacements)).astype(np.float32),
        "gain": _gain(lengths, scene),
        "colourings": [
            colouring(with_unit("displacement", scene.unit), "amount", per_bead(lengths)),
            colouring("confidence", "trust", per_bead(matches.confidence)),
        ],
        "note": note,
    }
    return {
        "subtitle": f"{len(before):,} beads before and {len(matches.after):,} after",
        "alert": "Matching failed: the frames seem unrelated." if matches.failed or not len(matches) else "",
        "tiles": list(_tiles(matches, lengths, scene.unit)),
        "scene": scene.content(rows) | layer,
        "doubts": {
            "title": "Least certain pairs",
            "links": [_doubt(matches, scene, pair, lengths[pair], rows) for pair in doubts],
        },
        "charts": list(_checks(matches, lengths, scene)) if len(matches) else [],
    }


def _gain(lengths: Floats, scene: Scene) -> float:
    """Lengthen the arrows until the long ones reach past a few neighbours."""
    long = float(np.quantile(lengths, 0.98)) if len(lengths) else 0.0
    return float(2 ** np.rint(np.log2(max(1, 3 * scene.separation / long)))) if long else 1.0


def _tiles(matches: Matches, lengths: Floats, unit: str) -> Iterator[tuple[str, str]]:
    yield "pairs", f"{len(matches):,}"
    yield "matched", f"{matches.matched_share:.1%}"
    if len(matches):
        yield with_unit("largest move", unit), f"{lengths.max():.3g}"
        yield (
            with_unit("drift", unit),
            f"{np.linalg.norm(matches.drift):.3g}" if matches.drift.any() else "not removed",
        )
        yield "rotation", f"{matches.rotation_angle:.2f}°"


def _doubt(matches: Matches, scene: Scene, pair: int, length: float, rows: Ints) -> Content:
    before, after = matches.pairs[pair].tolist()
    what, moved = f"row {before} → {after}", f"moved {length:.3g} {scene.unit}".strip()
    return scene.focus(before, before, float(scene.radius_around(np.array(length)))) | {
        "later": int(np.searchsorted(rows, before)),
        "value": f"{matches.confidence[pair]:.2f}",
        "what": what,
        "when": moved,
        "message": f"Pair of {what} · {moved}. A right arrow looks like its neighbours.",
    }


def _checks(matches: Matches, lengths: Floats, scene: Scene) -> Iterator[Content]:
    axis, places = matches.axes[0], scene.positions[:, 0]
    beads, edges = np.histogram(places, _LAYERS)
    filled = beads > 0
    shares = 100 * np.histogram(places[matches.pairs[:, 0]], edges)[0][filled] / beads[filled]
    series = {"": ((edges[:-1] + edges[1:])[filled] / 2, shares)}
    caption = "A dip shows where beads were lost, or moved too far."
    yield lines("Matched share (%)", with_unit(axis, scene.unit), series, caption, top=100)
    caption = f"Median {np.median(lengths):.3g}; neighbours are {scene.separation:.3g} apart."
    yield histogram("Displacements", with_unit("length", scene.unit), lengths, caption)
    caption = f"{np.count_nonzero(matches.confidence < 0.5):,} pairs are under 0.5."
    yield histogram("Confidence", "confidence", matches.confidence, caption)
