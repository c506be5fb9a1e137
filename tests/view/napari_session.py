"""What a user does with the plugin, as a script that test_napari.py runs in an empty folder."""

import faulthandler
import threading
import time

import napari
import numpy as np
from qtpy.QtWidgets import QApplication

import kinlink as kl
from kinlink.formats.exchange.napari import from_napari


def placed_links(tracks):
    places = np.column_stack((tracks.points.frames, tracks.points.positions))
    return {tuple(link.ravel().round(6)) for link in places[tracks.edges]}


def links_of(layer):
    return placed_links(from_napari(layer.data, layer.graph))


def wait_until(condition):
    while not condition():
        QApplication.processEvents()
        time.sleep(0.002)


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


if __name__ == "__main__":
    faulthandler.dump_traceback_later(280, exit=True)
    viewer = napari.Viewer()
    viewer.add_points([[0, 0]])
    viewer.screenshot(flash=False)  # which needs OpenGL
    print("The viewer is open.", flush=True)
    widget = viewer.window.add_plugin_dock_widget("kinlink", "Track")[1]
    for step in (
        labels_are_tracked_at_full_resolution,
        our_files_open_and_tracks_are_saved,
        points_are_tracked_at_their_scale_and_stay_in_place,
        the_window_answers_while_tracking_and_can_cancel,
        mistakes_are_explained_in_the_widget,
    ):
        viewer.layers.clear()
        step(viewer, widget)
        viewer.screenshot(flash=False)
    viewer.close()
