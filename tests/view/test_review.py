"""The report's questions in a real browser, from the crops to the command that applies the answers."""

import shlex

import numpy as np
import polars as pl
import pytest
import tifffile
from pages import click_ink, ink, place, saved_by, text

import kinlink as kl
from kinlink.cli import main
from kinlink.simulation.images import masks, spots

BEFORE, AFTER = "#crops figure:first-child canvas", "#crops figure:last-child canvas"
# The longest step is from (20, 30) to (20, 38), and its rival lands at (31, 30).
CELLS = [np.array([[20.0, 30], [40, 26]]), np.array([[20.0, 38], [31, 30], [42, 26]])]


def labels(frames=CELLS, shape=(60, 70), radius=3):
    return np.stack([masks(shape, each, radius=radius) for each in frames]).astype(np.uint16)


def tracked_masks():
    return kl.track(labels(), kl.Assignment(max_distance=12), labels=True, axes="TYX")


def ask_first(page):
    page.click("#lists button")
    page.wait_for_selector("figcaption:has-text('after')")
    return page


def links(tracks):
    return set(map(tuple, tracks.edges.tolist()))


def test_crops_of_masks_show_the_objects_in_place_and_a_click_answers(show, tmp_path):
    page = ask_first(show(tracks := tracked_masks()))
    assert "holds small crops of your images" in text(page, "#subtitle")
    a, b, rival = (place(ink(page, *what)) for what in ((BEFORE, "teal"), (AFTER, "teal"), (AFTER, "amber")))
    np.testing.assert_allclose([b - a, rival - a], np.array([[8, 0], [0, 11]]) * (b - a)[0] / 8, atol=2)
    click_ink(page, AFTER, "amber")
    assert text(page, "#answered") == "1 answered"
    assert links(kl.correct(tracks, saved_by(page, "#save-answers", tmp_path))) == {(0, 3), (1, 4)}


@pytest.mark.parametrize("spacing", [None, (2, 0.5)])
def test_crops_of_an_image_lie_under_their_marks(show, spacing):
    movie = np.zeros((2, 60, 70), np.uint8)
    movie[0, 19:22, 29:32] = 255
    tracks = kl.track(CELLS, kl.Assignment(max_distance=12), spacing=spacing)
    page = show(kl.Tracks(tracks.points, [[0, 2]]), image=movie)
    ask_first(page)
    middle = page.locator(BEFORE).bounding_box()["width"] / 2
    spot, cross = place(ink(page, BEFORE, "white")), place(ink(page, AFTER, "white"))
    np.testing.assert_allclose(spot, cross, atol=1)
    assert spot[0] < middle


def test_a_stack_is_cropped_in_the_planes_of_its_objects(show):
    movie = np.zeros((2, 20, 40, 40), np.uint8)
    movie[0, 5, 19:22, 9:12] = 255
    movie[:, 15] = 255  # which would hide everything
    page = ask_first(
        show(kl.track([[[5, 20, 10]], [[6, 20, 14]]], kl.Assignment(max_distance=9)), image=movie)
    )
    np.testing.assert_allclose(place(ink(page, BEFORE, "white")), place(ink(page, AFTER, "white")), atol=1)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("y", {(0, 2), (1, 4)}),
        ("n", {(1, 4)}),
        ("d", {(0, 2), (0, 3), (1, 4)}),
        ("b", {(1, 4)}),
        ("n n u u 1 n", {(0, 3)}),
    ],
)
def test_keys_answer_and_undo(show, tmp_path, keys, expected):
    page = ask_first(show(tracks := tracked_masks()))
    for key in keys.split():
        page.keyboard.press(key)
    page.reload()  # which must not lose the answers
    assert links(kl.correct(tracks, saved_by(page, "#save-answers", tmp_path))) == expected


def test_the_shown_command_applies_the_answers_and_the_next_page_keeps_them(show, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    movie = kl.simulation.movie(25, 6, ndim=2, separation=16, step=4).points
    frames = [movie.positions[movie.frames == frame] + 20 for frame in range(6)]
    tifffile.imwrite("my $cells.tif", labels(frames, (130, 130)), imagej=True, metadata={"axes": "TYX"})
    assert main(["track", "my $cells.tif", "--labels", "--report"]) == 0
    page, asked = show(tmp_path / "my $cells_tracks.html"), []
    for _ in range(2):
        ask_first(page)
        assert "% likely" in text(page, "#options")
        assert ink(page, AFTER, "teal")["n"] > 20
        asked.append(text(page, "#selection").partition(". ")[0])
        page.keyboard.press("n")
        answers = saved_by(page, "#save-answers", tmp_path)
        assert main(shlex.split(text(page, "#command"))[1:]) == 0
        page = show(tmp_path / "my $cells_tracks_corrected.html")
    table, corrected = pl.read_csv(answers), kl.load("my $cells_tracks_corrected.csv")
    assert len(set(asked)) == len(table) == 2
    names = (
        corrected.points.table.select("frame", "label").to_numpy()[corrected.edges].reshape(-1, 4).tolist()
    )
    assert not any(
        list(row) in names for row in table.select("frame", "label", "later_frame", "later_label").rows()
    )


def test_detected_spots_get_crops_unless_told_otherwise(tmp_path):
    movie = np.stack([spots((60, 70), each, seed=1) for each in CELLS])
    tracks = kl.track(movie, kl.Assignment(max_distance=12), axes="TYX")
    for crops in (True, False):
        kl.write_report(tracks, tmp_path / "a.html", crops=crops)
        page = (tmp_path / "a.html").read_text("utf-8")
        assert ('"grey": "' in page) == ("holds small crops" in page) == crops


def test_detected_nuclei_are_outlined_on_their_raw_pixels(tmp_path):
    cells = labels([3 * each for each in CELLS], (180, 210), radius=11) > 0
    movie = np.random.default_rng(0).poisson(20 + 200 * cells).astype(np.uint16)
    kl.write_report(kl.track(movie, kl.Flow(max_distance=40), axes="TYX", nuclei=True), tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text("utf-8")
    assert page.count('"grey": "') == page.count('"objects": "') > 0


def test_crops_of_large_noisy_frames_leave_the_page_small(tmp_path):
    random = np.random.default_rng(0)
    tracks = kl.track(list(random.uniform(0, 1500, (3, 70, 2))), kl.Assignment(max_distance=500))
    kl.write_report(tracks, tmp_path / "a.html", image=random.integers(0, 255, (3, 1500, 1500), np.uint8))
    assert (tmp_path / "a.html").stat().st_size < 6e6


@pytest.mark.parametrize("shape", [(2, 20, 20), (2, 70, 30)])
def test_another_movies_image_is_refused(tmp_path, shape):
    with pytest.raises(kl.InvalidInput, match="do not fit"):
        kl.write_report(kl.track(CELLS, kl.Flow()), tmp_path / "a.html", image=np.zeros(shape))


def test_masks_that_are_gone_cost_only_the_crops(tmp_path):
    tifffile.imwrite(tmp_path / "m.tif", labels(), imagej=True, metadata={"axes": "TYX"})
    kl.track(tmp_path / "m.tif", labels=True).save(tmp_path / "a.csv")
    (tmp_path / "m.tif").unlink()
    with pytest.warns(kl.KinlinkWarning, match="no crops"):
        kl.write_report(kl.load(tmp_path / "a.csv"), tmp_path / "a.html")
    assert "holds small crops" not in (tmp_path / "a.html").read_text("utf-8")
