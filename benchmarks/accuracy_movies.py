"""How well a table's movies are told from a column whose name says nothing.

    python -m benchmarks.accuracy_movies DATA

Each set in DATA/cells and DATA/particles is cut into stretches. Joined with their frames counted from 0, they
are several movies, which must be split or asked about. One stretch with a column that describes its objects
is one movie, and none of its true links may be cut.
"""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

import kinlink as kl

_FRAMES = 12


def _stretch(table: pl.DataFrame, share: float) -> pl.DataFrame:
    frames = table["frame"].unique().sort()
    chosen = frames[int(share * max(len(frames) - _FRAMES, 0)) :][:_FRAMES]
    return table.filter(pl.col("frame").is_in(chosen.implode())).with_columns(pl.col("frame").rank("dense"))


def _descriptions(table: pl.DataFrame, parents: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    random, n = np.random.default_rng(0), len(table)
    divides = np.bincount(parents[parents >= 0], minlength=n) > 1
    lasting, generation, state = random.integers(0, 3, n), random.integers(0, 2, n), random.integers(0, 2, n)
    for row in np.argsort(table["frame"].to_numpy()):
        if (parent := parents[row]) >= 0:
            lasting[row], generation[row] = lasting[parent], generation[parent] + divides[parent]
            state[row] = state[parent] ^ (random.random() < 0.05)
    yield "a lasting cell type", lasting
    yield "a generation", generation
    yield "a state that changes in 5% of steps", state
    yield "noise", random.integers(0, 4, n)
    yield "a half of the field", (table["x"] > table["x"].median()).cast(int).to_numpy()


def _outcome(table: pl.DataFrame, tags: np.ndarray) -> str:
    groups = kl.read_points(table.drop("id", "parent_id").with_columns(tag=tags)).group_by
    return "asked" if groups is None else "split" if groups else "one movie"


def main(data: Path) -> None:
    outcomes: dict[str, Counter[str]] = {}
    for path in sorted([*data.glob("cells/*.csv*"), *data.glob("particles/*.csv*")]):
        whole = pl.read_csv(path)
        if "parent_id" not in whole.columns or whole["frame"].n_unique() < 3 * _FRAMES:
            continue
        whole = whole.select(pl.selectors.by_name("id", "parent_id", "frame", *"zyx", require_all=False))
        for shares in ((0.3, 1.0), (0.0, 0.5, 1.0)):
            parts = [_stretch(whole, share) for share in shares]
            tags = np.repeat(range(len(parts)), list(map(len, parts)))
            outcomes.setdefault("several movies", Counter())[_outcome(pl.concat(parts), tags)] += 1
        for one in parts[1:]:
            rows = {name: row for row, name in enumerate(one["id"])}
            parents = np.array([rows.get(name, -1) for name in one["parent_id"]])
            for kind, tags in _descriptions(one, parents):
                outcome = _outcome(one, tags)
                if outcome == "split":
                    outcome += (
                        ", cutting links" if (tags != tags[parents])[parents >= 0].any() else ", no link cut"
                    )
                outcomes.setdefault(kind, Counter())[outcome] += 1
    for kind, counts in outcomes.items():
        print(f"{kind}: {', '.join(f'{count} {outcome}' for outcome, count in sorted(counts.items()))}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
