import numpy as np
import polars as pl
import pytest
import tifffile

import kinlink as kl
from kinlink.api.corrections import corrections_of, with_corrections
from kinlink.cli import main
from kinlink.formats.corrections import Correction
from kinlink.simulation.images import masks

# Three objects that move right, one above the other: rows 0-2, 3-5 and 6-8 are frames 0, 1 and 2.
FRAMES = [[[y, 10.0 + 2 * frame] for y in (10, 25, 40)] for frame in range(3)]
CROSSED = {"force": [(0, 4)], "forbid": [(5, 8)], "drop": [6]}


def links(tracks):
    return set(map(tuple, tracks.edges.tolist()))


def placed(tracks):
    places = np.column_stack((tracks.points.frames, tracks.points.positions[:, 0] // 5))
    return {tuple(link.ravel()) for link in places[tracks.edges]}


def segmentation(frames=FRAMES, shift=0, seed=None):
    """With a ``seed``, each frame is numbered anew."""
    random = np.random.default_rng(seed)
    frames = [each if seed is None else random.permutation(each) for each in frames]
    return np.stack([masks((55, 40), np.add(each, shift), radius=4) for each in frames]).astype(np.uint16)


def of_masks(movie):
    return kl.track(movie, labels=True, axes="TYX")


def written(tmp_path, text):
    (tmp_path / "corrections.csv").write_text(text)
    return tmp_path / "corrections.csv"


@pytest.fixture
def corrected(tmp_path):
    tracks = of_masks(segmentation()).solve_again(**CROSSED)
    kl.save_corrections(tracks, tmp_path / "corrections.csv")
    return tracks


def test_the_file_is_a_small_readable_table(corrected, tmp_path):
    assert (tmp_path / "corrections.csv").read_text().splitlines() == [
        "action,frame,label,y,x,within,later_frame,later_label,later_y,later_x,later_within",
        "unlink,1,3,40.0,12.0,6.0,2,3,40.0,14.0,6.0",
        "link,0,1,10.0,10.0,6.0,1,2,25.0,12.0,6.0",
        "drop,2,1,10.0,14.0,6.0,,,,,",
    ]


@pytest.mark.parametrize("seed", range(3))
def test_corrections_survive_a_new_segmentation_with_other_labels(corrected, tmp_path, seed):
    again = kl.correct(of_masks(segmentation(shift=1, seed=seed)), tmp_path / "corrections.csv")
    assert placed(again) == placed(corrected) != placed(of_masks(segmentation()))


def test_corrections_survive_sorting_and_the_loss_of_labels(corrected, tmp_path):
    table = corrected.points.table.drop("label").sample(fraction=1, shuffle=True, seed=0)
    assert placed(kl.correct(kl.track(table, spacing=0.3), tmp_path / "corrections.csv")) == placed(corrected)


def test_an_object_that_is_gone_is_reported_and_its_neighbour_spared(tmp_path):
    fragment = [*FRAMES[:2], [*FRAMES[2], [25, 17]]]
    kl.save_corrections(kl.track(fragment).solve_again(drop=[9], forbid=[(0, 3)]), tmp_path / "a.csv")
    with pytest.warns(kl.KinlinkWarning, match=r"2 of a.csv \(drop\) .* frame 2 has no object at y 25, x 17"):
        again = kl.correct(kl.track(FRAMES), tmp_path / "a.csv")
    assert corrections_of(again) == [Correction("unlink", (0, 3))]


def test_an_object_that_is_now_two_is_reported(corrected, tmp_path):
    halves = [FRAMES[0], FRAMES[1], [[8, 14], [12, 14], *FRAMES[2][1:]]]
    with pytest.warns(kl.KinlinkWarning, match="frame 2 has two objects at y 10, x 14"):
        kl.correct(kl.track(halves), tmp_path / "corrections.csv")


@pytest.mark.parametrize(
    "text",
    [
        "action,frame,label,later_frame,later_label\nlink,0,1,1,2\n",
        "action,frame,y,x,later_frame,later_y,later_x\nlink,1,24,12,0,11,9\n",
        "Action;Frame;Y;X;Later Frame;Later Y;Later X;note\nLink;0;10,5;10;1;25;12,5;sure\n",
    ],
)
def test_a_file_can_be_written_by_hand(tmp_path, text):
    assert (0, 4) in links(kl.correct(of_masks(segmentation()), written(tmp_path, text)))


def test_the_later_of_two_answers_holds_also_against_an_earlier_round(corrected, tmp_path):
    file = written(tmp_path, "action,frame,label,later_frame,later_label\nlink,0,3,1,2\nlink,0,2,1,2\n")
    with pytest.warns(kl.KinlinkWarning, match="Correction 1 .* a later one contradicts it"):
        again = kl.correct(corrected, file)
    assert again.parents[4] == 1
    assert (5, 8) not in links(again)


def test_a_link_beyond_the_users_own_limit_is_reported_and_the_rest_applied(corrected, tmp_path):
    with pytest.warns(kl.KinlinkWarning, match="made with max_distance 5, and this link needs 15.1"):
        again = kl.correct(kl.track(FRAMES, kl.Auto(max_distance=5)), tmp_path / "corrections.csv")
    assert [each.action for each in corrections_of(again)] == ["unlink", "drop"]


def test_wells_and_frames_go_by_the_users_own_names(tmp_path):
    one = kl.Points.from_frames(FRAMES).table.with_columns(frame=100 + 10 * pl.col("frame"))
    table = pl.concat(one.with_columns(well=pl.lit(name)) for name in ("A1", '=B,"2"'))
    kl.save_corrections(kl.track(table).solve_again(forbid=[(9, 12)]), tmp_path / "a.csv")
    assert pl.read_csv(tmp_path / "a.csv").select("frame", "well").rows() == [(100, '\'=B,"2"')]
    assert corrections_of(kl.correct(kl.track(table.reverse()), tmp_path / "a.csv")) == [("unlink", (8, 5))]


@pytest.mark.parametrize("seed", range(20))
def test_in_other_methods_tracks_the_last_word_holds_and_no_other_link_changes(seed):
    random, tracks = np.random.default_rng(seed), kl.simulation.movie(4, 4, division_rate=0.2, seed=seed)
    frames, named, result = tracks.points.frames, set(), tracks
    for action in random.choice(["link", "link", "unlink", "drop"], 8):
        frame = random.integers(3)
        a, b = (int(random.choice(np.flatnonzero(frames == each))) for each in (frame, frame + 1))
        result = with_corrections(result, [Correction(action, (a,) if action == "drop" else (a, b))])
        named |= {a, b}
        assert ((a, b) in links(result)) == (action == "link")
        assert action != "drop" or a not in result.edges
        assert result.n_predecessors.max() <= 1 and result.n_successors.max() <= 2
    assert all(named & set(link) for link in links(result) ^ links(tracks))


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.geff", "a.xml"])
def test_a_saved_result_is_solved_again_and_written_back_to_its_masks(tmp_path, name):
    tifffile.imwrite(tmp_path / "m.tif", movie := segmentation(), imagej=True, metadata={"axes": "TYX"})
    tracks = kl.track(tmp_path / "m.tif", kl.Auto(max_distance=20), labels=True)
    tracks.solve_again(forbid=[(2, 5)]).save(tmp_path / name)
    loaded = kl.load(tmp_path / name)
    rows = np.lexsort((loaded.points.positions[:, 0], loaded.points.frames)).tolist()
    again = loaded.solve_again(force=[(rows[0], rows[4])], drop=[rows[8]])
    assert placed(again) == placed(tracks.solve_again(forbid=[(2, 5)], force=[(0, 4)], drop=[8]))
    assert again.settings["max_distance"] == 20
    assert not [column for column in again.table.columns if column.endswith("_input")]
    again.save(tmp_path / "out.tif")
    painted, movie[2][movie[2] == 3] = tifffile.imread(tmp_path / "out.tif"), 0
    np.testing.assert_array_equal(painted > 0, movie > 0)
    assert painted[1, 25, 12] == again.track_ids[rows[4]] + 1


def test_a_saved_result_of_another_method_is_edited_again_and_again(tmp_path):
    kl.track(FRAMES, kl.Assignment(max_distance=5)).save(tmp_path / "a.csv")
    loaded = kl.load(tmp_path / "a.csv")
    assert links(loaded.solve_again(force=[(4, 0)]).solve_again(drop=[8])) == {(0, 4), (2, 5), (3, 6), (4, 7)}
    for wrong, cause in [([(0, 9)], "not between rows"), ([(0, 1)], "one frame"), ([0, 1], "pairs")]:
        with pytest.raises(kl.InvalidOption, match=cause):
            loaded.solve_again(force=wrong)


def test_the_command_says_what_it_did_and_what_did_not_fit(tmp_path, capsys):
    kl.track(FRAMES).save(tmp_path / "a.csv")
    file = written(tmp_path, "action,frame,y,x\ndrop,2,40,14\ndrop,7,40,14\n")
    assert main(["correct", str(tmp_path / "a.csv"), str(file)]) == 0
    printed = capsys.readouterr()
    assert "1 dropped as false" in printed.out
    assert "0 added, 1 removed" in printed.out
    assert "Correction 2 of corrections.csv (drop) is left out: frame 7 has no object" in printed.err
    assert 8 not in kl.load(tmp_path / "a_corrected.csv").edges


@pytest.mark.parametrize(
    ("text", "output", "cause"),
    [
        ("frame,y,x\n0,1,1\n", "b.csv", "has no column action"),
        ("action,frame,y,x\nmerge,0,1,1\n", "b.csv", "Write link, unlink or drop"),
        ("action,frame,y,x\ndrop,0,10,10\n", "corrections.csv", "never overwritten"),
        ("action,frame,y,x\ndrop,0,10,10\n", "a.csv", "never overwritten"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(tmp_path, capsys, text, output, cause):
    kl.track(FRAMES).save(tmp_path / "a.csv")
    file = written(tmp_path, text)
    before = {each: each.read_bytes() for each in tmp_path.iterdir()}
    assert main(["correct", str(tmp_path / "a.csv"), str(file), "-o", str(tmp_path / output)]) == 1
    assert cause in capsys.readouterr().err
    assert {each: each.read_bytes() for each in tmp_path.iterdir()} == before
