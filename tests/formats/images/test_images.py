import pickle

import numpy as np
import pytest
import tifffile

import kinlink as kl
from kinlink.formats.images.movie import open_movie
from kinlink.formats.images.sources import is_image

PIXELS = np.random.default_rng(0).integers(0, 1000, (3, 5, 2, 18, 20), np.uint16)  # TZCYX
MOVIE = PIXELS[:, :, 1]
IMAGEJ = {"axes": "TZCYX", "spacing": 2, "unit": "micron", "finterval": 0.5, "tunit": "min"}
OME = {"axes": "TZCYX", "PhysicalSizeZ": 2000, "PhysicalSizeZUnit": "nm", "PhysicalSizeY": 0.5}
OME |= {"PhysicalSizeX": 0.25, "TimeIncrement": 30, "Channel": {"Name": ["DAPI", "GFP"]}}


def frames(movie):
    return np.stack([pickle.loads(pickle.dumps(movie.reader(place)))() for place in range(len(movie))])


@pytest.mark.parametrize(
    "how",
    [
        {"imagej": True, "metadata": IMAGEJ},
        {"imagej": True, "metadata": IMAGEJ, "byteorder": ">", "truncate": True},
        {"imagej": True, "metadata": IMAGEJ, "compression": "zlib"},
        {"ome": True, "metadata": OME},
        {"ome": True, "metadata": OME, "compression": "zlib", "tile": (16, 16), "bigtiff": True},
    ],
)
def test_axes_scale_and_pixels_come_from_a_tiff(tmp_path, how):
    tifffile.imwrite(tmp_path / "a.TIF", PIXELS, resolution=(4, 2), **how)
    movie = open_movie(tmp_path / "a.TIF", channel="gfp" if "ome" in how else 1)
    assert (movie.spacing, movie.pixels.interval) == ((2, 0.5, 0.25), 30)
    assert np.array_equal(frames(movie), MOVIE)
    with pytest.raises(kl.InvalidOption, match="2 channels"):
        open_movie(tmp_path / "a.TIF")


@pytest.mark.parametrize("version", [2, 3])
def test_axes_scale_and_pixels_come_from_ome_zarr(tmp_path, version):
    group = pytest.importorskip("zarr").open_group(tmp_path / "a.zarr", mode="w", zarr_format=version)
    group.create_array("0", data=PIXELS.swapaxes(1, 2))
    axes = [{"name": "t", "type": "time", "unit": "millisecond"}, {"name": "c", "type": "channel"}]
    axes += [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    finest = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [500, 1, 2, 0.5, 0.25]}]}
    metadata = {"multiscales": [{"axes": axes, "datasets": [finest]}]}
    group.attrs.update({"ome": metadata} if version == 3 else metadata)
    movie = open_movie(tmp_path / "a.zarr", channel=1)
    assert is_image(tmp_path / "a.zarr")
    assert (movie.spacing, movie.pixels.interval) == ((2, 0.5, 0.25), 0.5)
    assert np.array_equal(frames(movie), MOVIE)


def test_a_folder_is_read_in_the_order_of_its_numbers(tmp_path):
    for number, frame in zip((8, 9, 11), MOVIE, strict=True):
        tifffile.imwrite(tmp_path / f"well2_t{number}.tif", frame)
    (tmp_path / "metadata.txt").write_text("")
    movie = open_movie(tmp_path)
    assert is_image(tmp_path)
    assert movie.frames.tolist() == [0, 1, 3]
    assert np.array_equal(frames(movie), MOVIE)
    tifffile.imwrite(tmp_path / "well2_t12.tif", MOVIE[0, 0])
    with pytest.raises(kl.InvalidInput, match="unlike the first"):
        frames(open_movie(tmp_path))


def test_frames_that_were_appended_one_by_one_are_a_movie(tmp_path):
    for frame in MOVIE[:, 0]:
        tifffile.imwrite(tmp_path / "a.tif", frame, append=True)
    assert np.array_equal(frames(open_movie(tmp_path / "a.tif", timed=True)), MOVIE[:, 0])


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_time_last_is_questioned_and_can_be_stated(tmp_path, compression):
    pixels = np.random.default_rng(0).integers(0, 9, (64, 64, 6), np.uint8)
    tifffile.imwrite(path := tmp_path / "a.tif", pixels, compression=compression)
    with pytest.raises(kl.InvalidInput, match="YXT"):
        open_movie(path, timed=True)
    with pytest.warns(kl.KinlinkWarning, match="only 6 pixels wide"):
        open_movie(path, axes="TYX")
    assert np.array_equal(frames(open_movie(path, axes="yxt")), pixels.transpose(2, 0, 1))


def test_unnamed_axes_are_asked_for_unless_the_job_leaves_one_reading():
    assert open_movie(MOVIE[0], timed=True).axes == "TYX"
    assert open_movie(MOVIE[0], timed=False).axes == "ZYX"
    for array, timed in ((MOVIE[0], None), (MOVIE, True)):
        with pytest.raises(kl.InvalidInput, match="does not say what its axes are"):
            open_movie(array, timed=timed)


@pytest.mark.parametrize("how", [{"metadata": None}, {}, {"imagej": True}, {"ome": True}])
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_file_that_is_cut_anywhere_is_refused_or_whole(tmp_path, how, compression):
    tifffile.imwrite(path := tmp_path / "a.tif", MOVIE[0], compression=compression, **how)
    whole = path.read_bytes()
    for length in range(0, len(whole), 61):
        path.write_bytes(whole[:length])
        try:
            read = frames(open_movie(path, axes="TYX"))
        except kl.KinlinkError:
            continue
        assert np.array_equal(read, MOVIE[0])


@pytest.mark.parametrize(("name", "cause"), [("a.tif", "not a TIFF"), ("a.ims", "with Fiji")])
def test_another_kind_of_file_is_refused(tmp_path, name, cause):
    (tmp_path / name).write_text("frame,y,x\n0,1,2\n")
    with pytest.raises(kl.InvalidInput, match=cause):
        kl.track(tmp_path / name)


def test_a_frame_past_the_limit_is_refused_unread():
    with pytest.raises(kl.InvalidInput, match="limits"):
        kl.detect(np.broadcast_to(np.uint8(0), (50_000, 50_000)))
