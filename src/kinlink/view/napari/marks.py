"""Shows the objects of a question on top of the user's layers, and tells which object a click means."""

from typing import TYPE_CHECKING, Any

import numpy as np

from kinlink.core.arrays import Floats
from kinlink.view.napari.layers import MARKS_LAYER, PLACEMENT
from kinlink.view.questions import Question

if TYPE_CHECKING:
    import napari

_ASKED, _RIVAL = "#5fd4c4", "#ffb457"
_RING, _CROSS = 0.3, 0.08  # sizes, as shares of a question's margin
_MARGINS_SHOWN = 1.5
_NEAREST_TRIED = 8  # objects, for the one whose mask was clicked


class Marks:
    """A Points layer: a ring for each object of the frame that is shown, and a cross for the others."""

    def __init__(self, viewer: "napari.Viewer", tracks_layer: Any, coordinates: Floats) -> None:
        self._viewer, self._coordinates = viewer, coordinates
        self._question: Question | None = None
        self._drawn: object = None
        keywords = tracks_layer.as_layer_data_tuple()[1]
        self.layer = viewer.add_points(
            ndim=coordinates.shape[1],
            name=MARKS_LAYER,
            blending="translucent_no_depth",
            **{name: keywords[name] for name in PLACEMENT},
        )
        self._events = viewer.dims.events.point, viewer.dims.events.ndisplay, viewer.dims.events.order
        for event in self._events:
            event.connect(self._draw)

    def remove(self) -> None:
        for event in self._events:
            event.disconnect(self._draw)
        if self.layer in self._viewer.layers:
            self._viewer.layers.remove(self.layer)

    def show(self, question: Question | None) -> None:
        self._question = question
        self._draw()

    def go_to(self, row: int) -> None:
        """Show the frame of an object, and in a stack its plane."""
        world = self.layer.data_to_world(self._coordinates[row])
        self._viewer.dims.set_point(range(self._first_axis, self._viewer.dims.ndim), world)

    def is_at(self, row: int) -> bool:
        return bool(self._coordinates[row, 0] == self._now)

    def close_in(self, question: Question) -> None:
        viewer, shown = self._viewer, np.subtract(self._viewer.dims.displayed, self._first_axis)
        places = np.array([self.layer.data_to_world(self._coordinates[row]) for row in question.names])[
            :, shown
        ]
        width = np.ptp(places, axis=0).max() + 2 * _MARGINS_SHOWN * question.margin
        viewer.reset_view(margin=0, reset_camera_angle=False)  # after which the zoom tells the canvas's size
        camera_of(viewer).zoom *= (
            np.ptp(viewer.layers.extent.world, axis=0)[list(viewer.dims.displayed)].max() / width
        )
        camera_of(viewer).center = (places.min(axis=0) + places.max(axis=0)) / 2

    def object_at(self, position: Floats, view_direction: Floats | None) -> int | None:
        """Return the row of the object whose mask is at a place of the world, or else of the nearest."""
        from napari.layers import Labels

        rows = np.flatnonzero(self._coordinates[:, 0] == self._now)
        if len(rows) == 0:
            return None
        world = np.array([self.layer.data_to_world(each) for each in self._coordinates[rows]])
        away = (world - position[self._first_axis :])[:, 1:]
        if view_direction is not None:  # in 3D, a click is a line
            along = view_direction[self._first_axis + 1 :]
            return int(rows[np.linalg.norm(away - np.outer(away @ along, along), axis=1).argmin()])
        nearest = np.argsort(np.linalg.norm(away, axis=1))[:_NEAREST_TRIED]
        for layer in self._viewer.layers:
            if isinstance(layer, Labels) and layer.visible and (label := _label_at(layer, position)):
                same = [each for each in nearest if _label_at(layer, world[each]) == label]
                nearest = np.array(same) if same else nearest
        return int(rows[nearest[0]])

    @property
    def _first_axis(self) -> int:
        """Another layer may have more axes, which napari puts in front."""
        return int(self._viewer.dims.ndim - self.layer.ndim)

    @property
    def _now(self) -> float:
        return float(np.rint(self.layer.world_to_data(self._viewer.dims.point)[0]))

    def _draw(self) -> None:
        """Marks are put into the slice that is shown, so that none hides in another plane or frame."""
        dims, question = self._viewer.dims, self._question
        if self._drawn == (state := (question, dims.point, dims.displayed)):
            return
        self._drawn = state
        if question is None:
            self.layer.data = self._coordinates[:0]
            return
        rows = list(question.names)
        places, is_here = self._coordinates[rows], [self.is_at(row) for row in rows]
        sliced = [axis - self._first_axis for axis in dims.not_displayed if axis >= self._first_axis]
        places[:, sliced] = np.take(self.layer.world_to_data(dims.point), sliced)
        colours = [_ASKED if name in "AB" else _RIVAL for name in question.names.values()]
        chances = {row: each.chance for each in reversed(question.options) for row in each[:2]} | {
            rows[0]: ""
        }
        texts = [
            f"{name}: {chances[row]}".strip(": ") * here
            for (row, name), here in zip(question.names.items(), is_here, strict=True)
        ]
        margin = question.margin / abs(self.layer.scale[-1])
        self.layer.data = places
        self.layer.selected_data = set()
        self.layer.symbol = ["disc" if here else "cross" for here in is_here]
        self.layer.size = np.where(is_here, _RING, _CROSS) * margin
        self.layer.face_color = [
            "transparent" if here else each for each, here in zip(colours, is_here, strict=True)
        ]
        self.layer.border_color = colours
        self.layer.border_width = 0.08
        above = np.zeros(places.shape[1])
        above[-2] = -_RING * margin
        self.layer.text = {"string": texts, "color": "white", "size": 13, "translation": above}


def camera_of(viewer: "napari.Viewer") -> Any:
    """napari 0.9 moved it into ``scene``."""
    return getattr(viewer, "scene", viewer).camera


def _label_at(layer: Any, world: Floats) -> Any:
    value = layer.get_value(world, world=True)
    return value[1] if layer.multiscale and value is not None else value
