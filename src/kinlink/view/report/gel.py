"""The report's content for a gel: arrows of displacement at the beads, and of the field between them."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.core.dense_field import DenseField
from kinlink.core.matches import Matches
from kinlink.formats.tables.saved_matches import SavedMatches
from kinlink.mechanics.deformation import deformation
from kinlink.view.report.charts import EVEN_ODDS, histogram, lines, percent
from kinlink.view.report.scene import Content, Scene, as_xyz, colouring, unit_of

MOST_ARROWS = 20_000
_MOST_NODES = 4_000
_LISTED = 100
_LAYERS = 20
_NEIGHBOURS_AROUND = 4.0  # how far a close-up reaches, in distances between neighbours
_LONG = 0.98  # the quantile of a long arrow
_NEIGHBOURS_PASSED = 3.0  # by a long arrow
_SAMPLE = (
    "Drawing a sample, {:,} of {:,} beads: a random choice, and those around the listed pairs. "
    "Strain is shown at these. The figures, lists and other charts use every bead."
)


class _Arrows(NamedTuple):
    """The drawn beads, or nodes of the field. Those that were not measured have NaN for a vector."""

    positions: Floats
    vectors: Floats
    confidence: Floats
    rows: Ints
    """(n, 2): a bead's row in each input, or -1."""


def gel_content(matches: Matches) -> Content:
    zeros = np.zeros(len(matches.before), np.int64)
    beads = Scene(matches.before.physical, zeros, zeros, unit_of(matches.before))
    dense = None if matches.failed else matches.dense
    sets = {"beads": _beads(matches, beads)}
    if dense is not None:
        sets = {"field from the pixels": _nodes(dense)} | (sets if len(zeros) else {})
    arrows = _Arrows(*map(np.concatenate, zip(*sets.values(), strict=True)))
    kinds = np.repeat(np.arange(len(sets)), [len(each.rows) for each in sets.values()])
    scene = Scene(arrows.positions, 0 * kinds, kinds, beads.unit)
    lengths = np.linalg.norm(arrows.vectors, axis=1)
    strains, dilations = _strains(matches, arrows)
    change = "volume change" if len(matches.axes) == 3 else "area change"
    n_beads = np.count_nonzero(arrows.rows[:, 0] >= 0)
    layer = {
        "rows": arrows.rows[:, 0],
        "vectors": as_xyz(arrows.vectors).astype(np.float32),
        "gain": _gain(lengths, scene),
        "movies": {"title": "Show", "names": list(sets), "ofRow": kinds} if len(sets) > 1 else None,
        "colourings": [
            colouring("displacement", "amount", lengths, scene.unit),
            colouring("largest strain", "amount", strains, "%"),
            colouring(change, "signed", dilations, "%"),
            colouring("confidence", "trust", 100 * arrows.confidence, "%"),
        ],
        "note": _SAMPLE.format(n_beads, len(zeros)) if n_beads < len(zeros) else "",
    }
    # The field, if there is one, is the result that the figures describe.
    moves = np.linalg.norm(
        matches.displacements if dense is None else dense.displacements[dense.supported], axis=1
    )
    orders = {
        "Least certain pairs": arrows.confidence,
        "Largest moves": np.where(kinds == 0, -lengths, np.nan),
    }
    counts = f"{len(matches.before):,} beads before, {len(matches.after):,} after"
    counts = "A saved table of pairs" if isinstance(matches, SavedMatches) else counts
    return {
        "subtitle": f"{counts} · lengths: {scene.unit}",
        "alert": matches.doubt or "",
        "tiles": list(_tiles(matches, moves, scene.unit)),
        "scene": scene.content(np.arange(len(kinds))) | layer,
        "lists": [
            {
                "title": title,
                "groups": [{"items": [_entry(arrows, scene, n) for n in _lowest(keys).tolist()]}],
            }
            for title, keys in orders.items()
        ],
        "charts": list(_checks(matches, moves, strains[np.isfinite(strains) & (kinds == 0)], beads)),
    }


def _lowest(values: Floats) -> Ints:
    order = np.argsort(values, kind="stable")[:_LISTED]
    return order[~np.isnan(values[order])]


def _beads(matches: Matches, scene: Scene) -> _Arrows:
    n, paired = len(scene.positions), matches.pairs[:, 0]
    vectors, confidence = np.full(scene.positions.shape, np.nan), np.full(n, np.nan)
    vectors[paired], confidence[paired] = matches.displacements, matches.confidence
    # A saved table has fewer rows than the inputs, whose rows are the ones that users know.
    rows, columns = np.column_stack((np.arange(n), np.full(n, -1))), matches.columns()
    rows[paired] = np.column_stack((columns["before_row"], columns["after_row"]))
    drawn = np.random.default_rng(0).permutation(n) < MOST_ARROWS
    if not drawn.all():
        listed = np.concatenate((_lowest(confidence), _lowest(-np.linalg.norm(vectors, axis=1))))
        drawn[scene.surroundings(listed)] = True
    return _Arrows(scene.positions[drawn], vectors[drawn], confidence[drawn], rows[drawn])


def _nodes(dense: DenseField) -> _Arrows:
    """Thin the grid evenly, in such a way that the node that moved most is kept."""
    lengths = np.where(dense.supported, np.linalg.norm(dense.displacements, axis=-1), -1)
    stride = math.ceil((lengths.size / _MOST_NODES) ** (1 / lengths.ndim))
    kept = tuple(slice(at % stride, None, stride) for at in np.unravel_index(lengths.argmax(), lengths.shape))
    vectors = np.where(dense.supported[kept][..., None], dense.displacements[kept], np.nan).reshape(
        -1, lengths.ndim
    )
    n = len(vectors)
    return _Arrows(dense.positions[kept].reshape(n, -1), vectors, np.full(n, np.nan), np.full((n, 2), -1))


def _strains(matches: Matches, arrows: _Arrows) -> tuple[Floats, Floats]:
    """Return the size of the largest principal strain, and the change of volume, in percent."""
    largest, dilations = np.full((2, len(arrows.rows)), np.nan)
    measured = np.flatnonzero(np.isfinite(arrows.vectors[:, 0]))
    if not matches.failed and len(measured):
        found = deformation(matches, arrows.positions[measured])
        known = np.isfinite(found.strain).all(axis=(1, 2))
        largest[measured[known]] = np.abs(np.linalg.eigvalsh(found.strain[known])).max(axis=1)
        dilations[measured] = found.volume_ratio - 1
    return 100 * largest, 100 * dilations


def _gain(lengths: Floats, scene: Scene) -> float:
    """Lengthen the arrows until the long ones reach past a few neighbours."""
    long = float(np.nanquantile(lengths, _LONG)) if np.isfinite(lengths).any() else 0.0
    return float(2 ** np.rint(np.log2(max(1, _NEIGHBOURS_PASSED * scene.separation / long)))) if long else 1.0


def _tiles(matches: Matches, moves: Floats, unit: str) -> Iterator[tuple[str, str]]:
    is_whole = not isinstance(matches, SavedMatches)
    yield "pairs", f"{len(matches):,}"
    if is_whole:
        for when, beads in (("before", matches.before), ("after", matches.after)):
            yield f"unpaired of {len(beads):,} {when}", f"{len(beads) - len(matches):,}"
    if len(moves):
        yield f"largest move ({unit})", f"{moves.max():.3g}"
    if len(moves) and is_whole:
        if matches.at_rest is not None or matches.drift.any():
            yield f"drift removed ({unit})", f"{np.linalg.norm(matches.drift):.3g}"
        else:
            yield "drift", "not removed"
        yield "rotation", f"{matches.rotation_angle:.2f}°"


def _entry(arrows: _Arrows, scene: Scene, place: int) -> Content:
    length, (before, after) = float(np.linalg.norm(arrows.vectors[place])), arrows.rows[place]
    moved = f"moved {scene.length(length)}"
    if before < 0:
        what = ", ".join(
            f"{axis} {at:.4g}" for axis, at in zip("xyz", arrows.positions[place, ::-1], strict=False)
        )
        sure, message = "", f"The gel at {what} {moved}."
    else:
        what, sure = f"row {before} → {after}", percent(arrows.confidence[place])
        message = f"Pair of {what} · {moved} · confidence {sure}. A correct arrow looks like its neighbours."
    entry = {"frames": [0, 0], "marks": [{"row": place}], "value": sure, "what": what, "when": moved}
    return (
        scene.close_up([place], max(_NEIGHBOURS_AROUND * scene.separation, 2 * length))
        | entry
        | {"message": message}
    )


def _checks(matches: Matches, moves: Floats, strains: Floats, beads: Scene) -> Iterator[Content]:
    if len(matches) and not isinstance(matches, SavedMatches):
        yield _paired_share(matches, beads)
    if len(moves):
        apart = f"; nearest beads are {beads.length(beads.separation)} apart" if beads.separation else ""
        caption = f"Median {beads.length(np.median(moves))}{apart}."
        yield histogram("Displacements", f"length ({beads.unit})", moves, caption)
    if len(strains):
        caption = f"Median {np.median(strains):.3g}%: Green-Lagrange strain, along its main axis."
        yield histogram("Largest strain", "strain (%)", strains, caption)
    if len(matches):
        caption = f"Pairs under {EVEN_ODDS:.0%}: {np.count_nonzero(matches.confidence < EVEN_ODDS):,}."
        yield histogram("Confidence", "confidence (%)", 100 * matches.confidence, caption)


def _paired_share(matches: Matches, scene: Scene) -> Content:
    axis, places = matches.axes[0], scene.positions[:, 0]
    beads, edges = np.histogram(places, _LAYERS)
    filled = beads > 0
    shares = 100 * np.histogram(places[matches.pairs[:, 0]], edges)[0][filled] / beads[filled]
    series = {"": ((edges[:-1] + edges[1:])[filled] / 2, shares)}
    caption = (
        f"{percent(len(matches) / len(places))} in all. A dip is where beads were lost, or moved too far."
    )
    return lines("Beads with a partner", (f"{axis} ({scene.unit})", "%"), series, caption, top=100)
