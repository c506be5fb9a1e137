"""Slow work on a thread of its own, so that napari's window stays usable."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any

from magicgui import widgets

from kinlink.core.errors import KinlinkError
from kinlink.core.parallel import running

_MS_BETWEEN_UPDATES = 50


class Jobs:
    """Runs one job at a time, and shows its progress or its refusal in ``status``."""

    def __init__(self, set_busy: Callable[[bool], None]) -> None:
        from qtpy.QtCore import QCoreApplication, QTimer  # here, so that the module imports without Qt

        self.status = widgets.TextEdit()
        self.status.read_only = True
        self._set_busy = set_busy
        self._worker = ThreadPoolExecutor(1)
        self._cancelled = cancelled = threading.Event()
        self._timer = QTimer(self.status.native)
        self._timer.timeout.connect(self._look_at_job)
        self.status.native.destroyed.connect(lambda: cancelled.set())
        if application := QCoreApplication.instance():
            application.aboutToQuit.connect(cancelled.set)

    @property
    def is_busy(self) -> bool:
        return self._timer.isActive()

    def start[Result](self, work: Callable[[], Result], finish: Callable[[Result], None]) -> None:
        """``work`` must touch no widget or layer that is shown. ``finish`` runs on the window's thread."""
        if self.is_busy:
            return
        self._cancelled.clear()
        self._progress = ("Working", 0, 1)
        self._timer.start(_MS_BETWEEN_UPDATES)
        self._set_busy(True)
        self._job, self._finish = self._worker.submit(self._run, work), finish

    def cancel(self) -> None:
        self._cancelled.set()

    def say(self, lines: Iterable[str]) -> None:
        """Setting ``value`` would read HTML, and messages quote what the user typed."""
        self.status.native.setPlainText("\n".join(lines))

    def _run(self, work: Callable[[], Any]) -> Any:
        with running(progress=self._note_progress):
            result = work()
        self._note_progress("Drawing", 1, 1)
        return result

    def _note_progress(self, stage: str, done: int, total: int) -> None:
        if self._cancelled.is_set():
            raise CancelledError
        self._progress = stage, done, total

    def _look_at_job(self) -> None:
        if not self._job.done():
            stage, done, total = self._progress
            self.say([f"{stage}: {done / max(total, 1):.0%}"])
            return
        self._timer.stop()
        self._set_busy(False)
        self.say([])
        try:
            self._finish(self._job.result())
        except CancelledError:
            self.say(["Cancelled."])
        except KinlinkError as error:
            self.say([str(error)])
