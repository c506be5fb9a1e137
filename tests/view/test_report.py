"""The report in a real browser. Every test also fails on a script error or a request beyond the file."""

import shutil
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import kinlink as kl
from kinlink.formats.tables.saved_matches import load_result
from kinlink.view.report import gel, sample

# The viewer draws on the next screen refresh.
SETTLE = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
# The mean place, in CSS pixels, and the number of pixels that are bright and strongly coloured.
INK = """(canvas) => {
  const { data, width } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  let [x, y, n] = [0, 0, 0];
  for (let at = 0; at < data.length; at += 4) {
    const rgb = [data[at], data[at + 1], data[at + 2]];
    if (data[at + 3] < 120 || Math.max(...rgb) - Math.min(...rgb) < 70) continue;
    [x, y, n] = [x + (at / 4) % width, y + Math.floor(at / 4 / width), n + 1];
  }
  return { x: x / n, y: y / n, n };
}"""


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    if (program := next(found, None)) is None:
        pytest.skip("Chromium is not on PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def show(browser, tmp_path):
    page, faults = browser.new_page(viewport={"width": 1200, "height": 800}, offline=True), []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on(
        "request", lambda request: request.url.startswith(("file:", "data:")) or faults.append(request.url)
    )

    def show(result, **options):
        kl.write_report(result, tmp_path / "report.html", **options)
        page.goto((tmp_path / "report.html").as_uri())
        page.evaluate(SETTLE)
        return page

    yield show
    page.close()
    assert faults == []


def text(page, selector):
    page.evaluate(SETTLE)
    return page.inner_text(selector)


def ink(page, selector="#scene"):
    page.evaluate(SETTLE)
    return page.eval_on_selector(selector, INK)


def click_ink(page, selector="#scene"):
    found = ink(page, selector)
    page.click(selector, position={"x": found["x"], "y": found["y"]})


def tiles(page):
    return dict(zip(*(page.locator(f"#tiles {tag}").all_inner_texts() for tag in ("dt", "dd")), strict=True))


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
    assert text(page, "#selection").startswith("Row 2 · x 4, y 4 · track 0")
    assert "max_distance\n5" in text(page, "#settings")


def test_a_3d_movie_plays_and_turns(show):
    tracks = kl.simulation.movie(20, 20, division_rate=0.05)
    page = show(tracks)
    assert tiles(page)["divisions"] == str(len(tracks.divisions))
    assert page.locator("#charts svg").count() == 5
    before = ink(page)
    page.mouse.move(300, 300)
    page.mouse.down()
    page.mouse.move(400, 330)
    page.mouse.up()
    assert ink(page) != before
    page.click("#reset")
    assert ink(page) == before
    page.click("#play")
    page.wait_for_selector("#frame:not(:text-is('frame 19'))")


def test_a_click_on_a_tree_selects_its_cells(show):
    frames = [[[0, 0], [50, 90]]] * 5 + [[[0, -3], [0, 3], [50, 90]]] * 5
    page = show(kl.track(frames, kl.Flow()))
    everything, box = ink(page), page.locator("#trees").bounding_box()
    page.click("#trees", position={"x": box["width"] / 2 + 14, "y": 30})
    assert text(page, "#selection") == "Track 0 of lineage 0 and its 2 descendants"
    assert ink(page)["x"] < everything["x"] - 50  # the cell on the right has faded


def test_the_list_steps_through_the_least_certain_links(show):
    tracks = doubtful(kl.simulation.movie(30, 10))
    page = show(tracks)
    page.click("#doubts button")
    for earlier, later in tracks.edges[tracks.confidence.argsort()[:3]]:
        assert f"row {earlier} → {later} " in text(page, "#selection")
        assert text(page, "#frame") == f"frame {tracks.points.frames[later]}"
        page.keyboard.press("ArrowDown")


def test_odd_frames_are_marked_by_the_users_own_numbers(show):
    tracks = kl.track(pl.DataFrame({"frame": [5, 15, 25, 35], "y": 0.0, "x": [0.0, 1, 2, 3]}), kl.Flow())
    tracks.odd_frames = tracks.points.frames[[2]]
    page = show(tracks)
    assert page.locator("#odd-marks i").count() == 1
    assert page.locator("svg .odd").count() == 2
    page.click("#odd button")
    assert text(page, "#frame") == "frame 25"


def test_the_default_tracker_says_why_a_track_ends(show):
    tracks = kl.track([[[0, 0]], [[0, 1]], [[0, 2]]], kl.Auto())
    page = show(tracks)
    page.fill("#trail", "0")
    click_ink(page)
    assert text(page, "#selection").endswith(f"its end: {tracks.table['end_reason'][2]}")
    assert all(line in text(page, "#summary") for line in tracks.summary())


def test_a_series_of_gels_marks_its_unrelated_frame(show):
    beads, strangers = np.random.default_rng(0).random((2, 400, 3))
    page = show(kl.track([beads, beads + 0.001, strangers, beads + 0.002], kl.Field()))
    assert page.locator("#odd button").all_inner_texts() == ["2"]
    assert page.input_value("#colouring") == "displacement"


def test_the_frame_that_lost_its_links_is_named(show):
    truth = kl.simulation.movie(40, 8)
    lost = np.flatnonzero(truth.points.frames[truth.edges[:, 1]] == 5)[:10]
    page = show(kl.Tracks(truth.points, np.delete(truth.edges, lost, axis=0)))
    assert "Fewest link back in frame 5: 75%." in text(page, "#charts")


def test_wells_are_shown_one_at_a_time_also_from_a_file(show, tmp_path):
    table = pl.DataFrame({"well": ["A", "A", "B", "B"], "frame": [0, 1] * 2, "y": 0.0, "x": [0.0, 0, 9, 9]})
    kl.track(table, kl.Flow()).save(tmp_path / "wells.csv")
    page = show(kl.load(tmp_path / "wells.csv"))
    for well, row in [("A", 1), ("B", 3)]:
        page.select_option("#movie", well)
        click_ink(page)
        assert text(page, "#selection").startswith(f"Row {row} ")


@pytest.mark.parametrize("ndim", [2, 3])
def test_a_gel_shows_its_arrows_and_its_strain(show, ndim):
    page = show(stretched(ndim=ndim))
    assert ink(page)["n"] > 1000
    assert f"Median {(1.02**2 - 1) / 2:.3g}; Green-Lagrange" in text(page, "#charts")
    page.select_option("#colouring", index=2)
    assert text(page, "#legend").split() == ["-0.02", "0.02"]
    page.click("#doubts button")
    assert text(page, "#selection").startswith("Pair of row 599 → 599")


def test_saved_matches_keep_their_rows_and_claim_no_matched_share(show, tmp_path):
    whole = stretched()
    replace(whole, pairs=whole.pairs[::3], confidence=whole.confidence[::3]).save(tmp_path / "gel.csv")
    page = show(load_result(tmp_path / "gel.csv"))
    assert tiles(page).keys() == {"pairs", "largest move"}
    assert "row 597 → 597" in text(page, "#doubts button")


def test_a_large_result_is_drawn_as_a_stated_sample_and_counted_whole(show, monkeypatch):
    monkeypatch.setattr(sample, "MOST_DRAWN", 2000)
    monkeypatch.setattr(gel, "MOST_ARROWS", 500)
    tracks = doubtful(kl.simulation.movie(2000, 10))
    page = show(tracks)
    assert "of 20,000 detections: whole tracks" in text(page, "#sample")
    assert tiles(page)["links"] == "18,000"
    page.click("#doubts button")
    assert "row {} → {} ".format(*tracks.edges[tracks.confidence.argmin()]) in text(page, "#selection")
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
