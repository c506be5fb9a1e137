"""What a user does with the plugin, as a script that test_napari.py runs in an empty folder."""

import faulthandler
import sys
import threading
import time
from itertools import pairwise
from pathlib import Path

import napari
import numpy as np
from qtpy.QtCore import QPoint, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication

import kinlink as kl
from kinlink.formats.exchange.napari import from_napari
from kinlink.simulation.images import masks
from kinlink.view.napari.marks import camera_of


def placed_links(tracks):
    places = np.column_stack((tracks.points.frames, tracks.points.positions))
    return {tuple(link.ravel().round(6)) for link in places[tracks.edges]}


def links_of(layer):
    return placed_links(from_napari(layer.data, layer.graph))


def wait_until(condition):
    while not condition():
        QApplication.processEvents()
        time.sleep(0.002)
    QApplication.processEvents()


def press_track(widget):
    widget.start.native.click()
    wait_until(lambda: widget.start.enabled)


def as_rows(points):
    return np.column_stack((points.frames, points.positions))


def our_files_open_and_tracks_are_saved(viewer, widget):
    truth = kl.simulation.movie(10, 8, division_rate=0.1)
    truth.points = truth.points.with_spacing((2, 1, 1))
    for name in ("a.csv", "a.parquet"):
        truth.save(name)
        (layer,) = viewer.open(name, plugin="kinlink")
        assert links_of(layer) == placed_links(truth)
        assert layer.scale.tolist() == [1, 2, 1, 1]
    layer.save("b.csv", plugin="kinlink")
    assert placed_links(kl.load("b.csv")) == placed_links(truth)
    assert kl.load("b.csv").points.spacing == (2, 1, 1)

    truth.points.table.write_csv("points.csv")
    np.testing.assert_allclose(viewer.open("points.csv", plugin="kinlink")[0].data, as_rows(truth.points))

    frames = (kl.Points.from_frames([[place, [9, 9]]]) for place in ([1, 2], [1, 5]))
    kl.Matches(*frames, [[0, 0], [1, 1]], [1.0, 1.0], [0, 0]).save("gel.csv")
    assert viewer.open("gel.csv", plugin="kinlink")[0].data[0].tolist() == [[1, 2], [0, 3]]


def points_are_tracked_at_their_scale_and_stay_in_place(viewer, widget):
    points = kl.simulation.movie(30, 8, division_rate=0.05).points
    source = viewer.add_points(as_rows(points), scale=(5, 3, 1, 1), translate=(0, 7, 8, 9), name="cells")
    widget.method.value = "flow"
    widget.options_box["max_distance"].value = "4"
    press_track(widget)
    layer = viewer.layers["cells tracks"]
    assert links_of(layer) == placed_links(kl.track(points, kl.Flow(max_distance=4), spacing=(3, 1, 1)))
    np.testing.assert_allclose(layer.data_to_world([1, 2, 3, 4]), source.data_to_world([1, 2, 3, 4]))
    assert "divisions" in widget.status.value


def labels_are_tracked_at_full_resolution(viewer, widget):
    labels = np.zeros((4, 60, 60), np.uint16)
    for frame in range(4):
        labels[frame, 5:8, 5 + frame : 8 + frame] = 1 + frame
        labels[frame, 45:48, 45:48] = 9 - frame
    viewer.add_labels([labels, labels[:, ::2, ::2]], name="masks")
    widget.method.value = "assignment"
    press_track(widget)
    moving = {(frame, 6, 6 + frame, frame + 1, 6, 7 + frame) for frame in range(3)}
    resting = {(frame, 46, 46, frame + 1, 46, 46) for frame in range(3)}
    assert links_of(viewer.layers["masks tracks"]) == moving | resting
    assert viewer.layers["masks tracks"].metadata["kinlink"].tracks.points.unit is None


def the_window_answers_while_tracking_and_can_cancel(viewer, widget):
    """Tracking is held until the window has answered a click, which it could not if they shared a thread."""
    started, answered = threading.Event(), threading.Event()
    original = kl.Assignment.track

    def held(method, points):
        started.set()
        answered.wait()
        return original(method, points)

    kl.Assignment.track = held
    viewer.add_points(as_rows(kl.simulation.movie(10, 5).points))
    widget.method.value = "assignment"
    widget.start.native.click()
    wait_until(started.is_set)
    widget.cancel.native.click()
    answered.set()
    wait_until(lambda: widget.start.enabled)
    kl.Assignment.track = original
    assert "Cancelled" in widget.status.value
    assert len(viewer.layers) == 1


def mistakes_are_explained_in_the_widget(viewer, widget):
    press_track(widget)
    assert "nothing to track" in widget.status.value
    viewer.add_points([[1, 2]])
    press_track(widget)
    assert "has 2 axes" in widget.status.value
    widget.options_box["max_distance"].value = "<b>"
    press_track(widget)
    assert "max_distance is '<b>'" in widget.status.value


def canvas_of(viewer):
    return viewer.window._qt_viewer.canvas


def press(viewer, review, key):
    QTest.keyClick(canvas_of(viewer).native, key)
    wait_until(lambda: review.start.enabled)
    viewer.screenshot(flash=False)  # napari crashes if a Tracks layer changes and goes before it is drawn


def click(viewer, frame, y, x):
    viewer.dims.set_point(0, frame)
    viewer.reset_view()
    viewer.screenshot(flash=False)
    widget, camera = canvas_of(viewer).native, camera_of(viewer)
    down, right = (np.array([y, x]) - camera.center[1:]) * camera.zoom
    QTest.mouseClick(
        widget, Qt.LeftButton, pos=widget.rect().center() + QPoint(round(right), round(down)), delay=500
    )
    QApplication.processEvents()


def start_review(viewer):
    review = viewer.window.add_plugin_dock_widget("kinlink", "Review")[1]
    review.reset_choices()
    review.start.native.click()
    wait_until(lambda: review.start.enabled)
    return review


def photograph(viewer, name):
    """Give a folder on the command line to get pictures of the window."""
    for folder in sys.argv[1:]:
        viewer.screenshot(f"{folder}/{name}.png", canvas_only=False, flash=False)


def doubtful_links_are_answered_by_key_and_undone(viewer, widget):
    movie = kl.simulation.movie(25, 6, ndim=2, separation=16, step=4).points
    frames = [movie.positions[movie.frames == frame] + 20 for frame in range(6)]
    labels = np.stack([masks((130, 130), each, radius=4) for each in frames])
    viewer.add_labels(
        labels, name="cells", scale=(1, 0.5, 0.5), translate=(0, 10, 20), units=("s", "um", "um")
    )
    widget.method.value = "flow"
    widget.method.value = "auto"  # with its options empty again
    press_track(widget)
    review = start_review(viewer)
    first, layer, marks = review.tracks, viewer.layers["cells tracks"], viewer.layers["kinlink review"]
    assert first.points.unit == "um"
    link = first.doubtful_links(1)[0]
    assert viewer.dims.point[0] == first.points.frames[link[1]]
    np.testing.assert_allclose(marks.data[:2, 1:], first.points.positions[link])
    assert (
        np.linalg.norm(marks.data_to_world(marks.data[1])[1:] - np.array(camera_of(viewer).center[1:])) < 10
    )
    photograph(viewer, "question")
    press(viewer, review, "t")
    assert viewer.dims.point[0] == first.points.frames[link[0]]

    was_made = first.parents[link[1]] == link[0]
    press(viewer, review, "n" if was_made else "y")
    assert (review.tracks.parents[link[1]] == link[0]) != was_made
    assert links_of(layer) == placed_links(review.tracks) != placed_links(first)
    layer.save("corrected.tif", plugin="kinlink")
    assert kl.detect("corrected.tif", labels=True).table["label"].max() == review.tracks.track_ids.max() + 1
    review.save_file(Path("answers.csv"))
    wait_until(lambda: review.start.enabled)
    corrected = links_of(layer)
    press(viewer, review, "u")
    assert links_of(layer) == placed_links(first)
    review.apply_file(Path("answers.csv"))
    wait_until(lambda: review.start.enabled)
    assert links_of(layer) == corrected


def any_objects_of_anyones_layer_are_linked_parted_and_dropped(viewer, widget):
    rows = [(track, frame, y, 10 + 10 * frame) for track, y in ((5, 10), (9, 40)) for frame in (2, 3, 4)]
    viewer.add_image(np.zeros((6, 60, 60)))
    layer = viewer.add_tracks(np.array(rows, float))
    review = start_review(viewer)

    def links():
        data = layer.data
        return {(*a[1:3], *b[1:3]) for a, b in pairwise(data.tolist()) if a[0] == b[0]}

    click(viewer, 3, 11, 41)
    click(viewer, 4, 39, 50)
    press(viewer, review, "y")
    assert links() == {(2, 10, 3, 10), (3, 10, 4, 40), (2, 40, 3, 40)}
    click(viewer, 3, 40, 40)
    click(viewer, 2, 40, 30)
    press(viewer, review, "n")
    assert links() == {(2, 10, 3, 10), (3, 10, 4, 40)}
    click(viewer, 2, 10, 30)
    press(viewer, review, "a")
    assert (links(), len(layer.data)) == ({(3, 10, 4, 40)}, 5)
    press(viewer, review, "u")
    assert (len(links()), len(layer.data)) == (2, 6)
    viewer.layers.remove(layer)
    wait_until(lambda: len(viewer.layers) == 1)


def a_saved_stack_is_reviewed_in_its_plane_and_in_3d(viewer, widget):
    tracks = kl.track(kl.simulation.movie(30, 6, separation=8, step=2).points)
    tracks.save("stack.csv")
    viewer.open("stack.csv", plugin="kinlink")
    review = start_review(viewer)
    later = tracks.doubtful_links(1)[0, 1]
    assert abs(viewer.dims.point[1] - tracks.points.positions[later, 0]) <= 0.5
    viewer.dims.ndisplay = 3
    press(viewer, review, "s")
    asked = tracks.doubtful_links(2)[1]
    np.testing.assert_allclose(viewer.layers["kinlink review"].data[:2, 1:], tracks.points.positions[asked])
    photograph(viewer, "stack")
    viewer.dims.ndisplay = 2


if __name__ == "__main__":
    faulthandler.enable()
    faulthandler.dump_traceback_later(500, exit=True)
    viewer = napari.Viewer()
    viewer.window.resize(1400, 900)
    widget = viewer.window.add_plugin_dock_widget("kinlink", "Track")[1]
    for step in (
        labels_are_tracked_at_full_resolution,
        our_files_open_and_tracks_are_saved,
        points_are_tracked_at_their_scale_and_stay_in_place,
        the_window_answers_while_tracking_and_can_cancel,
        mistakes_are_explained_in_the_widget,
        any_objects_of_anyones_layer_are_linked_parted_and_dropped,
        doubtful_links_are_answered_by_key_and_undone,
        a_saved_stack_is_reviewed_in_its_plane_and_in_3d,
    ):
        viewer.layers.clear()
        step(viewer, widget)
        viewer.screenshot(flash=False)
    viewer.close()
    print("Every step passed.")
