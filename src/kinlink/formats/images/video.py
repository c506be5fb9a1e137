"""The frames of a video, decoded by FFmpeg through PyAV. Frames that are read in turn are decoded once."""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import av
import numpy as np

from kinlink.formats.file_series import frames_of_times
from kinlink.formats.images.handles import Handle
from kinlink.formats.images.pixels import Image, Pixels, by_plane, playback_note

_KEPT_BYTES = 64 << 20  # of the latest frames, since threads ask for them a little out of turn
_CONTAINERS = "avi,mov,mp4"  # FFmpeg would also follow a playlist to other files and hosts


def open_images(path: Path) -> list[Pixels]:
    handle = Handle(_opened, path)
    with handle.use() as video:
        first, frames, seconds = video.read(0), frames_of_times(video.times), np.ptp(video.times)
    interval = float(seconds / frames[-1]) if frames[-1] else None
    return [
        Pixels(
            (len(frames), *first.shape),
            first.dtype,
            "TYXC"[: first.ndim + 1],
            by_plane(partial(_read, handle), [len(frames)]),
            interval=interval,
            interval_note=playback_note(1 / interval) if interval else None,
            numbers=tuple(frames.tolist()),
            is_photo=first.ndim == 3,
            is_lossy=video.is_lossy,
        )
    ]


class _Video:
    """An open video, which knows where its decoder is."""

    def __init__(self, path: str) -> None:
        self._path = path
        with self._open() as container:
            stream = container.streams.video[0]
            packets = [(p.pts, p.dts, p.is_keyframe, p.is_discard) for p in _whole(container.demux(stream))]
            _check_length(stream, [dts for _, dts, _, _ in packets if dts is not None], len(packets))
            # AVI stores no time of showing, so frames that are stored out of turn can only be counted.
            is_reordered = container.format.name == "avi" and stream.codec_context.has_b_frames
            self._stamps: list[int] = sorted(
                dts if is_reordered else pts for pts, dts, _, hidden in packets if not hidden
            )
            self._keys: list[int] = (
                [] if is_reordered else sorted(pts for pts, _, is_key, _ in packets if is_key)
            )
            self.times = np.array(self._stamps, float) * float(stream.time_base or 1)
            self.is_lossy = stream.codec_context.codec.lossy and "yuv" in stream.codec_context.pix_fmt
            self._shape = stream.codec_context.height, stream.codec_context.width
        self._container: Any = None
        self._decoded: Iterator[Any] = iter(())
        self._next = len(self._stamps)
        self._latest: deque[tuple[int, Any]] = deque(
            maxlen=max(1, _KEPT_BYTES // (3 * int(np.prod(self._shape))))
        )

    def _open(self) -> Any:
        return av.open(self._path, options={"format_whitelist": _CONTAINERS})

    def close(self) -> None:
        if self._container is not None:
            self._container.close()

    def read(self, place: int) -> Image:
        if (frame := next((frame for kept, frame in self._latest if kept == place), None)) is None:
            frame = self._decode(place)
        components = frame.format.components
        is_grey = len(components) < 3 and not frame.format.has_palette
        names = ("gray", "gray16le") if is_grey else ("rgb24", "rgb48le")
        return np.array(frame.to_ndarray(format=names[components[0].bits > 8]))

    def _decode(self, place: int) -> Any:
        wanted, n_keys = self._stamps[place], bisect_right(self._keys, self._stamps[place])
        if place < self._next or (n_keys and self._keys[n_keys - 1] > self._stamps[self._next]):
            self._restart(self._keys[n_keys - 1] if n_keys > 1 else None)
        self._next, number = len(self._stamps), self._next  # so that a failure starts anew
        for frame in self._decoded:
            number = bisect_right(self._stamps, frame.pts) - 1 if self._keys else number
            if (
                frame.is_corrupt
                or (self._keys and frame.pts > wanted)
                or (frame.height, frame.width) != self._shape
            ):
                break
            self._latest.append((number, frame))
            if (number := number + 1) > place:
                self._next = number
                return frame
        raise ValueError(f"frame {place} is damaged")

    def _restart(self, key: int | None) -> None:
        """Go to a key frame, or to the start."""
        if key is None or self._container is None:
            self.close()
            self._container = self._open()
        stream = self._container.streams.video[0]
        if key is not None:
            self._container.seek(key, stream=stream)
        self._decoded, self._next = self._container.decode(stream), 0


def _whole(packets: Iterator[Any]) -> Iterator[Any]:
    for packet in packets:
        if packet.is_corrupt:
            raise ValueError("it is cut short or damaged")
        if packet.size:
            yield packet


def _check_length(stream: Any, stamps: list[int], count: int) -> None:
    """AVI counts the frames that were dropped, too, so it is their times that show a missing end."""
    if count < stream.frames:
        step = np.diff(stamps).min() if len(stamps) > 1 else 1
        if (
            stream.container.format.name != "avi"
            or not stamps
            or stamps[-1] - stamps[0] + 2 * step <= stream.frames
        ):
            raise ValueError("it is cut short")


def _opened(path: str) -> closing[_Video]:
    return closing(_Video(path))


def _read(handle: Handle, place: tuple[int, ...]) -> Image:
    with handle.use() as video:
        frame: Image = video.read(place[0])
    return frame
