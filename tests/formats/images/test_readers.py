"""Files of each format, written by its own library or by a microscope, give their pixels and calibration."""

import json
import pickle
import struct

import numpy as np
import PIL.Image
import pytest
import tifffile

import kinlink as kl
from kinlink.formats.images.movie import open_movie, open_movies

PIXELS = np.random.default_rng(0).integers(1, 250, (2, 4, 3, 18, 20), np.uint16)  # positions, T, Z, Y, X
MOVIE = PIXELS[0, :, 0]


def frames(movie):
    copy = pickle.loads(pickle.dumps(movie))
    return np.stack([pickle.loads(pickle.dumps(copy.reader(place)))() for place in range(len(movie))])


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("a.png", MOVIE[0] * 200),
        ("a.PNG", MOVIE[0].astype("u1")),
        ("a.png", MOVIE[0] > 99),
        ("a.bmp", MOVIE[0].astype("u1")),
    ],
)
def test_a_picture_keeps_its_values(tmp_path, name, pixels):
    PIL.Image.fromarray(pixels).save(tmp_path / name)
    assert np.array_equal(frames(open_movie(tmp_path / name)), [pixels])


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "LA", "P"])
def test_a_grey_picture_saved_in_colour_is_grey(tmp_path, mode):
    picture = PIL.Image.fromarray(MOVIE[0].astype("u1")).convert("RGB")
    picture.convert(mode, palette=PIL.Image.Palette.ADAPTIVE).save(tmp_path / "a.png")
    assert np.array_equal(open_movie(tmp_path / "a.png").read(0), MOVIE[0])


def test_a_colour_picture_gives_its_brightness_or_one_channel(tmp_path):
    colours = np.ascontiguousarray(PIXELS[0, 0].transpose(1, 2, 0) * 200)
    (tmp_path / "a.png").write_bytes(pytest.importorskip("imagecodecs").png_encode(colours))
    assert np.allclose(open_movie(tmp_path / "a.png").read(0), colours.mean(axis=2))
    assert np.array_equal(open_movie(tmp_path / "a.png", channel=1).read(0), colours[..., 1])


def write_video(path, codec, pixel_format, count=40, **options):
    """Each frame is one shade, 5 above the last."""
    av = pytest.importorskip("av")
    with av.open(str(path), "w", options={"movflags": "faststart"} if path.suffix != ".avi" else {}) as file:
        stream = file.add_stream(codec, 20, options=options)
        coder = stream.codec_context
        coder.width, coder.height, coder.pix_fmt = 64, 48, pixel_format
        for shade in range(20, 20 + 5 * count, 5):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(np.full((48, 64, 3), shade, "u1"), "rgb24")))
        file.mux(stream.encode())


VIDEOS = [
    ("a.mp4", "libx264", "yuv420p", {"g": "7", "bf": "3", "qp": "4"}),
    ("a.mov", "libx264", "yuv420p", {"x264-params": "open-gop=1:keyint=8:b-adapt=0:scenecut=0", "qp": "4"}),
    ("a.avi", "libx264", "yuv420p", {"g": "7", "bf": "2", "qp": "4"}),
    ("a.avi", "mpeg4", "yuv420p", {"g": "7", "bf": "2", "qmin": "1", "qmax": "1"}),
    ("a.avi", "mpeg4", "yuv420p", {"g": "7", "qmin": "1", "qmax": "1"}),
    ("a.avi", "mjpeg", "yuvj420p", {}),
    ("a.avi", "rawvideo", "gray", {}),
    ("a.avi", "ffv1", "gray", {}),
]


@pytest.mark.parametrize(("name", "codec", "pixel_format", "options"), VIDEOS)
def test_a_videos_frames_can_be_read_in_any_order(tmp_path, monkeypatch, name, codec, pixel_format, options):
    write_video(tmp_path / name, codec, pixel_format, **options)
    monkeypatch.setattr("kinlink.formats.images.video._KEPT_BYTES", 1)
    movie = open_movie(tmp_path / name)
    assert (movie.frames.tolist(), movie.pixels.interval) == (list(range(40)), pytest.approx(0.05))
    order = np.append(np.random.default_rng(0).permutation(40), range(40))
    assert np.allclose([movie.read(place).mean() for place in order], 20 + 5 * order, atol=2.4)


@pytest.mark.parametrize(("name", "codec", "pixel_format", "options"), VIDEOS)
def test_a_video_that_is_cut_is_refused_or_whole(tmp_path, name, codec, pixel_format, options):
    write_video(path := tmp_path / name, codec, pixel_format, **options)
    whole = path.read_bytes()
    for length in np.linspace(0.3, 0.98, 12) * len(whole):
        path.write_bytes(whole[: int(length)])
        try:
            assert len(frames(open_movie(path))) == 40
        except kl.InvalidInput:
            continue


def test_czi_scenes_are_movies_with_their_voxel_size(tmp_path):
    czi = pytest.importorskip("pylibCZIrw.czi")
    with czi.create_czi(str(tmp_path / "a.czi")) as file:
        for scene, t, z, c in np.ndindex(2, 4, 3, 2):
            file.write(PIXELS[scene, t, z] + c, (100 * scene, -7), {"T": t + 5, "Z": z, "C": c}, scene=scene)
        file.write_metadata(channel_names={0: "DAPI", 1: "GFP"}, scale_x=2e-7, scale_y=3e-7, scale_z=1e-6)
    movies = open_movies(tmp_path / "a.czi", channel="GFP")
    assert np.array_equal([frames(each) for each in movies], PIXELS + 1)
    assert movies[1].spacing == pytest.approx((1, 0.3, 0.2))


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_numpy_archives(tmp_path, save):
    save(path := tmp_path / "a.npz", masks=MOVIE, raw=np.asfortranarray(MOVIE + 1), spacing=[1, 2])
    assert np.array_equal(frames(open_movie(path, timed=True, labels=None)), MOVIE)
    assert np.array_equal(frames(open_movie(path, timed=True)), MOVIE + 1)
    save(path, *np.tile(MOVIE, (3, 1, 1)))
    assert np.array_equal(frames(open_movie(path)), np.tile(MOVIE, (3, 1, 1)))


@pytest.mark.parametrize("given", ["t0_seg.npy", "*_seg.npy", "."])
def test_cellposes_pickles_are_refused_with_the_remedy(tmp_path, given):
    for t, frame in enumerate(MOVIE):
        np.save(tmp_path / f"t{t}_seg.npy", {"masks": frame})
        tifffile.imwrite(tmp_path / f"t{t}.tif", frame)
    with pytest.raises(kl.InvalidInput, match="save_png"):
        kl.track(tmp_path / given, labels=True)


def write_micro_manager(path, position, n_frames, planned_ms):
    """One position's file of an acquisition of 2 positions, 4 frames and 3 slices, a frame every 30 s."""
    labels = [{"Label": "left"}, {"Label": "right"}]
    summary = {"MicroManagerVersion": "2.0", "Frames": 4, "Positions": 2, "Slices": 3, "Channels": 1}
    summary |= {"Interval_ms": planned_ms, "z-step_um": -2, "StagePositions": labels}
    text = json.dumps(summary).encode()
    data, index = bytearray(40) + text + bytes(len(text) % 2), b""
    pointer = 4
    for t, z in np.ndindex(n_frames, 3):
        start, plane = len(data), PIXELS[position, t, z].tobytes()
        record = json.dumps({"Frame": t, "ElapsedTime-ms": 30_000 * t + 90 * z + 5, "PixelSizeUm": 0.5})
        after = start + 162 + len(plane)
        tags = {256: 20, 257: 18, 258: 16, 259: 1, 262: 1, 273: start + 162, 274: 1, 277: 1, 278: 18}
        tags |= {279: len(plane), 284: 1, 296: 1}
        struct.pack_into("<I", data, pointer, start)
        data += struct.pack("<H", 13) + b"".join(struct.pack("<HHII", *(k, 4, 1, v)) for k, v in tags.items())
        data += struct.pack("<HHIII", 51123, 2, 100, after, 0) + plane + record.ljust(100).encode()
        pointer, index = start + 158, index + struct.pack("<5I", 0, z, t, position, start)
    struct.pack_into("<2sH", data, 0, b"II", 42)
    struct.pack_into("<8I", data, 8, 54773648, len(data), 483765892, 0, 99384722, 0, 2355492, len(text))
    path.write_bytes(data + struct.pack("<II", 3453623, 3 * n_frames) + index)


@pytest.mark.parametrize(("n_frames", "planned_ms"), [(4, 30_000), (4, 0), (3, 1000)])
def test_micro_manager_positions_are_movies_with_their_real_interval(tmp_path, n_frames, planned_ms):
    for position in range(2):
        write_micro_manager(tmp_path / f"a_MMStack_Pos{position}.ome.tif", position, n_frames, planned_ms)
    for given in (tmp_path, tmp_path / "a_MMStack_Pos1.ome.tif"):
        movies = open_movies(given, timed=True)
        assert np.array_equal([frames(each) for each in movies], PIXELS[:, :n_frames])
        assert [each.pixels.name for each in movies] == ["left", "right"]
        assert (movies[1].spacing, movies[1].pixels.interval) == ((2, 0.5, 0.5), pytest.approx(30))


def test_micro_managers_interval_outlives_imagej(tmp_path):
    metadata = {"axes": "TYX", "Info": json.dumps({"Interval_ms": 2500.0}), "fps": 7}
    tifffile.imwrite(tmp_path / "a.tif", MOVIE, imagej=True, metadata=metadata)
    assert open_movie(tmp_path / "a.tif").pixels.interval == 2.5


def test_micro_managers_separate_files(tmp_path):
    for position, t, z in np.ndindex(2, 4, 3):
        (folder := tmp_path / f"Pos{position}").mkdir(exist_ok=True)
        name = f"img_channel000_position{position:03}_time{t:09}_z{z:03}.tif"
        tifffile.imwrite(folder / name, PIXELS[position, t, z])
        (folder / "metadata.txt").write_text('{"Summary": {"Interval_ms": 500}}')
    movies = open_movies(tmp_path, timed=True)
    assert np.array_equal([frames(each) for each in movies], PIXELS)
    assert [(each.pixels.name, each.pixels.interval) for each in movies] == [("Pos0", 0.5), ("Pos1", 0.5)]


def test_an_ome_companion_states_the_axes_of_its_set(tmp_path):
    ome = '<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="{}">{}</OME>'
    planes = ""
    for number, (t, z) in enumerate(np.ndindex(4, 3)):
        pointer = ome.format(number, '<BinaryOnly MetadataFile="a.companion.ome"/>')
        tifffile.imwrite(tmp_path / f"{number}.ome.tif", PIXELS[0, t, z], description=pointer, metadata=None)
        file = f'<UUID FileName="{number}.ome.tif">{number}</UUID>'
        planes += f'<TiffData FirstT="{t}" FirstZ="{z}">{file}</TiffData>'
    sizes = 'DimensionOrder="XYZCT" SizeX="20" SizeY="18" SizeZ="3" SizeC="1" SizeT="4" TimeIncrement="7"'
    companion = tmp_path / "a.companion.ome"
    companion.write_text(ome.format("all", f"<Image><Pixels {sizes}>{planes}</Pixels></Image>"))
    for given in (tmp_path, companion, tmp_path / "5.ome.tif", tmp_path / "*.tif"):
        movie = open_movie(given, timed=True)
        assert np.array_equal(frames(movie), PIXELS[0]) and movie.pixels.interval == 7
    companion.unlink()
    with pytest.raises(kl.InvalidInput, match=r"a\.companion\.ome, which is missing"):
        open_movie(tmp_path, timed=True)


def test_movies_that_were_appended_to_one_tiff_stay_apart(tmp_path):
    for movie in PIXELS[:, :, 0]:
        tifffile.imwrite(
            tmp_path / "a.tif", movie, append=True, photometric="minisblack", metadata={"axes": "TYX"}
        )
    assert np.array_equal(
        [frames(each) for each in open_movies(tmp_path / "a.tif", timed=True)], PIXELS[:, :, 0]
    )


def test_the_wells_of_an_ome_zarr_plate_are_movies(tmp_path):
    plate = pytest.importorskip("zarr").open_group(tmp_path / "a.zarr", mode="w")
    plate.attrs["plate"] = {"wells": [{"path": "A/1"}, {"path": "B/2"}]}
    for name, pixels in zip(("A/1", "B/2"), PIXELS, strict=True):
        well = plate.create_group(name, attributes={"well": {"images": [{"path": "0"}]}})
        pyramid = {"axes": list("tzyx"), "datasets": [{"path": "0"}]}
        well.create_group("0", attributes={"multiscales": [pyramid]}).create_array("0", data=pixels)
    assert [each.pixels.name for each in open_movies(tmp_path / "a.zarr")] == ["A1", "B2"]
    assert np.array_equal(frames(open_movie(tmp_path / "a.zarr", series="B2")), PIXELS[1])


@pytest.mark.parametrize("writer", ["pillow", {"metadata": None}, {}, {"imagej": True}, {"ome": True}])
@pytest.mark.parametrize("compression", ["zlib", "lzw", "packbits"])
def test_a_compressed_tiff_with_a_zeroed_tail_is_refused_or_whole(tmp_path, writer, compression):
    pytest.importorskip("imagecodecs")
    path = tmp_path / "a.tif"
    if writer == "pillow":  # which puts each page's directory after its data
        first, *others = map(PIL.Image.fromarray, MOVIE)
        name = {"zlib": "tiff_adobe_deflate", "lzw": "tiff_lzw"}.get(compression, compression)
        first.save(path, save_all=True, append_images=others, compression=name)
    else:
        tifffile.imwrite(path, MOVIE, compression=compression, photometric="minisblack", **writer)
    assert np.array_equal(frames(open_movie(path, axes="TYX")), MOVIE)
    whole = path.read_bytes()
    for length in range(0, len(whole) - 64, 53):
        path.write_bytes(whole[:length].ljust(len(whole), b"\0"))
        try:
            read = frames(open_movie(path, timed=True, axes="TYX"))
        except kl.InvalidInput:
            continue
        assert np.array_equal(read, MOVIE), length


def test_files_as_microscopes_saved_them(public_data):
    nd2, liffile = pytest.importorskip("nd2"), pytest.importorskip("liffile")
    folder = public_data / "microscopes"
    nikon = open_movie(folder / "cluster.nd2", channel=1)
    assert np.array_equal(frames(nikon), nd2.imread(folder / "cluster.nd2")[:, :, 1])
    assert (*nikon.spacing, nikon.pixels.interval) == pytest.approx((0.5, 0.1678, 0.1678, 10.65), rel=1e-3)
    leica = open_movie(folder / "xz_planes.lif", channel=1, timed=True)
    assert np.array_equal(frames(leica), liffile.imread(folder / "xz_planes.lif", 0)[:, 1])
    assert (*leica.spacing, leica.pixels.interval) == pytest.approx((0.1403, 0.1403, 0.53), rel=1e-3)
    assert open_movie(folder / "stack.lsm").spacing == pytest.approx((0.692, 0.692), rel=1e-3)
    assert open_movie(folder / "ome_companion").shape == (5, 24, 18)
    assert {each.pixels.name for each in open_movies(folder / "three_positions")} == {"Pos0", "Pos1", "Pos2"}
