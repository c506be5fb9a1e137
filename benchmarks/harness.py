"""Times two ways of doing one job, in turns and in one process."""

import time
from collections.abc import Callable
from dataclasses import dataclass

_SLOW = 4.0  # seconds, from which a peer's warming up no longer counts and one turn is enough


@dataclass(frozen=True)
class Race:
    job: str
    peer_name: str
    ours: Callable[[], object]
    peer: Callable[[], object]

    def run(self, budget=1.0):
        """Return the best warm time of each side, over about ``budget`` seconds."""
        ours, peer, started = [], [], time.perf_counter()
        while not peer or (peer[0] < _SLOW and (len(peer) < 2 or time.perf_counter() - started < budget)):
            ours += [seconds(self.ours) for _ in range(3)]
            peer.append(seconds(self.peer))
        return min(ours), min(peer)


def seconds(call):
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def race_table(races):
    yield "| job | peer | kinlink | peer's time | ratio |"
    yield "| --- | --- | --: | --: | --: |"
    for race in races:
        ours, peer = race.run()
        yield f"| {race.job} | {race.peer_name} | {duration(ours)} | {duration(peer)} | {peer / ours:,.1f}x |"


def duration(seconds):
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"
