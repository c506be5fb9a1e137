"""A file that stays open between frames, for formats whose opening costs as much as their length."""

import os
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from kinlink.formats.limits import parsing

type Opener = Callable[[str], AbstractContextManager[Any]]


class Handle:
    """Opens on first use and closes when it is dropped. Another process that unpickles it opens its own."""

    def __init__(self, opener: Opener, path: Path) -> None:
        self._opener, self._path = opener, path
        self._lock, self._stack = threading.Lock(), ExitStack()
        self._file: Any = None
        self._state: tuple[int, ...] = ()
        weakref.finalize(self, self._stack.close)

    def __reduce__(self) -> tuple[Any, ...]:
        return _shared, (self._opener, self._path)

    @contextmanager
    def use(self) -> Iterator[Any]:
        """Yield the open file to one thread at a time. It is opened anew after a change or a fork."""
        with self._lock, parsing(self._path, "an image"):
            stat = self._path.stat()
            if self._state != (state := (os.getpid(), stat.st_mtime_ns, stat.st_size)):
                self._stack.close()
                self._file, self._state = self._stack.enter_context(self._opener(str(self._path))), state
            yield self._file


@lru_cache(maxsize=2)
def _shared(opener: Opener, path: Path) -> Handle:
    """The tasks of one worker share a handle."""
    return Handle(opener, path)
