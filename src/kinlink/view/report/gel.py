"""The report's content for the beads of a gel: displacement arrows and strain."""

from collections.abc import Iterator

import numpy as np

from kinlink.core.arrays import Bools, Floats, Ints
from kinlink.core.matches import Matches
from kinlink.formats.tables.saved_matches import SavedMatches
from kinlink.mechanics.deformation import deformation
from kinlink.view.report.charts import histogram, lines, percent, with_unit
from kinlink.view.report.scene import Content, Scene, as_xyz, colouring, lowest

MOST_ARROWS = 20_000
_LAYERS = 20


def gel_content(matches: Matches) -> Content:
    before = matches.before
    zeros = np.zeros(len(before), np.int64)
    scene = Scene(before.physical, zeros, zeros, before.unit or "")
    lengths = np.linalg.norm(matches.displacements, axis=1)
    doubts = lowest(matches.confidence)
    drawn, note = np.ones(len(before), bool), ""
    if len(before) > MOST_ARROWS:
        drawn = np.random.default_rng(0).permutation(len(before)) < MOST_ARROWS
        drawn[scene.surroundings(matches.pairs[doubts, 0], scene.radius_around(lengths[doubts]))] = True
        note = (
            f"Drawing a sample, {drawn.sum():,} of {len(drawn):,} beads: a random choice, and those around "
            "the listed pairs. Strain is shown at these. All else uses every bead."
        )
    rows = np.flatnonzero(drawn)
    pairs = drawn[matches.pairs[:, 0]]
    page_rows = np.searchsorted(rows, matches.pairs[pairs, 0])

    def per_bead(values: Floats) -> Floats:
        spread = np.full((len(rows), *values.shape[1:]), np.nan)
        spread[page_rows] = values
        return spread

    largest, dilation = _strains(matches, pairs)
    colourings = [
        colouring(with_unit("displacement", scene.unit), "amount", per_bead(lengths[pairs])),
        colouring("largest strain", "amount", per_bead(largest)),
        colouring("volume change" if len(matches.axes) == 3 else "area change", "signed", per_bead(dilation)),
        colouring("confidence", "trust", per_bead(matches.confidence[pairs])),
    ]
    # A saved table has fewer rows than the inputs, whose rows are the ones that users know.
    named = np.column_stack([matches.columns()[name] for name in ("before_row", "after_row")])
    saved = isinstance(matches, SavedMatches)
    layer = {
        "rows": named[rows, 0] if saved else rows,
        "vectors": as_xyz(per_bead(matches.displacements[pairs])).astype(np.float32),
        "gain": _gain(lengths, scene),
        "colourings": colourings,
        "note": note,
    }
    return {
        "subtitle": "A saved table of pairs"
        if saved
        else f"{len(before):,} beads before, {len(matches.after):,} after",
        "alert": matches.doubt or "",
        "tiles": list(_tiles(matches, lengths, scene.unit)),
        "scene": scene.content(rows) | layer,
        "doubts": {
            "title": "Least certain pairs",
            "links": [_doubt(matches, scene, pair, named[pair], rows) for pair in doubts],
        },
        "charts": list(_checks(matches, lengths, largest[np.isfinite(largest)], scene))
        if len(matches)
        else [],
    }


def _strains(matches: Matches, pairs: Bools) -> tuple[Floats, Floats]:
    """Return the size of the largest principal strain, and the relative change of volume, at some pairs."""
    largest = np.full(np.count_nonzero(pairs), np.nan)
    if matches.failed or len(largest) == 0:
        return largest, largest
    found = deformation(matches, None if pairs.all() else matches.positions[pairs])
    known = np.isfinite(found.strain).all(axis=(1, 2))
    largest[known] = np.abs(np.linalg.eigvalsh(found.strain[known])).max(axis=1)
    return largest, found.volume_ratio - 1


def _gain(lengths: Floats, scene: Scene) -> float:
    """Lengthen the arrows until the long ones reach past a few neighbours."""
    long = float(np.quantile(lengths, 0.98)) if len(lengths) else 0.0
    apart = scene.separation * max(1, len(scene.positions) / MOST_ARROWS) ** (1 / scene.positions.shape[1])
    return float(2 ** np.rint(np.log2(max(1, 3 * apart / long)))) if long else 1.0


def _tiles(matches: Matches, lengths: Floats, unit: str) -> Iterator[tuple[str, str]]:
    yield "pairs", f"{len(matches):,}"
    if len(matches):
        yield with_unit("largest move", unit), f"{lengths.max():.3g}"
    if isinstance(matches, SavedMatches):
        return
    yield "matched", percent(matches.matched_share)
    if len(matches):
        removed = matches.at_rest is not None or matches.drift.any()
        yield with_unit("drift", unit), f"{np.linalg.norm(matches.drift):.3g}" if removed else "left in"
        yield "rotation", f"{matches.rotation_angle:.2f}°"


def _doubt(matches: Matches, scene: Scene, pair: int, named: Ints, rows: Ints) -> Content:
    row, length = matches.pairs[pair, 0], np.linalg.norm(matches.displacements[pair])
    what, moved = f"row {named[0]} → {named[1]}", f"moved {length:.3g} {scene.unit}".strip()
    return scene.focus(row, row, float(scene.radius_around(np.array(length)))) | {
        "later": int(np.searchsorted(rows, row)),
        "value": f"{matches.confidence[pair]:.2f}",
        "what": what,
        "when": moved,
        "message": f"Pair of {what} · {moved}. A right arrow looks like its neighbours.",
    }


def _checks(matches: Matches, lengths: Floats, strains: Floats, scene: Scene) -> Iterator[Content]:
    if not isinstance(matches, SavedMatches):
        yield _matched_share(matches, scene)
    caption = f"Median {np.median(lengths):.3g}; neighbours are {scene.separation:.3g} apart."
    yield histogram("Displacements", with_unit("length", scene.unit), lengths, caption)
    if len(strains):
        caption = f"Median {np.median(strains):.3g}; Green-Lagrange, along its main axis."
        yield histogram("Largest strain", "size", strains, caption)
    caption = f"Pairs under 0.5: {np.count_nonzero(matches.confidence < 0.5):,}."
    yield histogram("Confidence", "confidence", matches.confidence, caption)


def _matched_share(matches: Matches, scene: Scene) -> Content:
    axis, places = matches.axes[0], scene.positions[:, 0]
    beads, edges = np.histogram(places, _LAYERS)
    filled = beads > 0
    shares = 100 * np.histogram(places[matches.pairs[:, 0]], edges)[0][filled] / beads[filled]
    series = {"": ((edges[:-1] + edges[1:])[filled] / 2, shares)}
    caption = "A dip shows where beads were lost, or moved too far."
    return lines("Matched share (%)", with_unit(axis, scene.unit), series, caption, top=100)
