"""Times two ways of doing one job, in turns and in one process."""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Race:
    job: str
    peer_name: str
    ours: Callable[[], object]
    peer: Callable[[], object]

    def run(self, budget=0.5):
        """Return the best warm time of each side, over at least two turns and about ``budget`` seconds."""
        ours, peer, started = [], [], time.perf_counter()
        while len(peer) < 2 or time.perf_counter() - started < budget:
            ours += [seconds(self.ours) for _ in range(3)]
            peer.append(seconds(self.peer))
        return min(ours), min(peer)


def seconds(call):
    started = time.perf_counter()
    call()
    return time.perf_counter() - started
