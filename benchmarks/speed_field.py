"""`Field` on harder scenes, and at scale"""

from functools import partial

import kinlink as kl
from benchmarks.harness import Race
from benchmarks.speed_beads import against_laptrack
from kinlink.simulation import gels


def races():
    scenes = {
        "cell with five arms, 5,000 beads, 4% noise, 10% lost": gels.cell().observed(noise=0.04, lost=0.1),
        "dipole of 5,000, 10% noise, 10% lost": gels.dipole().observed(noise=0.1, lost=0.1),
        "2D dipole of 5,000, 4% noise, 10% lost": gels.dipole(ndim=2).observed(noise=0.04, lost=0.1),
        "turbulence, 5,000 beads, median step 0.4": gels.turbulence(),
    }
    for job, gel in scenes.items():
        yield against_laptrack(job, gel, kl.Field())
    large, small = gels.dipole(1_000_000), gels.dipole(40_000)
    yield Race(
        "`Field`, dipole of 1,000,000",
        "itself on 40,000, 25 times",
        partial(kl.match, large.before, large.after),
        lambda: [len(kl.match(small.before, small.after)) for _ in range(25)],
    )
