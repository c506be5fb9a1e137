"""The dock widget that tracks a Points or Labels layer."""

from dataclasses import Field
from functools import partial
from typing import TYPE_CHECKING, Any

from magicgui import widgets

from kinlink.api.track import track
from kinlink.core.errors import InvalidInput, KinlinkError
from kinlink.core.method import Method
from kinlink.tracking.methods import DEFAULT_TRACKER, TRACKERS, tracker_named
from kinlink.view.napari.job import Jobs
from kinlink.view.napari.layers import MARKS_LAYER, PLACEMENT, LayerData, points_of_layer, tracks_layer

if TYPE_CHECKING:
    import napari


class TrackWidget(widgets.Container[widgets.Widget]):
    """Choose a layer and a method. An option that is left empty keeps its default."""

    def __init__(self, napari_viewer: "napari.Viewer") -> None:
        self._viewer = napari_viewer
        self._jobs = Jobs(self._set_busy)
        self.layer = widgets.ComboBox(label="layer", choices=self._trackable)
        self.method = widgets.ComboBox(label="method", choices=list(TRACKERS), value=DEFAULT_TRACKER)
        self.options_box: widgets.Container[widgets.LineEdit] = widgets.Container()
        self.start = widgets.PushButton(text="Track")
        self.cancel = widgets.PushButton(text="Cancel", enabled=False)
        self.status = self._jobs.status
        choices = widgets.Container(widgets=[self.layer, self.method])
        buttons = widgets.Container(widgets=[self.start, self.cancel], layout="horizontal", labels=False)
        super().__init__(widgets=[choices, self.options_box, buttons, self.status], labels=False)
        self.method.changed.connect(self._offer_options)
        self.start.clicked.connect(self._start)
        self.cancel.clicked.connect(self._jobs.cancel)
        self._offer_options()

    def _trackable(self, _: object) -> list[tuple[str, Any]]:
        from napari.layers import Labels, Points

        layers = (layer for layer in self._viewer.layers if layer.name != MARKS_LAYER)
        return [(layer.name, layer) for layer in layers if isinstance(layer, Points | Labels)]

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
            self._jobs.say([str(error)])
            return
        data, keywords, kind = self.layer.value.as_layer_data_tuple()
        if kind == "points":  # which the user may go on editing
            data, keywords = data.copy(), keywords | {"features": keywords["features"].copy()}
        self._jobs.start(partial(_tracked, (data, keywords, kind), method), self._show)

    def _set_busy(self, is_busy: bool) -> None:
        self.start.enabled, self.cancel.enabled = not is_busy, is_busy

    def _show(self, result: tuple["napari.layers.Layer", list[str]]) -> None:
        self._viewer.add_layer(result[0])
        self._jobs.say(result[1])


def _tracked(source: LayerData, method: Method) -> tuple["napari.layers.Layer", list[str]]:
    """Return a layer of tracks and their summary. Even making the layer can take seconds."""
    from napari.layers import Layer

    tracks = track(points_of_layer(*source), method)
    placement = {name: source[1][name] for name in PLACEMENT}
    return Layer.create(
        *tracks_layer(tracks, name=f"{source[1]['name']} tracks", **placement)
    ), tracks.summary()
