"""The report's scene, lineages, charts and texts, in a real browser."""

import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from pages import SETTLE, click_at, click_ink, drag, ink, place, saved_by, text, tiles
from PIL import Image
from scipy import ndimage
from scipy.spatial import KDTree

import kinlink as kl
from kinlink.api.saved import load_result
from kinlink.cli import main
from kinlink.view.report import gel, sample


def family():
    """One cell divides in frame 5 and its right daughter in frame 8. One far to the right never does."""
    lone = [0, 90]
    frames = [[[0, 0], lone]] * 5 + [[[0, -9], [0, 9], lone]] * 3 + [[[0, -9], [-4, 9], [4, 9], lone]] * 2
    points = kl.Points.from_frames(frames)
    parents = [0, 1, 2, 3, 4, 5, 6, 7, 8, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 17, 18, 19, 20, 21, 22]
    return kl.Tracks(points, np.column_stack((parents, np.arange(2, len(points)))))


def doubtful(tracks):
    return kl.Tracks(tracks.points, tracks.edges, np.random.default_rng(0).random(len(tracks.edges)))


def stretched(n_beads=600, ndim=3):
    """A gel that is 2% longer along x."""
    before = np.random.default_rng(0).uniform(-50, 50, (n_beads, ndim))
    frames = (kl.Points.from_frames([each]) for each in (before, before * [1, 1, 1.02][-ndim:]))
    return kl.Matches(*frames, np.arange(n_beads).repeat(2), np.linspace(1, 0.2, n_beads), np.zeros(ndim))


def test_the_slider_moves_a_point_as_it_moves_in_the_image(show):
    page = show(kl.track([[[0, 0]], [[0, 4]], [[4, 4]]], kl.Assignment(max_distance=5)))
    page.fill("#trail", "0")
    places = []
    for frame in range(3):
        page.fill("#time", str(frame))
        places.append(ink(page))
    rightwards, downwards = np.diff([[each["x"], each["y"]] for each in places], axis=0)
    assert rightwards[0] > 300
    np.testing.assert_allclose([rightwards, downwards], rightwards[0] * np.eye(2), atol=2)
    click_ink(page)
    assert text(page, "#selection").startswith("Row 2 · x 4, y 4 (unit unknown) · track 0")
    assert "max_distance\n5" in text(page, "#settings")


def test_a_3d_movie_plays_and_turns(show):
    tracks = kl.simulation.movie(20, 20, division_rate=0.05)
    page = show(tracks)
    assert tiles(page)["divisions"] == str(len(tracks.divisions))
    assert page.locator("#charts svg").count() == 5
    before = ink(page)
    drag(page)
    assert ink(page) != before
    page.click("#reset")
    assert ink(page) == before
    page.click("#play")
    page.wait_for_selector("#frame:not(:text-is('frame 19'))")


def test_a_clicked_cell_is_ringed_and_lit_with_its_descendants_alone(show):
    page = show(tracks := family())
    assert len(tracks.divisions) == 2
    page.fill("#trail", "0")
    page.fill("#time", "6")
    everything, trees = ink(page), ink(page, "#trees")
    x = np.interp(9, [-9, 90], [everything["left"] + 5, everything["right"] - 5])
    click_at(page, "#scene", x, everything["y"])
    assert "x 9, y 0 " in text(page, "#selection")
    assert text(page, "#selection").endswith("and its 2 descendants")
    np.testing.assert_allclose(place(ink(page, kind="white")), [x, everything["y"]], atol=2)
    assert (
        everything["left"] + 40 < ink(page)["left"] < ink(page)["right"] < x + 8
    )  # neither its sister nor the stranger
    assert 0 < ink(page, "#trees")["n"] < 0.7 * trees["n"]
    page.fill("#time", "0")
    assert "is not in this frame" in text(page, "#selection")
    assert ink(page, kind="white")["n"] == 0


def test_a_clicked_cells_branch_is_scrolled_into_view(show):
    mothers, step = np.column_stack((np.zeros(200), 20.0 * np.arange(200))), np.array([3, 0])
    page = show(kl.track([mothers, np.r_[mothers - step, mothers + step]], kl.Flow(max_distance=5)))
    page.fill("#time", "0")
    assert ink(page, "#trees", "white")["n"] == 0
    page.press("#scene", "Shift+Enter")
    assert "x 3980," in text(page, "#selection")
    assert ink(page, "#trees", "white")["n"] > 30


def test_a_click_on_a_branch_goes_to_that_cell_and_frame(show):
    page = show(family())
    page.hover("#scene", position={"x": 650, "y": 100})
    for _ in range(6):
        page.mouse.wheel(0, -120)  # until the family is out of view
    box, tree = page.locator("#trees").bounding_box(), ink(page, "#trees")
    trunk = (tree["left"] + tree["right"]) / 2
    click_at(page, "#trees", trunk, 10 + (box["height"] - 24) * 2 / 9)
    assert text(page, "#frame") == "frame 2"
    assert text(page, "#selection").endswith("track 0 of lineage 0 and its 4 descendants")
    assert ink(page, kind="white")["n"] > 50


def test_the_scene_and_the_lineages_work_by_keyboard(show):
    page = show(family())
    page.press("#scene", "ArrowLeft")
    assert text(page, "#frame") == "frame 8"
    page.keyboard.press("Enter")
    assert "x -9, y 0" in text(page, "#selection")
    ring = place(ink(page, kind="white"))
    page.keyboard.press("Shift+ArrowRight")
    np.testing.assert_allclose(place(ink(page, kind="white")) - ring, [30, 0], atol=0.5)
    page.press("#trees", "ArrowRight")
    assert "x 9, y -4" in text(page, "#selection")
    for mother, frame in [("x 9, y 0", 7), ("x 0, y 0", 4)]:
        page.keyboard.press("ArrowUp")
        assert mother in text(page, "#selection")
        assert text(page, "#frame") == f"frame {frame}"


def test_the_list_steps_through_the_least_certain_links_even_after_a_drag(show):
    tracks = doubtful(kl.simulation.movie(30, 10))
    page = show(tracks)
    page.click("#play")
    page.click("#lists button")
    for earlier, later in tracks.edges[tracks.confidence.argsort()[:3]]:
        assert f"A is row {earlier} " in text(page, "#selection")
        assert text(page, "#frame") == f"frame {tracks.points.frames[later]}"
        drag(page)
        page.keyboard.press("ArrowDown")
    assert text(page, "#play") == "Play"
    assert page.evaluate("scrollY") == 0
    page.fill("#time", "0" if tracks.points.frames[tracks.edges[tracks.confidence.argsort()[3], 0]] else "9")
    assert text(page, "#selection").startswith("The question is about frames")


def test_a_close_up_in_a_crowd_marks_its_rival_and_survives_a_click(show):
    crowd = np.random.default_rng(0).uniform(-30, 30, (3000, 3))
    crowd = crowd[np.linalg.norm(crowd, axis=1) > 4]
    frames = [[[0, 0, 0], *crowd], [[0, 0, 1], [0, 0, -1.2], *crowd]]
    page = show(kl.track(frames, kl.Assignment(max_distance=2)))
    page.select_option("#colouring", "frame")
    page.click("#lists button")
    page.click("#top")
    rival = ink(page, kind="amber")
    assert rival["right"] - rival["left"] > 30  # the link to it, close up
    click_at(page, "#scene", rival["left"] + 6, page.locator("#scene").bounding_box()["height"] / 2)
    assert text(page, "#selection").startswith(f"1 is row {len(crowd) + 2} in frame 1")
    assert page.is_visible("#question")


@pytest.mark.parametrize("width", [900, 600])
def test_a_narrow_window_shows_list_and_scene_together(show, width):
    page = show(doubtful(kl.simulation.movie(30, 10, division_rate=0.05)))
    page.set_viewport_size({"width": width, "height": 700})
    page.click("#lists button >> nth=40")
    page.evaluate(SETTLE)
    for part in ("#scene", "#lists [aria-current]"):
        box = page.locator(part).bounding_box()
        assert 0 <= box["y"] < box["y"] + box["height"] <= 700
    assert page.evaluate("document.documentElement.scrollWidth") == width


def test_pictures_are_saved_with_legend_and_scale_also_on_white(show, tmp_path):
    page = show(stretched())
    page.click("#white")
    box = page.locator("#scene").bounding_box()
    pixels = np.asarray(Image.open(saved_by(page, "#save-scene", tmp_path)).convert("RGB")).astype(int)
    np.testing.assert_allclose(pixels.shape[:2], [3 * box["height"], 3 * box["width"]], atol=3)
    assert pixels[0, 0].tolist() == [255, 255, 255]
    legend, scale_bar = pixels[102, -700:], pixels[-48, 50:180]
    assert len(np.unique(legend, axis=0)) >= 24
    assert scale_bar.max() < 60
    chart = ElementTree.parse(saved_by(page, "#charts button >> nth=1", tmp_path))
    assert {"Displacements", "length (unit unknown)"} <= set(chart.getroot().itertext())


def test_print_is_white_and_keeps_proportions(show):
    page = show(family())
    page.emulate_media(media="print")
    page.wait_for_selector("html.white")
    page.evaluate(SETTLE)
    for canvas in ("#scene", "#trees"):
        drawn, shown = page.eval_on_selector(
            canvas, "(c) => [c.width / c.height, c.clientWidth / c.clientHeight]"
        )
        assert drawn == pytest.approx(shown, rel=0.01)


def test_odd_frames_are_marked_by_the_users_own_numbers(show):
    tracks = kl.track(pl.DataFrame({"frame": [5, 15, 25, 35], "y": 0.0, "x": [0.0, 1, 2, 3]}), kl.Flow())
    tracks.odd_frames = tracks.points.frames[[2]]
    page = show(tracks)
    assert page.locator("#odd-marks i").count() == 1
    assert page.locator("svg .odd").count() == 2
    page.click("#odd button")
    assert text(page, "#frame") == "frame 25"


def lossy_movie():
    truth = kl.simulation.movie(40, 12, ndim=2, division_rate=0.02)
    lost = np.isin(truth.lineage_ids, [3, 4]) & (truth.points.frames > 5)
    return truth.points.table.filter(~lost).rename({"x": "x (µm)", "y": "y (µm)"})


def test_tracks_that_end_early_are_listed_by_reason_and_explained(show):
    tracks = kl.track(lossy_movie())
    ends = tracks.ends.filter(pl.col("frame") < 11)
    page = show(tracks)
    page.click(f"#tabs :text('Tracks that end early · {len(ends)}')")
    groups = dict(each.split("\n") for each in page.locator("#lists summary").all_inner_texts())
    assert groups.keys() == {f"{reason} · {n}" for reason, n in ends["end_reason"].value_counts().rows()}
    assert all(len(explanation.split()) > 4 for explanation in groups.values())
    page.keyboard.press("ArrowDown")
    assert any(f"ends at A, row {row} in" in text(page, "#selection") for row in ends["spot_id"])


def test_the_chart_and_the_summary_agree_and_the_settings_do_not_deny_divisions(show):
    table = lossy_movie()
    page = show(kl.track(table))
    nearest = [
        KDTree(each).query(each, 2)[0][:, 1] for each in table.partition_by("frame", include_key=False)
    ]
    apart = f"{np.median(np.concatenate(nearest)):.3g}"
    assert f"neighbours are {apart} µm apart" in text(page, "#charts")
    assert apart in text(page, "#summary")
    assert "divisions\nautomatic" in text(page, "#settings")


def test_a_saved_table_gives_the_same_page(show, tmp_path):
    lossy_movie().write_csv(tmp_path / "a.csv")
    assert main(["track", str(tmp_path / "a.csv"), "--report"]) == 0
    assert main(["report", str(tmp_path / "a_tracks.csv"), "--title", "a.csv"]) == 0
    pages = (show(tmp_path / name) for name in ("a_tracks.html", "a_tracks_report.html"))
    parts = ("#tiles", "#subtitle", "#review", "#charts", "#summary", "#settings")
    tracked, saved = ([text(page, part) and page.text_content(part) for part in parts] for page in pages)
    assert tracked == saved
    assert "µm" in saved[1]


def test_a_series_of_gels_marks_its_unrelated_frame(show):
    beads, strangers = np.random.default_rng(0).random((2, 400, 3))
    page = show(kl.track([beads, beads + 0.001, strangers, beads + 0.002], kl.Field()))
    assert page.locator("#odd button").all_inner_texts() == ["2"]
    assert page.input_value("#colouring") == "displacement"


def test_the_frame_that_lost_its_links_is_named(show):
    truth = kl.simulation.movie(40, 8)
    lost = np.flatnonzero(truth.points.frames[truth.edges[:, 1]] == 5)[:10]
    page = show(kl.Tracks(truth.points, np.delete(truth.edges, lost, axis=0)))
    assert "Frame 5 has the fewest linked to an earlier one: 75%." in text(page, "#charts")


def test_wells_are_shown_one_at_a_time_also_from_a_file(show, tmp_path):
    table = pl.DataFrame({"well": ["A", "A", "B", "B"], "frame": [0, 1] * 2, "y": 0.0, "x": [0.0, 0, 9, 9]})
    kl.track(table, kl.Flow()).save(tmp_path / "wells.csv")
    page = show(kl.load(tmp_path / "wells.csv"))
    for well, row in [("A", 1), ("B", 3)]:
        page.select_option("#movie", well)
        click_ink(page)
        assert text(page, "#selection").startswith(f"Row {row} ")


def test_each_well_is_fitted_to_the_view(show):
    corners = {"A": (0.0, 1000.0), "B": (1e7, 1e7 + 1)}
    rows = [(well, frame, at, at) for well, ends in corners.items() for frame in (0, 1) for at in ends]
    page = show(kl.track(pl.DataFrame(rows, ["well", "frame", "y", "x"], orient="row"), kl.Assignment()))
    first = ink(page)
    page.select_option("#movie", "B")
    assert ink(page)["left"] == pytest.approx(first["left"], abs=5)
    assert ink(page)["right"] == pytest.approx(first["right"], abs=5)


def test_a_gel_states_its_units_its_unpaired_beads_and_its_largest_move(show):
    whole = stretched()
    after = replace(whole.after, positions=whole.after.positions[:500].copy())
    after.positions[7, 1] += 30
    before = replace(whole.before, unit="um")
    page = show(replace(whole, before=before, after=after, pairs=whole.pairs[:500], confidence=np.ones(500)))
    assert tiles(page).items() >= {("unpaired of 600 before", "100"), ("largest move (µm)", "30")}
    assert text(page, "#legend").startswith("displacement (µm)")
    assert "≥" in text(page, "#legend")
    everything = ink(page)
    page.fill("#slab", "3")
    assert ink(page)["n"] < everything["n"] / 2
    page.click("#reset")
    assert ink(page) == everything
    page.click("#tabs :text('Largest moves')")
    page.keyboard.press("ArrowDown")
    assert text(page, "#selection").startswith("Pair of row 7 → 7 · moved 30 µm")
    middle = place(ink(page, kind="white"))
    page.click("#reset")
    page.press("#scene", "Enter")
    bead = place(ink(page, kind="white"))
    page.click("#reset")
    click_at(page, "#scene", *bead)
    assert np.linalg.norm(place(ink(page, kind="white")) - bead) < 2 < np.linalg.norm(middle - bead)


@pytest.mark.parametrize("ndim", [2, 3])
def test_a_gel_shows_its_arrows_and_its_strain(show, ndim):
    page = show(stretched(ndim=ndim))
    assert ink(page)["n"] > 1000
    assert f"Median {100 * (1.02**2 - 1) / 2:.3g}%: Green-Lagrange" in text(page, "#charts")
    page.select_option("#colouring", index=2)
    assert text(page, "#legend").replace("≥ ", "").split()[-3:] == ["(%)", "-2", "2"]
    page.click("#lists button")
    assert text(page, "#selection").startswith("Pair of row 599 → 599")


def test_a_gel_from_images_shows_its_field_and_finds_the_largest_move_that_it_quotes(show):
    texture = ndimage.gaussian_filter(np.random.default_rng(0).random((128, 128)), 1.5)
    y, x = np.indices(texture.shape)
    pulled = ndimage.map_coordinates(
        texture, [y, x - 2 * np.exp(-((y - 40) ** 2 + (x - 80) ** 2) / 300)], mode="nearest"
    )
    page = show(kl.match(texture, pulled, axes="YX"))
    largest = tiles(page)["largest move (pixels)"]
    assert f"largest {largest} pixels" in text(page, "#summary")
    assert ink(page)["n"] > 500
    page.click("#tabs :text('Largest moves')")
    page.keyboard.press("ArrowDown")
    found = re.fullmatch(rf"The gel at x (.+), y (.+) moved {largest} pixels.", text(page, "#selection"))
    np.testing.assert_allclose(np.array(found.groups(), float), [80, 40], atol=6)


def test_forces_are_shown_above_their_gel(show, tmp_path):
    beads = stretched(200, ndim=2)
    beads = replace(beads, before=beads.before.with_spacing(1), after=beads.after.with_spacing(1))
    page = show(kl.tractions(beads, young_modulus=1e3, poisson_ratio=0.5))
    assert page.eval_on_selector("#figures img", "(picture) => picture.naturalWidth") > 500
    assert Image.open(saved_by(page, "#figures button", tmp_path)).width > 500
    assert "young_modulus (Pa)\n1000" in text(page, "#settings")
    assert ink(page)["n"] > 500


def test_saved_matches_keep_their_rows_and_claim_no_matched_share(show, tmp_path):
    whole = stretched()
    replace(whole, pairs=whole.pairs[::3], confidence=whole.confidence[::3]).save(tmp_path / "gel.csv")
    page = show(load_result(tmp_path / "gel.csv"))
    assert tiles(page).keys() == {"pairs", "largest move (unit unknown)"}
    assert "row 597 → 597" in text(page, "#lists button")


def test_a_large_result_is_drawn_as_a_stated_sample_and_counted_whole(show, monkeypatch):
    monkeypatch.setattr(sample, "MOST_DRAWN", 2000)
    monkeypatch.setattr(gel, "MOST_ARROWS", 500)
    tracks = doubtful(kl.simulation.movie(2000, 10))
    page = show(tracks)
    assert "of 20,000 detections: whole tracks" in text(page, "#sample")
    assert tiles(page)["links"] == "18,000"
    page.click("#lists button")
    assert f"A is row {tracks.edges[tracks.confidence.argmin(), 0]} " in text(page, "#selection")
    assert "of 9,000 beads" in text(show(stretched(9000)), "#sample")


@pytest.mark.parametrize(("n_points", "n_frames"), [(100_000, 10), (2, 500_000)])
def test_a_million_detections_make_a_small_file(tmp_path, n_points, n_frames):
    rows = np.arange(n_points * n_frames)
    points = kl.Points(np.random.default_rng(0).random((len(rows), 3)), rows // n_points)
    kl.write_report(
        kl.Tracks(points, np.column_stack((rows[:-n_points], rows[n_points:]))), tmp_path / "a.html"
    )
    assert (tmp_path / "a.html").stat().st_size < 20e6


def test_users_text_stays_text(show):
    words = "</script><b id=bold>µ & $style <!--"
    table = pl.DataFrame({"well": [words, "B"], "frame": 0, "y": 0.0, "x": [0.0, 1]})
    points = replace(kl.read_points(table, group_by="well"), unit=words, notes=(words,))
    page = show(kl.Tracks(points, np.empty((0, 2)), settings={words: words}), title=words)
    assert page.locator("#bold").count() == 0
    assert all(words in text(page, place) for place in ("#title", "#summary", "#settings", "#movie"))


def test_the_page_holds_no_folder_name_and_no_other_column(tmp_path):
    pl.DataFrame({"frame": [0, 1], "y": 0.0, "x": 0.0, "patient": "private"}).write_csv(tmp_path / "in.csv")
    kl.write_report(kl.track(tmp_path / "in.csv", kl.Flow()), tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text("utf-8")
    assert "in.csv" in page
    assert "private" not in page
    assert tmp_path.name not in page


@pytest.mark.parametrize("frames", [[], [[[1, 2]]], [[[1, 2]], [[1, 2]]], [[[0, 0, 0]], [], [[1e12, 0, 0]]]])
def test_movies_with_next_to_nothing_in_them_still_show(show, frames):
    tracks = kl.track(frames, kl.Assignment())
    page = show(tracks)
    page.click("#scene")
    assert page.is_visible("#alert") == (len(tracks.edges) == 0)


@pytest.mark.parametrize("n_pairs", [0, 1, 5])
def test_gels_with_next_to_no_pairs_still_show(show, n_pairs):
    whole = stretched(20)
    few = replace(
        whole, pairs=whole.pairs[:n_pairs], confidence=whole.confidence[:n_pairs], failed=not n_pairs
    )
    assert tiles(show(few))["pairs"] == str(n_pairs)


def test_only_a_result_is_shown_and_only_as_a_page(tmp_path):
    with pytest.raises(kl.OutputRefused, match=r"\.html"):
        kl.write_report(stretched(), tmp_path / "data.csv")
    with pytest.raises(kl.InvalidInput, match="no result"):
        kl.write_report(stretched().table, tmp_path / "a.html")
    assert not any(tmp_path.iterdir())
