"""The dock widget that goes through the doubtful links of a Tracks layer, and corrects any others."""

import warnings
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from magicgui import widgets

from kinlink.api.corrections import correct, corrections_of, save_corrections, with_corrections
from kinlink.core.errors import KinlinkWarning
from kinlink.core.tracks import Tracks
from kinlink.view.napari.job import Jobs
from kinlink.view.napari.layers import Shown, shown_by
from kinlink.view.napari.marks import Marks
from kinlink.view.questions import ANSWER_KEYS, Answer, Asker, Question

if TYPE_CHECKING:
    import napari

_STEPS_KEPT = 50  # for undoing; each holds a whole result
_PIXELS_OF_A_DRAG = 4
_FILES = "Corrections (*.csv)"


class _Step(NamedTuple):
    asker: Asker
    question: Question | None
    lines: tuple[str, ...] = ()


class ReviewWidget(widgets.Container[widgets.Widget]):
    """Answer a question with a button or its key. Click two objects in the image to ask about those."""

    def __init__(self, napari_viewer: "napari.Viewer") -> None:
        self._viewer = napari_viewer
        self._jobs = Jobs(self._set_busy)
        self._marks: Marks | None = None
        self._history: deque[_Step] = deque(maxlen=_STEPS_KEPT)
        self._skipped: set[tuple[int, int | None]] = set()
        self._first_pick: int | None = None
        self.layer = widgets.ComboBox(label="tracks", choices=self._reviewable)
        self.start = _button("Start", self._start)
        self.question = widgets.Label()
        self.question.native.setWordWrap(True)
        self.answers: widgets.Container[Any] = widgets.Container(labels=False)
        self.flip = _button("Before/after (T)", self._flip)
        self.skip = _button("Skip (S)", self._skip)
        self.undo = _button("Undo (U)", self._undo)
        self.save = _button("Save corrections…", partial(self._choose_file, "w", self.save_file))
        self.load = _button("Apply a file…", partial(self._choose_file, "r", self.apply_file))
        self.status = self._jobs.status
        rows = [
            self.question,
            self.answers,
            _row(self.flip, self.skip, self.undo),
            _row(self.save, self.load),
        ]
        self._controls = widgets.Container(widgets=rows, labels=False, enabled=False)
        super().__init__(widgets=[_row(self.layer, self.start), self._controls, self.status], labels=False)
        for each in (self._controls, self.answers):
            each.margins = (0, 0, 0, 0)
        napari_viewer.layers.events.removed.connect(self._stop_if_gone)

    @property
    def tracks(self) -> Tracks:
        """The tracks with every correction so far."""
        return self._step.asker.tracks

    def save_file(self, path: Path) -> None:
        self._jobs.start(
            partial(save_corrections, self.tracks, path), lambda _: self._jobs.say([f"Wrote {path}"])
        )

    def apply_file(self, path: Path) -> None:
        def work() -> _Step:
            with warnings.catch_warnings(record=True, action="always", category=KinlinkWarning) as left_out:
                tracks = correct(self.tracks, path)
            return self._next(Asker(tracks))._replace(lines=tuple(str(each.message) for each in left_out))

        self._jobs.start(work, self._advance)

    def _reviewable(self, _: object) -> list[tuple[str, Any]]:
        from napari.layers import Tracks as TracksLayer

        return [(layer.name, layer) for layer in self._viewer.layers if isinstance(layer, TracksLayer)]

    def _set_busy(self, is_busy: bool) -> None:
        self.start.enabled, self._controls.enabled = not is_busy, not is_busy and self._marks is not None

    def _start(self) -> None:
        if (layer := self.layer.value) is None:
            self._jobs.say(["There are no tracks to review. Open some, or make them with Track (kinlink)."])
            return
        self._stop()
        data, keywords, _ = layer.as_layer_data_tuple()

        def work() -> tuple[Shown, _Step]:
            shown = shown_by(data, keywords)
            return shown, self._next(Asker(shown.tracks))

        self._jobs.start(work, lambda found: self._begin(layer, *found))

    def _begin(self, layer: Any, shown: Shown, step: _Step) -> None:
        self._tracks_layer, self._shown, self._step = layer, shown, step
        self._marks = Marks(self._viewer, layer, shown.coordinates)
        self._viewer.mouse_drag_callbacks.append(self._on_mouse)
        keys: dict[str, Callable[[], None]] = {key: partial(self._press, key) for key in ANSWER_KEYS}
        for key, act in (keys | {"T": self._flip, "S": self._skip, "U": self._undo}).items():
            self._marks.layer.bind_key(key, partial(self._unless_busy, act), overwrite=True)
        self._set_busy(False)
        self._show(step)

    def _unless_busy(self, act: Callable[[], None], *_: object) -> None:
        if not self._jobs.is_busy:
            act()

    def _stop(self) -> None:
        marks, self._marks = self._marks, None
        if marks is not None:
            self._jobs.cancel()
            self._viewer.mouse_drag_callbacks.remove(self._on_mouse)
            marks.remove()
        self._history.clear()
        self._skipped.clear()
        self._controls.enabled, self.question.value = False, ""
        self.answers.clear()

    def _stop_if_gone(self, event: Any) -> None:
        from qtpy.QtCore import QTimer

        if self._marks is not None and event.value in (self._tracks_layer, self._marks.layer):
            marks = self._marks  # napari is still in the middle of changing its list of layers
            QTimer.singleShot(0, lambda: self._stop() if self._marks is marks else None)

    def _next(self, asker: Asker) -> _Step:
        questions = asker.doubtful(len(self._skipped) + 1)
        return _Step(asker, next((each for each in questions if _link(each) not in self._skipped), None))

    def _press(self, key: str) -> None:
        for answer in self._step.question.answers() if self._step.question else ():
            if answer.key == key:
                self._answer(answer)

    def _answer(self, answer: Answer) -> None:
        """After a link that the user chose, the view stays, so that the change can be seen."""
        step, stays = self._step, self._is_chosen

        def work() -> _Step:
            asker = Asker(with_corrections(step.asker.tracks, answer.corrections))
            return (
                _Step(asker, None, ("Done. Click other objects, or Skip to go on.",))
                if stays
                else self._next(asker)
            )

        self._jobs.start(work, self._advance)

    def _advance(self, step: _Step) -> None:
        self._history.append(self._step)
        self._show(step)

    def _skip(self) -> None:
        if self._step.question is not None:
            self._skipped.add(_link(self._step.question))
        self._jobs.start(partial(self._next, self._step.asker), self._show)

    def _undo(self) -> None:
        if self._history:
            self._show(self._history.pop()._replace(lines=("Undone.",)))

    def _flip(self) -> None:
        if self._marks and (question := self._step.question) and question.later is not None:
            self._marks.go_to(question.earlier if self._marks.is_at(question.later) else question.later)

    def _on_mouse(self, viewer: "napari.Viewer", event: Any) -> Iterator[None]:
        """A click picks an object, unless it is the start of a drag or meant for a tool such as the brush."""
        pressed = np.array(event.pos)
        yield
        while event.type == "mouse_move":
            yield
        is_click = np.linalg.norm(event.pos - pressed) < _PIXELS_OF_A_DRAG and event.button == 1
        is_free = getattr(viewer.layers.selection.active, "mode", "pan_zoom") == "pan_zoom"
        if is_click and is_free and self._marks is not None and not self._jobs.is_busy:
            direction = np.array(event.view_direction) if viewer.dims.ndisplay == 3 else None
            if (row := self._marks.object_at(np.array(event.position), direction)) is not None:
                self._pick(row)

    def _pick(self, row: int) -> None:
        """The first object is asked about alone. A second, in another frame, makes a link of the two."""
        frames, first, asker = self.tracks.points.frames, self._first_pick, self._step.asker
        is_pair = first is not None and frames[first] != frames[row]
        link = sorted((first or 0, row), key=frames.__getitem__) if is_pair else [row, -1]
        hint = () if is_pair else ("Click an object in another frame to link or unlink the two.",)
        self._show(_Step(asker, asker.about(np.array([link]))[0], hint), is_chosen=True)
        self._first_pick = None if is_pair else row

    def _show(self, step: _Step, is_chosen: bool = False) -> None:
        if self._marks is None:
            return
        self._step, self._is_chosen, self._first_pick = step, is_chosen, None
        if self.tracks is not self._shown.tracks:
            self._shown = self._shown._replace(tracks=self.tracks)
            self._shown.update(self._tracks_layer)
        question, self.undo.enabled = step.question, bool(self._history)
        self._marks.show(question)
        self._offer(question)
        if question is not None and not is_chosen:
            self._marks.go_to(question.earlier if question.later is None else question.later)
            self._marks.close_in(question)
        self._viewer.layers.selection.active = self._marks.layer  # whose keys then answer
        names = (
            [f"{name} is {step.asker.names.describe(row)}." for row, name in question.names.items()]
            if question
            else []
        )
        counts = f"{len(corrections_of(self.tracks)):,} corrections; {self.tracks.summary()[0]}"
        self._jobs.say([*step.lines, *names, counts])

    def _offer(self, question: Question | None) -> None:
        self.answers.clear()
        if question is None:
            self.question.value = (
                "" if self._step.lines else "No doubtful link is left. Click objects to correct others."
            )
            return
        self.question.value = question.text
        texts = {
            place: f"{question.link_name(each)}: {each.odds}".replace(", ", ",\n")
            for place, each in enumerate(question.options)
        }
        for place, text in (texts | {-1: ""}).items():
            buttons = [
                _button(f"{each.text} ({each.key})", partial(self._answer, each), each.help)
                for each in question.answers()
                if each.option == place
            ]
            self.answers.append(_row(*[widgets.Label(value=text)] * bool(text), *buttons))

    def _choose_file(self, mode: str, use: Callable[[Path], None]) -> None:
        from magicgui.application import use_app

        if name := use_app().get_obj("show_file_dialog")(mode, "Corrections", "corrections.csv", _FILES):
            use(Path(name))


def _link(question: Question) -> tuple[int, int | None]:
    return question.earlier, question.later


def _button(text: str, act: Callable[[], None], tooltip: str | None = None) -> widgets.PushButton:
    button = widgets.PushButton(text=text, tooltip=tooltip)
    button.clicked.connect(lambda: act())
    return button


def _row(*parts: Any) -> widgets.Container[Any]:
    row = widgets.Container(widgets=parts, layout="horizontal", labels=False)
    row.margins = (0, 0, 0, 0)
    return row
