import numpy as np
import polars as pl
import pytest

import kinlink as kl

RANDOM = np.random.default_rng(0)
PLACES = RANDOM.uniform(0, 500, (50, 2))


def movie(frames, places):
    return pl.concat(
        pl.DataFrame(each, ["y", "x"]).with_columns(frame=f) for f, each in zip(frames, places, strict=True)
    )


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (movie([0, 0], [PLACES, PLACES + 1]), "in one frame, going by frame.*--time-column"),
        (movie([0, 25], [PLACES, PLACES]), "typically 25 apart.*--frame-step. 25"),
        (movie([0, 1], [PLACES, PLACES + np.array([3, 4])]), "typically 5 away, and max_distance.* is 2"),
    ],
)
def test_a_movie_with_next_to_no_links_says_why(table, cause):
    with pytest.warns(kl.KinlinkWarning, match=f"between 100 points.*{cause}"):
        kl.track(table, kl.Assignment(max_distance=2))


def test_the_one_well_without_links_is_named():
    good, bad = movie([0, 1], [PLACES, PLACES]), movie([0, 1], [PLACES, PLACES + 9])
    with pytest.warns(kl.KinlinkWarning, match="In well B: "):
        kl.track(
            pl.concat([good.with_columns(well=pl.lit("A")), bad.with_columns(well=pl.lit("B"))]),
            kl.Assignment(max_distance=2),
        )


@pytest.mark.filterwarnings("error")
def test_a_linked_movie_raises_no_doubt():
    assert len(kl.track(movie([0, 1], [PLACES, PLACES]), kl.Assignment()).edges) == 50
