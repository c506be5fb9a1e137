"""The folder in which a long run keeps what it has finished, and the running of tasks that fill it."""

import hashlib
import shutil
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from kinlink import __version__
from kinlink.core.errors import KinlinkError, OutputRefused
from kinlink.core.parallel import Executor, lazy_map
from kinlink.formats.limits import cause_of
from kinlink.formats.tables.parquet import scan

type Tables = dict[str, pl.DataFrame]

_MARK = "kinlink-work"


def key_of(*parts: object) -> str:
    return hashlib.sha256(repr((__version__, parts)).encode()).hexdigest()[:24]


def key_of_files(paths: Iterable[Path]) -> str:
    """Return a key that changes when any of the files, or of those in the folders, is written."""
    files = (file for path in paths for file in (sorted(path.rglob("*")) if path.is_dir() else [path]))
    stats = ((str(file), (stat := file.stat()).st_size, stat.st_mtime_ns) for file in files)
    return key_of(*stats)


class Work:
    """Results by key. Each is a folder of Parquet files that appears whole or not at all."""

    def __init__(self, folder: Path, executor: Executor | None) -> None:
        self.folder, self.executor, self.n_resumed = folder, executor, 0

    def path(self, key: str, name: str) -> Path:
        return self.folder / key / f"{name}.parquet"

    def has(self, key: str) -> bool:
        return (self.folder / key).is_dir()

    def load(self, key: str, name: str) -> pl.DataFrame:
        return scan(self.path(key, name)).collect()

    def store(self, key: str, tables: Tables) -> None:
        if self.has(key):
            return
        with self.writing():
            (draft := self.folder / f"{key}.draft").mkdir(exist_ok=True)
            for name, table in tables.items():
                table.write_parquet(draft / f"{name}.parquet", compression="lz4", statistics=False)
            draft.rename(self.folder / key)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """polars reports a full disk as an error of its own."""
        try:
            yield
        except (OSError, pl.exceptions.ComputeError) as error:
            raise OutputRefused(
                f"{self.folder} could not be written ({cause_of(error)}). Make room, and run the same "
                "command again to resume."
            ) from error

    def run[T](
        self, jobs: Iterable[tuple[T, str, Callable[[], Tables]]], are_large: bool = False
    ) -> Iterator[tuple[T, str]]:
        """Yield each job's item and key, in order, once its task's tables are stored. None is done twice."""
        begun: deque[tuple[T, str]] = deque()

        def tasks() -> Iterator[Callable[[], Tables]]:
            for item, key, task in jobs:
                begun.append((item, key))
                self.n_resumed += self.has(key)
                yield dict if self.has(key) else task

        for tables in lazy_map(tasks(), self.executor, are_large=are_large):
            self.store(begun[0][1], tables)
            yield begun.popleft()


@contextmanager
def working_beside(output: Path, executor: Executor | None) -> Iterator[Work]:
    """Yield the work folder of ``output``. It stays only if the run is cut short, to be resumed."""
    folder = Path(f"{output.resolve()}.unfinished")
    if folder.exists() and not (folder / _MARK).is_file():
        raise OutputRefused(
            f"{folder} is in the way, and kinlink did not write it. Move it, or rename the output."
        )
    folder.mkdir(mode=0o700, exist_ok=True)
    (folder / _MARK).write_text("Run the same command again to resume, or delete this folder.\n")
    try:
        yield Work(folder, executor)
    except KinlinkError as error:
        if not isinstance(error, OutputRefused):  # after a full disk, the work is still good
            shutil.rmtree(folder)
        raise
    shutil.rmtree(folder)
