"""The dock widget that tracks a Points or Labels layer on a thread of its own."""

import threading
from collections.abc import Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import Field
from typing import TYPE_CHECKING, Any

from magicgui import widgets

from kinlink.api.track import track
from kinlink.core.errors import InvalidInput, KinlinkError
from kinlink.core.method import Method
from kinlink.core.parallel import running
from kinlink.tracking.methods import DEFAULT_TRACKER, TRACKERS, tracker_named
from kinlink.view.napari.layers import LayerData, points_of_layer, tracks_layer

if TYPE_CHECKING:
    import napari

_PLACEMENT = ("scale", "translate", "rotate", "shear", "affine", "units")
_MS_BETWEEN_UPDATES = 50


class TrackWidget(widgets.Container[widgets.Widget]):
    """Choose a layer and a method. An option that is left empty keeps its default."""

    def __init__(self, napari_viewer: "napari.Viewer") -> None:
        from qtpy.QtCore import QCoreApplication, QTimer  # here, so that the module imports without Qt

        self._viewer = napari_viewer
        self._worker = ThreadPoolExecutor(1)
        self._cancelled = cancelled = threading.Event()
        self._progress = ("Starting", 0, 1)
        self.layer = widgets.ComboBox(label="layer", choices=self._trackable)
        self.method = widgets.ComboBox(label="method", choices=list(TRACKERS), value=DEFAULT_TRACKER)
        self.options_box: widgets.Container[widgets.LineEdit] = widgets.Container()
        self.start = widgets.PushButton(text="Track")
        self.cancel = widgets.PushButton(text="Cancel", enabled=False)
        self.status = widgets.TextEdit()
        self.status.read_only = True
        choices = widgets.Container(widgets=[self.layer, self.method])
        buttons = widgets.Container(widgets=[self.start, self.cancel], layout="horizontal", labels=False)
        super().__init__(widgets=[choices, self.options_box, buttons, self.status], labels=False)
        self._timer = QTimer(self.native)
        self._timer.timeout.connect(self._look_at_job)
        self.method.changed.connect(self._offer_options)
        self.start.clicked.connect(self._start)
        self.cancel.clicked.connect(lambda: cancelled.set())
        self.native.destroyed.connect(lambda: cancelled.set())
        if application := QCoreApplication.instance():
            application.aboutToQuit.connect(cancelled.set)
        self._offer_options()

    def _trackable(self, _: object) -> list[tuple[str, Any]]:
        from napari.layers import Labels, Points

        return [(layer.name, layer) for layer in self._viewer.layers if isinstance(layer, Points | Labels)]

    def _declared(self) -> list[Field[Any]]:
        return tracker_named(self.method.value).typable()

    def _offer_options(self) -> None:
        self.options_box.clear()
        for declared in self._declared():
            box = widgets.LineEdit(name=declared.name, tooltip=declared.metadata["help"])
            box.native.setPlaceholderText(
                "not set" if declared.default in (None, ()) else str(declared.default)
            )
            self.options_box.append(box)

    def _chosen_method(self) -> Method:
        given = {
            declared.name: declared.metadata["rule"].read(declared.name, words)
            for declared, box in zip(self._declared(), self.options_box, strict=True)
            if (words := box.value.split())
        }
        return tracker_named(self.method.value)(**given)

    def _start(self) -> None:
        try:
            if self.layer.value is None:
                raise InvalidInput("There is nothing to track. Add a Points or Labels layer with time first.")
            method = self._chosen_method()
        except KinlinkError as error:
            self._say([str(error)])
            return
        data, keywords, kind = self.layer.value.as_layer_data_tuple()
        if kind == "points":  # which the user may go on editing
            data, keywords = data.copy(), keywords | {"features": keywords["features"].copy()}
        self._cancelled.clear()
        self._progress = ("Starting", 0, 1)
        self._timer.start(_MS_BETWEEN_UPDATES)
        self.start.enabled, self.cancel.enabled = False, True
        self._job = self._worker.submit(self._track, (data, keywords, kind), method)

    def _track(self, source: LayerData, method: Method) -> tuple["napari.layers.Layer", list[str]]:
        """Runs on the worker's thread, and so touches no widget. Even making the layer can take seconds."""
        from napari.layers import Layer

        with running(progress=self._note_progress):
            tracks = track(points_of_layer(*source), method)
        placement = {name: source[1][name] for name in _PLACEMENT}
        layer = Layer.create(*tracks_layer(tracks, name=f"{source[1]['name']} tracks", **placement))
        self._note_progress("Drawing", 1, 1)
        return layer, tracks.summary()

    def _note_progress(self, stage: str, done: int, total: int) -> None:
        if self._cancelled.is_set():
            raise CancelledError
        self._progress = stage, done, total

    def _look_at_job(self) -> None:
        if not self._job.done():
            stage, done, total = self._progress
            self._say([f"{stage}: {done / max(total, 1):.0%}"])
            return
        self._timer.stop()
        self.start.enabled, self.cancel.enabled = True, False
        self._say([])
        try:
            layer, summary = self._job.result()
        except CancelledError:
            self._say(["Cancelled."])
        except KinlinkError as error:
            self._say([str(error)])
        else:
            self._viewer.add_layer(layer)
            self._say(summary)

    def _say(self, lines: Iterable[str]) -> None:
        """Setting ``value`` would read HTML, and messages quote what the user typed."""
        self.status.native.setPlainText("\n".join(lines))
