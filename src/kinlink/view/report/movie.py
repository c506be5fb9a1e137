"""The report's content for the tracks of a movie."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kinlink.analysis.lineages import Pedigree
from kinlink.core.arrays import Bools, Floats, Ints
from kinlink.core.tracks import Tracks
from kinlink.view.report import sample
from kinlink.view.report.checks import movie_checks
from kinlink.view.report.scene import Content, Scene, colouring, lowest

_MOST_BRANCHES = 20_000


def movie_content(tracks: Tracks) -> Content:
    points, edges = tracks.points, tracks.edges
    scene = Scene(points.physical, points.frames, points.unit or "")
    family = Pedigree.of(tracks)
    steps = np.linalg.norm(np.diff(scene.positions.take(edges, axis=0), axis=1)[:, 0], axis=1)
    doubts = lowest(-steps if tracks.confidence is None else tracks.confidence)

    sampled = drawn = np.ones(len(points), bool)
    note = ""
    if len(points) > sample.MOST_DRAWN:
        sampled, chosen = sample.sample_of(tracks)
        drawn = sampled.copy()
        radii = scene.radius_around(steps[doubts]).repeat(2)
        drawn[sample.surroundings(scene.positions, scene.frames, edges[doubts].ravel(), radii)] = True
        note = sample.note(drawn, chosen)
    rows = scene.in_frame_order(drawn)
    page_rows = np.full(len(points), -1)
    page_rows[rows] = np.arange(len(rows))
    links = page_rows[edges]
    links = links[(links[:, 0] >= 0) & (links[:, 1] >= 0)]
    links = links[np.argsort(links[:, 1], kind="stable")]
    layer = {
        "rows": rows,
        "tracks": tracks.track_ids[rows],
        "lineages": tracks.lineage_ids[rows],
        "links": links,
        "linkStarts": scene.starts(points.frames[rows[links[:, 1]]]),
        "colourings": list(_colourings(tracks, family, steps, rows)),
        "note": note,
    }
    return {
        "subtitle": f"{len(points):,} detections in {len(scene.frame_numbers):,} frames",
        "alert": "" if len(edges) else "There are no links.",
        "tiles": list(_tiles(tracks, family)),
        "scene": scene.content(rows) | layer,
        "trees": _trees(family, np.isin(family.lineages, tracks.lineage_ids[sampled])),
        "doubts": {
            "title": "Longest steps" if tracks.confidence is None else "Least certain links",
            "links": [_doubt(tracks, scene, link, steps[link], page_rows) for link in doubts],
        },
        "charts": list(movie_checks(tracks, scene, steps, family)),
    }


def _tiles(tracks: Tracks, family: Pedigree) -> Iterator[tuple[str, str]]:
    yield "tracks", f"{len(family.parents):,}"
    yield "links", f"{len(tracks.edges):,}"
    if family.divides.any():
        yield "divisions", f"{len(tracks.divisions):,}"
        yield "generations", f"{family.generations.max() + 1:,}"
    frames = tracks.points.frames
    if len(tracks.edges):
        yield "link back", f"{(tracks.n_predecessors[frames > frames.min()] > 0).mean():.1%}"
        if tracks.confidence is not None:
            yield "links under 0.5", f"{np.count_nonzero(tracks.confidence < 0.5):,}"


def _colourings(tracks: Tracks, family: Pedigree, steps: Floats, rows: Ints) -> Iterator[Content]:
    """A link takes the colour of its later row."""
    if family.divides.any():
        yield colouring("lineage", "category", tracks.lineage_ids[rows])
        yield colouring("generation", "amount", family.generations[tracks.track_ids[rows]])
    yield colouring("track", "category", tracks.track_ids[rows])
    yield colouring("frame", "amount", tracks.points.frames[rows])
    yield colouring("step length", "amount", np.ma.filled(tracks.per_row(steps)[rows], np.nan))
    if tracks.confidence is not None:
        yield colouring("confidence", "trust", np.ma.filled(tracks.per_row(tracks.confidence)[rows], np.nan))


def _doubt(tracks: Tracks, scene: Scene, link: int, step: float, page_rows: Ints) -> Content:
    earlier, later = tracks.edges[link].tolist()
    start, end = scene.frames[[earlier, later]]
    kinds = {
        "division": tracks.n_successors[earlier] > 1,
        "merge": tracks.n_predecessors[later] > 1,
        "gap": end - start > 1,
    }
    what = " · ".join([f"row {earlier} → {later}", *(kind for kind, holds in kinds.items() if holds)])
    chance = "" if tracks.confidence is None else f"{tracks.confidence[link]:.2f}"
    length = f"{step:.3g} {scene.unit}".strip()
    return scene.focus(earlier, later, float(scene.radius_around(np.array(step)))) | {
        "earlier": int(page_rows[earlier]),
        "later": int(page_rows[later]),
        "value": chance or f"{step:.3g}",
        "what": what,
        "when": f"frame {end}",
        "message": f"Link from {what} · step {length}{chance and f' · confidence {chance}'}. "
        f"Rings are the points of frame {start}.",
    }


def _trees(family: Pedigree, drawn: Bools) -> Content | None:
    """Lay out the drawn lineages that divide, largest first."""
    dividing = np.bincount(family.lineages, family.divides) > 0
    ids = np.flatnonzero(drawn & dividing[family.lineages])
    if len(ids) == 0:
        return None
    ranks = np.argsort(np.argsort(-np.bincount(family.lineages), kind="stable"))[family.lineages]
    ids = ids[np.argsort(ranks[ids], kind="stable")][:_MOST_BRANCHES]
    shown = family.subset(ids)
    places = replace(shown, lineages=ranks[ids]).tree_positions()
    n_shown, whole = len(np.unique(shown.lineages)), len(ids) == np.count_nonzero(dividing[family.lineages])
    return {
        "ids": ids,
        "lineages": shown.lineages,
        "parents": shown.parents,
        "firsts": shown.first_frames.astype(float),
        "lasts": shown.last_frames.astype(float),
        "places": places,
        "widest": float(places[ranks[ids] == ranks[ids[0]]].max() + 1),
        "note": f"{n_shown:,} with divisions." if whole else f"{len(ids):,} tracks of {n_shown:,} of them.",
    }
