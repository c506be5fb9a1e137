"""Searches the columns that are not named like movies for any that tell movies apart all the same."""

import re
from collections.abc import Iterator
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Floats, Ints
from kinlink.core.times import first_of_runs
from kinlink.formats.reading import spelled
from kinlink.formats.tables.column_names import DEPTHS, matching
from kinlink.formats.tables.movie_evidence import Sample, Verdict, judge_in_turn, judge_side_by_side
from kinlink.formats.tables.partitions import ranks_of, refined, timing_of

MOVIE_NAME = "(metadata)?({})(id|idx|index|name|no|nr|num|number)?"
_IMAGES = "(image|file|path|url|stack).*|.*(image|file|path)(name)?"
_HINTS = f"{_IMAGES}|{MOVIE_NAME.format('group|ch|channel|source|block|row|col|column|run|acquisition')}"
_OF_OBJECTS = (
    "(?!.*genotype).*(type|class|state|phase|fate|generation|species|population|area|size|radius|intensity|quality|reason)"
    f"|(track|traj|lineage|tree|root|parent|particle|spot|object|link).*|id|tid|[xyz]|{DEPTHS}"
)
_FILE_NAME = re.compile(r".*\w\.[A-Za-z]\w{1,3}(:.*)?")

_ROWS_SCREENED = 2000
_ROWS_JUDGED = 30_000
_FEWEST_FRAMES_JUDGED = 3
_ROWS_A_VALUE = 3  # a movie has at least so many
_FEWEST_A_FRAME = 2.5  # points. With fewer, a value may stand for one object.
_SPARSE_MOVIE = 100  # frames, from which a value that has several points in some is a movie all the same


def candidate_columns(frame: nw.DataFrame[Any], time_column: str | None) -> list[str]:
    """Return the columns with few values and no empty cell, those with the most values first."""

    def screened() -> Iterator[tuple[int, str]]:
        taken = {time_column, *matching(frame.columns, _OF_OBJECTS)}
        for name in (name for name in frame.columns if name not in taken):
            cells = frame.get_column(name)
            if cells.dtype.is_nested() or cells.dtype.is_boolean() or cells.dtype == nw.Unknown:
                continue
            head = cells[:_ROWS_SCREENED].to_numpy()
            spread = cells[np.linspace(0, len(cells) - 1, min(len(cells), _ROWS_SCREENED)).astype(np.int64)]
            values = spread.to_numpy()
            if values.dtype == object and not all(isinstance(each, str | int | float) for each in values):
                continue
            n_values = spread.n_unique()
            are_few = _ROWS_A_VALUE * min(n_values, len(first_of_runs(head))) <= len(head)
            if n_values > 1 and are_few and not cells.is_null().any():
                yield -n_values, name

    return [name for _, name in sorted(screened(), key=lambda each: each[0])]


def rows_to_judge(times: NDArray[Any], positions: Floats) -> Ints:
    """Return the rows of the first frames; of very full ones, those of a strip."""
    distinct = np.unique(times[first_of_runs(times)])
    n_frames = max(_FEWEST_FRAMES_JUDGED, len(distinct) * _ROWS_JUDGED // len(times))
    rows = np.flatnonzero(times <= distinct[:n_frames][-1])
    if len(rows) > 2 * _ROWS_JUDGED:
        rows = rows[np.sort(np.argpartition(positions[rows, -1], _ROWS_JUDGED)[:_ROWS_JUDGED])]
    return rows


def judge_column(
    cells: nw.Series[Any], rows: Ints, times: NDArray[Any], positions: Floats, movies: Ints
) -> Verdict | str:
    """Return what the points of ``rows`` say of a column, or a question that ``group_by`` cannot answer."""
    ranks = np.unique(times[rows], return_inverse=True)[1]
    known = np.unique(movies[rows], return_inverse=True)[1]
    sample = Sample(positions[rows], ranks, known, refined(known, ranks_of(cells[rows])))
    part_frames = refined(sample.parts, ranks)
    n_parts, n_frames, n_part_frames = (
        int(each.max()) + 1 for each in (sample.parts, refined(known, ranks), part_frames)
    )
    is_file = bool(matching([cells.name], _IMAGES) or _FILE_NAME.fullmatch(str(cells[0])))
    is_filled = len(rows) >= _FEWEST_A_FRAME * n_part_frames
    if n_part_frames == n_frames:  # one value a frame
        if not is_filled or (n_parts == n_frames and ranks.max() > 0 and len(rows) == len(times)):
            return Verdict.ONE_MOVIE
        return _judge_whole(cells, times, positions, movies)
    if n_parts == n_part_frames and ranks.max() > 0:  # no value lasts
        if is_file and is_filled and positions.shape[1] == 2 and n_part_frames >= 2 * n_frames - 1:
            return (
                f"Each frame has points from several images, as {cells.name!r} shows, so the table may "
                f"hold several movies. Add a column named movie, or set {spelled('group_by')} to none."
            )
        return Verdict.ONE_MOVIE
    # The commonest value would outweigh a rare mark, such as one for dead cells.
    rare = sample.parts != np.bincount(sample.parts).argmax()
    all_filled = is_filled and rare.sum() >= _FEWEST_A_FRAME * len(np.unique(part_frames[rare]))
    is_hinted = is_file or bool(matching([cells.name], _HINTS))
    is_sparse_movie = (
        n_part_frames >= _SPARSE_MOVIE * n_parts
        and n_part_frames < len(rows) < _FEWEST_A_FRAME * n_part_frames
    )
    verdict = judge_side_by_side(sample) if all_filled or is_sparse_movie else Verdict.UNKNOWN
    if verdict is Verdict.UNKNOWN and (is_hinted or is_filled or is_sparse_movie):
        parts = refined(movies, ranks_of(cells))
        one_after_another = len(first_of_runs(parts)) == parts.max() + 1
        if (is_hinted or one_after_another) and all(timing_of(parts, movies, times)):
            return Verdict.DOUBTFUL
    return verdict


def _judge_whole(cells: nw.Series[Any], times: NDArray[Any], positions: Floats, movies: Ints) -> Verdict:
    """Judge a column with one value a frame, whose movies follow one another or are visited in turn."""
    parts = refined(movies, ranks_of(cells))
    if parts.max() == movies.max() or not timing_of(parts, movies, times)[0]:
        return Verdict.ONE_MOVIE
    return judge_in_turn(Sample(positions, np.unique(times, return_inverse=True)[1], movies, parts))
