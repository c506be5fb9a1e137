"""Beads in a gel"""

from functools import partial

from laptrack import LapTrack
from scipy.interpolate import RBFInterpolator

import kinlink as kl
from benchmarks.harness import Race
from kinlink.simulation import gels

LARGEST_STEP = 0.2
LEAN = "laptrack, gap closing off"
# Two frames have no gaps, yet looking for them is most of laptrack's time unless that step is turned off.
LAPTRACKS = {
    "laptrack": LapTrack(cutoff=LARGEST_STEP**2, gap_closing_cutoff=LARGEST_STEP**2),
    LEAN: LapTrack(cutoff=LARGEST_STEP**2, gap_closing_cutoff=False),
}


def against_laptrack(job, gel, method, peer_name="laptrack"):
    peer = LAPTRACKS[peer_name]
    ours = partial(kl.match, gel.before, gel.after, method)
    return Race(
        f"`{type(method).__name__}`, {job}", peer_name, ours, partial(peer.predict, [gel.before, gel.after])
    )


def against_scipy(job, gel):
    """SciPy gives only the displacement, from as many neighbours."""
    matches = kl.match(gel.before, gel.after)
    nodes = kl.deformation_grid(matches).positions

    def peer():
        return RBFInterpolator(matches.positions, matches.displacements, neighbors=32)(nodes)

    return Race(
        f"displacement and strain on a grid, {job}",
        "SciPy's RBF",
        partial(kl.deformation_grid, matches),
        peer,
    )


def races():
    small, usual, large = map(gels.dipole, (500, 5000, 20_000))
    fvrm = kl.Fvrm(max_displacement=LARGEST_STEP)
    for method in (kl.Field(), fvrm):
        yield against_laptrack("dipole of 500", small, method)
        yield against_laptrack("dipole of 5,000", usual, method)
        yield against_laptrack("dipole of 5,000", usual, method, LEAN)
        yield against_laptrack("dipole of 20,000", large, method, LEAN)
    for published in (kl.Relaxation, kl.FeatureVectors):
        yield against_laptrack("dipole of 5,000", usual, published(max_displacement=LARGEST_STEP), LEAN)
    yield against_laptrack("2D cell with five arms, 1,000 beads", gels.cell(1000, ndim=2), kl.Field())
    yield against_scipy("dipole of 5,000", usual)
