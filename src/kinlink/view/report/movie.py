"""The report's content for the tracks of a movie."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kinlink.analysis.lineages import Pedigree
from kinlink.analysis.movies import Movies
from kinlink.core.arrays import Bools, Floats, Ints
from kinlink.core.tracks import Tracks
from kinlink.formats.tables.own_frames import own_frames
from kinlink.matching.series import Series
from kinlink.tracking.auto.explain.result import AutoTracks
from kinlink.view.report import sample
from kinlink.view.report.charts import percent, with_unit
from kinlink.view.report.checks import movie_checks
from kinlink.view.report.scene import Content, Scene, colouring, lowest

_MOST_BRANCHES = 20_000


def movie_content(tracks: Tracks) -> Content:
    points, edges = tracks.points, tracks.edges
    movies = Movies.of(tracks)
    scene = Scene(points.physical, own_frames(points), movies.ids, points.unit or "")
    family = Pedigree.of(tracks)
    steps = np.linalg.norm(np.diff(scene.positions.take(edges, axis=0), axis=1)[:, 0], axis=1)
    doubts = lowest(-steps if tracks.confidence is None else tracks.confidence)

    sampled = drawn = np.ones(len(points), bool)
    note = ""
    if len(points) > sample.MOST_DRAWN:
        sampled, chosen = sample.sample_of(tracks)
        drawn = sampled.copy()
        radii = scene.radius_around(steps[doubts]).repeat(2)
        drawn[scene.surroundings(edges[doubts].ravel(), radii)] = True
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
        "linkStarts": scene.starts(scene.frames[rows[links[:, 1]]]),
        "colourings": list(_colourings(tracks, scene, family, steps, rows)),
        "note": note,
        "oddFrames": np.unique(scene.frames[_in_odd_frame(tracks)]).astype(float),
        "movies": _movie_menu(movies, rows),
        "endings": _endings(tracks, family.tails[tracks.track_ids[rows]]),
    }
    return {
        "subtitle": f"{len(points):,} detections in {len(scene.frame_numbers):,} frames",
        "alert": "" if len(edges) else "There are no links.",
        "tiles": list(_tiles(tracks, scene, family)),
        "scene": scene.content(rows) | layer,
        "trees": _trees(family, scene, np.isin(family.lineages, tracks.lineage_ids[sampled])),
        "doubts": {
            "title": "Longest steps" if tracks.confidence is None else "Least certain links",
            "links": [_doubt(tracks, scene, link, steps[link], page_rows) for link in doubts],
        },
        "charts": list(movie_checks(tracks, scene, steps, family)),
    }


def _tiles(tracks: Tracks, scene: Scene, family: Pedigree) -> Iterator[tuple[str, str]]:
    yield "tracks", f"{len(family.parents):,}"
    yield "links", f"{len(tracks.edges):,}"
    if family.divides.any():
        yield "divisions", f"{len(tracks.divisions):,}"
        yield "generations", f"{family.generations.max() + 1:,}"
    if len(tracks.edges):
        yield "linked back", percent((tracks.n_predecessors[scene.has_earlier] > 0).mean())
        if tracks.confidence is not None:
            yield "links under 0.5", f"{np.count_nonzero(tracks.confidence < 0.5):,}"


def _colourings(
    tracks: Tracks, scene: Scene, family: Pedigree, steps: Floats, rows: Ints
) -> Iterator[Content]:
    """A link takes the colour of its later row."""
    if isinstance(tracks, Series):
        moved = np.linalg.norm(tracks.cumulative_displacements[rows], axis=1)
        yield colouring(with_unit("displacement", scene.unit), "amount", moved)
    if family.divides.any():
        yield colouring("lineage", "category", tracks.lineage_ids[rows])
        yield colouring("generation", "amount", family.generations[tracks.track_ids[rows]])
    yield colouring("track", "category", tracks.track_ids[rows])
    yield colouring("frame", "amount", scene.frames[rows])
    yield colouring("step length", "amount", np.ma.filled(tracks.per_row(steps)[rows], np.nan))
    if tracks.confidence is not None:
        yield colouring("confidence", "trust", np.ma.filled(tracks.per_row(tracks.confidence)[rows], np.nan))


def _in_odd_frame(tracks: Tracks) -> Bools:
    points = tracks.points
    if isinstance(tracks, Series):
        return np.isin(points.frames if points.times is None else points.times, tracks.unrelated_frames)
    return np.isin(points.frames, getattr(tracks, "odd_frames", ()))


def _movie_menu(movies: Movies, rows: Ints) -> Content | None:
    if not movies.ids.any():
        return None
    names = movies.names(np.unique(movies.ids, return_index=True)[1])
    return {
        "title": ", ".join(map(str, names)),
        "names": [", ".join(map(str, cells)) for cells in zip(*names.values(), strict=True)],
        "ofRow": movies.ids[rows],
    }


def _endings(tracks: Tracks, tails: Ints) -> Content | None:
    """Describe why the track of each drawn row ended, if the method says so."""
    if not isinstance(tracks, AutoTracks):
        return None
    reasons = tracks.columns()["end_reason"]
    names, codes = np.unique(np.ma.filled(reasons[tails], "").astype(str), return_inverse=True)
    return {"names": names.tolist(), "ofRow": codes}


def _doubt(tracks: Tracks, scene: Scene, link: int, step: float, page_rows: Ints) -> Content:
    earlier, later = tracks.edges[link].tolist()
    start, end = scene.frames[[earlier, later]]
    kinds = {
        "division": tracks.n_successors[earlier] > 1,
        "merge": tracks.n_predecessors[later] > 1,
        "gap": tracks.points.frames[later] - tracks.points.frames[earlier] > 1,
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


def _trees(family: Pedigree, scene: Scene, drawn: Bools) -> Content | None:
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
        "firsts": scene.frames[shown.heads].astype(float),
        "lasts": scene.frames[shown.tails].astype(float),
        "movies": scene.movies[shown.heads],
        "places": places,
        "widest": float(places[ranks[ids] == ranks[ids[0]]].max() + 1),
        "note": f"{n_shown:,} with divisions." if whole else f"A sample of {n_shown:,}.",
    }
