import numpy as np
import pytest
import tifffile
from graphs import by_place, placed, random_tracks

import kinlink as kl


def rounded(tracks):
    return by_place(np.rint(tracks.points.positions), tracks.points.frames, tracks.edges)


@pytest.mark.parametrize("seed", range(3))
def test_both_checkers_accept_a_result_and_read_the_same_links(tmp_path, seed):
    validate = pytest.importorskip("ctc_metrics.scripts.validate")
    loaders = pytest.importorskip("traccuracy.loaders")
    tracks = random_tracks(seed, merges=False)
    tracks.save(path := tmp_path / "01_RES")
    assert validate.validate_sequence(str(path), threads=1) == {"Valid": 1}
    graph = loaders.load_ctc_data(str(path)).graph
    rows = {node: row for row, node in enumerate(graph)}
    positions = [[graph.nodes[node][axis] for axis in tracks.points.axes] for node in graph]
    edges = [(rows[one], rows[other]) for one, other in graph.edges]
    assert by_place(positions, [graph.nodes[node]["t"] for node in graph], edges) == rounded(tracks)
    (path / "kinlink.parquet").unlink()
    assert placed(kl.load(path)) == rounded(tracks)


def test_markers_take_a_shape_and_a_radius_and_points_in_one_pixel_keep_their_own(tmp_path):
    kl.track([[[5, 5], [5.1, 5.1], [12, 12]]], kl.Assignment()).save(
        tmp_path / "01_RES", shape=(20, 30), radius=1
    )
    mask = tifffile.imread(tmp_path / "01_RES/mask000.tif")
    assert (mask.shape, mask.dtype) == ((20, 30), np.uint16)
    assert np.bincount(mask.ravel())[1:].tolist() == [4, 4, 5]


def test_an_edited_listing_outranks_the_exact_table(tmp_path):
    kl.track([[[5, 5]], [[4, 5], [6, 5]]], kl.Flow()).save(path := tmp_path / "01_RES")
    assert len(kl.load(path).edges) == 2
    (path / "res_track.txt").write_text("1 0 0 0\r\n2 1 1 1\r\n3 1 1 0\r\n\r\n")
    assert len(kl.load(path).edges) == 1


@pytest.fixture
def truth(tmp_path):
    """A cell that divides, in the layout of the challenge's ground truth."""
    masks = np.zeros((3, 20, 20), np.uint16)
    masks[0, 8:12, 7:13], masks[1:, 8:12, 4:9], masks[1:, 7:12, 11:15] = 7, 20, 31
    (folder := tmp_path / "01_GT/TRA").mkdir(parents=True)
    for frame, mask in enumerate(masks):
        tifffile.imwrite(folder / f"man_track{frame:03}.tif", mask)
    (folder / "man_track.txt").write_text("7 0 0 0\n20 1 2 7\n31 1 2 7\n")
    return folder, masks


@pytest.mark.parametrize(
    "read",
    [
        lambda folder, _: kl.read_points(folder.parent),
        lambda _, masks: kl.detect(masks, axes="TYX", labels=True),
    ],
)
def test_points_from_label_images_are_saved_with_their_real_masks(tmp_path, truth, read):
    kl.track(read(*truth), kl.Flow()).save(tmp_path / "01_RES")
    written = tifffile.imread(sorted((tmp_path / "01_RES").glob("*.tif")))
    assert np.array_equal(written > 0, truth[1] > 0)
    assert np.unique(written).tolist() == [0, 1, 2, 3]
    assert kl.score(tmp_path / "01_RES", truth[0]).ctc.tra == 1


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("man_track.txt", b"", "a line is not a label"),
        ("man_track.txt", b"7 0 0 0\n20 1 2 7\n31 1", "a line is not a label"),
        ("man_track.txt", b"7 0 0 0\n20 1 2 7\n", "Label 31"),
        ("man_track.txt", b"7 0 0 0\n20 1 2 7\n31 1 2 9\n", "Track 9"),
        ("man_track.txt", b"7 0 0 20\n20 1 2 0\n31 1 2 7\n", "no later than its parent"),
        ("man_track001.tif", b"", "cannot be read"),
        ("man_track001.tif", b"II*\x00\x08\x00\x00\x00\x0e", "cannot be read"),
    ],
)
def test_a_damaged_folder_gets_its_cause(truth, name, content, cause):
    (truth[0] / name).write_bytes(content)
    with pytest.raises(kl.InvalidInput, match=cause):
        kl.load(truth[0])


def test_positions_that_are_no_pixels_are_refused(tmp_path):
    tiny = np.random.default_rng(0).random((100, 2))
    for positions, cause in [(tiny, "too close"), (tiny * 1e6, "limit")]:
        with pytest.raises(kl.OutputRefused, match=cause):
            kl.track([positions], kl.Assignment()).save(tmp_path / "01_RES")
    assert not list(tmp_path.iterdir())
