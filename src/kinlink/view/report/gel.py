"""The report's content for the beads of a gel: displacement arrows and strain."""

from collections.abc import Iterator

import numpy as np

from kinlink.core.arrays import Bools, Floats, Ints
from kinlink.core.matches import Matches
from kinlink.formats.tables.saved_matches import SavedMatches
from kinlink.mechanics.deformation import deformation
from kinlink.view.report.charts import EVEN_ODDS, histogram, lines, percent
from kinlink.view.report.scene import Content, Scene, as_xyz, colouring, unit_of

MOST_ARROWS = 20_000
_PAIRS_LISTED = 100
_LAYERS = 20
_NEIGHBOURS_AROUND = 4.0  # how far a close-up reaches, in distances between neighbours
_LONG = 0.98  # the quantile of a long arrow
_NEIGHBOURS_PASSED = 3.0  # by a long arrow


def gel_content(matches: Matches) -> Content:
    before = matches.before
    zeros = np.zeros(len(before), np.int64)
    scene = Scene(before.physical, zeros, zeros, unit_of(before))
    lengths = np.linalg.norm(matches.displacements, axis=1)
    orders = {"Least certain pairs": matches.confidence, "Largest moves": -lengths}
    listed = {title: np.argsort(keys, kind="stable")[:_PAIRS_LISTED] for title, keys in orders.items()}
    drawn, note = np.ones(len(before), bool), ""
    if len(before) > MOST_ARROWS:
        drawn = np.random.default_rng(0).permutation(len(before)) < MOST_ARROWS
        drawn[scene.surroundings(matches.pairs[np.concatenate([*listed.values()]), 0])] = True
        note = (
            f"Drawing a sample, {drawn.sum():,} of {len(drawn):,} beads: a random choice, and those around "
            "the listed pairs. Strain is shown at these. The figures, lists and other charts use every bead."
        )
    rows = np.flatnonzero(drawn)
    pairs = drawn[matches.pairs[:, 0]]
    page_rows = np.searchsorted(rows, matches.pairs[pairs, 0])

    def per_bead(values: Floats) -> Floats:
        spread = np.full((len(rows), *values.shape[1:]), np.nan)
        spread[page_rows] = values
        return spread

    largest, dilation = _strains(matches, pairs)
    change = "volume change" if len(matches.axes) == 3 else "area change"
    colourings = [
        colouring("displacement", "amount", per_bead(lengths[pairs]), scene.unit),
        colouring("largest strain", "amount", per_bead(largest), "%"),
        colouring(change, "signed", per_bead(dilation), "%"),
        colouring("confidence", "trust", 100 * per_bead(matches.confidence[pairs]), "%"),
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
    subtitle = (
        "A saved table of pairs" if saved else f"{len(before):,} beads before, {len(matches.after):,} after"
    )
    return {
        "subtitle": f"{subtitle} · lengths: {scene.unit}",
        "alert": matches.doubt or "",
        "tiles": list(_tiles(matches, lengths, scene.unit)),
        "scene": scene.content(rows) | layer,
        "lists": [
            {
                "title": title,
                "groups": [{"items": [_entry(matches, scene, n, named[n], rows) for n in chosen]}],
            }
            for title, chosen in listed.items()
        ],
        "charts": list(_checks(matches, lengths, largest[np.isfinite(largest)], scene))
        if len(matches)
        else [],
    }


def _strains(matches: Matches, pairs: Bools) -> tuple[Floats, Floats]:
    """Return the size of the largest principal strain, and the change of volume, in percent."""
    largest = np.full(np.count_nonzero(pairs), np.nan)
    if matches.failed or len(largest) == 0:
        return largest, largest
    found = deformation(matches, None if pairs.all() else matches.positions[pairs])
    known = np.isfinite(found.strain).all(axis=(1, 2))
    largest[known] = np.abs(np.linalg.eigvalsh(found.strain[known])).max(axis=1)
    return 100 * largest, 100 * (found.volume_ratio - 1)


def _gain(lengths: Floats, scene: Scene) -> float:
    """Lengthen the arrows until the long ones reach past a few neighbours."""
    long = float(np.quantile(lengths, _LONG)) if len(lengths) else 0.0
    apart = scene.separation * max(1, len(scene.positions) / MOST_ARROWS) ** (1 / scene.positions.shape[1])
    return float(2 ** np.rint(np.log2(max(1, _NEIGHBOURS_PASSED * apart / long)))) if long else 1.0


def _tiles(matches: Matches, lengths: Floats, unit: str) -> Iterator[tuple[str, str]]:
    is_whole = not isinstance(matches, SavedMatches)
    yield "pairs", f"{len(matches):,}"
    if is_whole:
        for when, beads in (("before", matches.before), ("after", matches.after)):
            yield f"unpaired of {len(beads):,} {when}", f"{len(beads) - len(matches):,}"
    if len(matches):
        yield f"largest move ({unit})", f"{lengths.max():.3g}"
    if len(matches) and is_whole:
        if matches.at_rest is not None or matches.drift.any():
            yield f"drift removed ({unit})", f"{np.linalg.norm(matches.drift):.3g}"
        else:
            yield "drift", "not removed"
        yield "rotation", f"{matches.rotation_angle:.2f}°"


def _entry(matches: Matches, scene: Scene, pair: int, named: Ints, rows: Ints) -> Content:
    row, length = int(matches.pairs[pair, 0]), float(np.linalg.norm(matches.displacements[pair]))
    what, moved = f"row {named[0]} → {named[1]}", f"moved {scene.length(length)}"
    sure = percent(matches.confidence[pair])
    return scene.close_up([row], max(_NEIGHBOURS_AROUND * scene.separation, 2 * length)) | {
        "frames": [0, 0],
        "marks": [{"row": int(np.searchsorted(rows, row)), "text": what}],
        "value": sure,
        "what": what,
        "when": moved,
        "message": f"Pair of {what} · {moved} · confidence {sure}. "
        "A correct arrow looks like its neighbours.",
    }


def _checks(matches: Matches, lengths: Floats, strains: Floats, scene: Scene) -> Iterator[Content]:
    if not isinstance(matches, SavedMatches):
        yield _paired_share(matches, scene)
    caption = f"Median {scene.length(np.median(lengths))}; "
    caption += f"nearest neighbours are {scene.length(scene.separation)} apart."
    yield histogram("Displacements", f"length ({scene.unit})", lengths, caption)
    if len(strains):
        caption = f"Median {np.median(strains):.3g}%: Green-Lagrange strain, along its main axis."
        yield histogram("Largest strain", "strain (%)", strains, caption)
    n_unsure = np.count_nonzero(matches.confidence < EVEN_ODDS)
    caption = f"Pairs under {EVEN_ODDS:.0%}: {n_unsure:,}."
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
