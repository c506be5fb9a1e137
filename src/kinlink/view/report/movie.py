"""The report's content for the tracks of a movie."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from kinlink.analysis.lineages import Pedigree
from kinlink.analysis.movies import Movies
from kinlink.api.corrections import is_by_auto
from kinlink.core.arrays import Bools, Floats, Ints
from kinlink.core.tracks import Tracks
from kinlink.formats.tables.own_frames import own_frames
from kinlink.matching.series import Series
from kinlink.view.report import sample
from kinlink.view.report.charts import EVEN_ODDS, percent
from kinlink.view.report.checks import movie_checks
from kinlink.view.report.crops import Pictures
from kinlink.view.report.review import Review
from kinlink.view.report.scene import Content, Scene, colouring, unit_of

_MOST_BRANCHES = 20_000


def movie_content(tracks: Tracks, pictures: list[Pictures], saved_as: Path | None) -> Content:
    points, edges = tracks.points, tracks.edges
    movies = Movies.of(tracks)
    scene = Scene(points.physical, own_frames(points), movies.ids, unit_of(points))
    family = Pedigree.of(tracks)
    steps = np.linalg.norm(np.diff(scene.positions.take(edges, axis=0), axis=1)[:, 0], axis=1)
    review = Review(tracks, scene, family)

    sampled = drawn = np.ones(len(points), bool)
    note = ""
    if len(points) > sample.MOST_DRAWN:
        sampled, chosen = sample.sample_of(tracks)
        drawn = sampled.copy()
        drawn[scene.surroundings(review.rows)] = True
        note = sample.note(drawn, chosen)
    rows = scene.in_frame_order(drawn & ~np.isin(np.arange(len(points)), tracks.settings.get("dropped", ())))
    page_rows = np.full(len(points), -1)
    page_rows[rows] = np.arange(len(rows))
    links = page_rows[edges]
    links = links[(links[:, 0] >= 0) & (links[:, 1] >= 0)]
    links = links[np.argsort(links[:, 1], kind="stable")]
    reasons, reason_of_track = review.end_reasons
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
        "endings": {"names": reasons, "ofRow": reason_of_track[tracks.track_ids[rows]]},
    }
    subtitle = [
        f"{len(points):,} detections in {len(scene.frame_numbers):,} frames",
        f"lengths: {scene.unit}",
    ]
    if pictures and len(review.rows):
        subtitle.append("this page holds small crops of your images")
    return {
        "subtitle": " · ".join(subtitle),
        "alert": "" if len(edges) else "There are no links.",
        "tiles": list(_tiles(tracks, scene, family)),
        "scene": scene.content(rows) | layer,
        "lineageTrees": _lineage_trees(family, scene, np.isin(family.lineages, tracks.lineage_ids[sampled])),
        "charts": list(movie_checks(tracks, scene, steps, family)),
    } | review.content(page_rows, pictures, saved_as)


def _tiles(tracks: Tracks, scene: Scene, family: Pedigree) -> Iterator[tuple[str, str]]:
    yield "tracks", f"{len(family.parents):,}"
    yield "links", f"{len(tracks.edges):,}"
    if family.divides.any():
        yield "divisions", f"{len(tracks.divisions):,}"
        yield "generations", f"{family.generations.max() + 1:,}"
    if len(tracks.edges):
        yield "linked to an earlier frame", percent((tracks.n_predecessors[scene.has_earlier] > 0).mean())
        if tracks.confidence is not None and is_by_auto(tracks):
            yield "links expected to be false", f"{(1 - tracks.confidence).sum():,.0f}"
        elif tracks.confidence is not None:
            yield (
                f"links under {EVEN_ODDS:.0%} likely",
                f"{np.count_nonzero(tracks.confidence < EVEN_ODDS):,}",
            )


def _colourings(
    tracks: Tracks, scene: Scene, family: Pedigree, steps: Floats, rows: Ints
) -> Iterator[Content]:
    """A link takes the colour of its later row."""
    if isinstance(tracks, Series):
        moved = np.linalg.norm(tracks.cumulative_displacements[rows], axis=1)
        yield colouring("displacement", "amount", moved, scene.unit)
    if family.divides.any():
        yield colouring("lineage", "category", tracks.lineage_ids[rows])
        yield colouring("generation", "amount", family.generations[tracks.track_ids[rows]])
    yield colouring("track", "category", tracks.track_ids[rows])
    yield colouring("frame", "amount", scene.frames[rows])

    def per_row(values: Floats) -> Floats:
        return np.ma.filled(tracks.per_row(values)[rows], np.nan)

    yield colouring("step length", "amount", per_row(steps), scene.unit)
    if tracks.confidence is not None:
        yield colouring("confidence", "trust", 100 * per_row(tracks.confidence), "%")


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


def _lineage_trees(family: Pedigree, scene: Scene, drawn: Bools) -> Content | None:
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
