import gzip
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from graphs import by_place, placed, random_tracks

import kinlink as kl

JAVA_DOUBLE = re.compile(r"NaN|-?Infinity|-?\d+(\.\d*)?([eE][-+]?\d+)?")
DIMENSIONS = {"NONE", "QUALITY", "COST", "POSITION", "LENGTH", "TIME"}


def plainly_read(root):
    """The links between visible spots, by the standard library alone."""
    spots = [spot for spot in root.iter("Spot") if float(spot.get("VISIBILITY", 1)) > 0]
    rows = {spot.get("ID"): row for row, spot in enumerate(spots)}
    frames = [float(spot.get("FRAME")) for spot in spots]
    positions = np.array([[float(spot.get(f"POSITION_{axis}")) for axis in "ZYX"] for spot in spots])
    ends = ((edge.get("SPOT_SOURCE_ID"), edge.get("SPOT_TARGET_ID")) for edge in root.iter("Edge"))
    edges = [sorted((rows[one], rows[other]), key=frames.__getitem__) for one, other in ends]
    return by_place(positions if positions[:, 0].any() else positions[:, 1:], frames, edges)


def test_files_saved_by_trackmate_read_as_the_standard_parser_reads_them(public_data, tmp_path):
    for path in sorted((public_data / "trackmate").iterdir()):
        root = ElementTree.fromstring(gzip.decompress(path.read_bytes()))
        tracks = kl.load(path)
        assert placed(tracks) == plainly_read(root), path.name
        spots = {int(spot.get("ID")): spot for spot in root.iter("Spot")}
        for row in tracks.points.table.head(20).iter_rows(named=True):
            for key, text in spots[row["ID"]].items():
                assert row[key] == text if key == "name" else np.array_equal(row[key], float(text), True)
        tracks.save(tmp_path / "again.xml")
        assert placed(kl.load(tmp_path / "again.xml")) == placed(tracks)


@pytest.mark.parametrize("seed", range(4))
def test_a_saved_file_meets_each_demand_of_fijis_loader(tmp_path, seed):
    """The demands are those of TrackMate's TmXmlReader."""
    tracks = random_tracks(seed, spacing=0.5)
    tracks.save(tmp_path / "a.xml")
    root = ElementTree.parse(tmp_path / "a.xml").getroot()
    assert plainly_read(root) == by_place(tracks.points.physical, tracks.points.frames, tracks.edges)
    assert (root.tag, root.get("version")) == ("TrackMate", "7.11.1")
    for place in [
        *(f"Model/{tag}" for tag in ("AllSpots", "AllTracks", "FilteredTracks")),
        *(f"Model/FeatureDeclarations/{owner}Features" for owner in ("Spot", "Edge", "Track")),
        *(f"Settings/AnalyzerCollection/{owner}Analyzers" for owner in ("Spot", "Edge", "Track")),
        *(f"Settings/{owner}FilterCollection" for owner in ("Spot", "Track")),
        "Settings/ImageData[@filename][@folder][@width][@height][@nslices][@nframes][@timeinterval]",
        "Settings/InitialSpotFilter[@feature][@value][@isabove]",
        "Settings/DetectorSettings[@DETECTOR_NAME]",
        "Settings/TrackerSettings[@TRACKER_NAME]",
        "GUIState[@state]",
        "DisplaySettings",
    ]:
        assert root.find(place) is not None, place
    for feature in root.iter("Feature"):
        assert set(feature.keys()) == {"feature", "name", "shortname", "dimension", "isint"}
        assert feature.get("dimension") in DIMENSIONS
    for tag in ("Spot", "Edge", "Track"):
        declared = {each.get("feature") for each in root.find(f"Model/FeatureDeclarations/{tag}Features")}
        for element in root.iter(tag):
            assert set(element.keys()) - {"ID", "name"} == declared
            assert all(JAVA_DOUBLE.fullmatch(element.get(key)) for key in declared)
    frames = root.findall("Model/AllSpots/SpotsInFrame")
    assert sorted(int(each.get("frame")) for each in frames) == list(range(8))
    assert all(spot.get("FRAME") == each.get("frame") for each in frames for spot in each)
    ids = [track.get("TRACK_ID") for track in root.iter("Track")]
    assert ids == [each.get("TRACK_ID") for each in root.iter("TrackID")]
    assert len(ids) == len(set(ids)) == len(set(tracks.lineage_ids[tracks.edges[:, 0]]))


def test_pytrackmate_finds_the_same_lineages(tmp_path):
    pytrackmate = pytest.importorskip("pytrackmate")
    tracks = random_tracks(1)
    tracks.save(tmp_path / "a.xml")
    table = pytrackmate.trackmate_peak_import(tmp_path / "a.xml", get_tracks=True).sort_values("spot_id")
    assert np.array_equal(table[["z", "y", "x"]], tracks.points.positions)
    pairs = set(zip(table["label"], tracks.lineage_ids, strict=True))
    assert len(pairs) == table["label"].nunique() == tracks.lineage_ids.max() + 1


def test_the_settings_of_lap_are_saved_as_trackmates_own(tmp_path):
    lap = kl.Lap(max_distance=9, gap_distance=None, split_distance=4, penalties={"ratio": 0.5})
    table = random_tracks(0).points.table.select("frame", "y", "x", ratio=abs(np.arange(60.0)))
    tracks = kl.track(table, lap)
    tracks.save(tmp_path / "a.xml")
    assert kl.Lap.from_trackmate(tmp_path / "a.xml") == lap
    assert placed(kl.track(tmp_path / "a.xml", lap)) == placed(tracks)
    tracker = ElementTree.parse(tmp_path / "a.xml").find("Settings/TrackerSettings")
    assert tracker.get("TRACKER_NAME") == "SPARSE_LAP_TRACKER"
    assert tracker.find("GapClosing").get("ALLOW_GAP_CLOSING") == "false"
    assert tracker.find("TrackSplitting").get("SPLITTING_MAX_DISTANCE") == "4.0"


def test_a_file_that_fiji_saved_again_without_our_record_keeps_its_links(tmp_path):
    tracks = random_tracks(2, spacing=2)
    tracks.save(tmp_path / "a.xml")
    tree = ElementTree.parse(tmp_path / "a.xml")
    tree.getroot().remove(tree.find("Kinlink"))
    tree.write(tmp_path / "b.xml")
    assert placed(kl.load(tmp_path / "b.xml")) == by_place(
        tracks.points.physical, tracks.points.frames, tracks.edges
    )


@pytest.mark.parametrize("seed", range(4))
def test_isbi_keeps_tracks_and_gaps(tmp_path, seed):
    tracks = random_tracks(seed, divisions=False, merges=False)
    tracks.save(tmp_path / "a.xml", "isbi")
    links = set()
    for particle in ElementTree.parse(tmp_path / "a.xml").findall("TrackContestISBI2012/particle"):
        positions = [[float(each.get(axis)) for axis in tracks.points.axes] for each in particle]
        steps = [(row, row + 1) for row in range(len(particle) - 1)]
        links |= by_place(positions, [int(each.get("t")) for each in particle], steps)
    loaded = kl.load(tmp_path / "a.xml")
    assert links == placed(tracks) == placed(loaded)
    assert (len(loaded.points), loaded.settings) == (len(tracks.points), tracks.settings)
