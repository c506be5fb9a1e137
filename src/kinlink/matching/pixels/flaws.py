"""Fits the displacement, looks for what else the images hold, and fits again in the light of that."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from kinlink.matching.pixels.camera import Pattern
from kinlink.matching.pixels.dirt import find_dirt
from kinlink.matching.pixels.filters import Singles, as_singles
from kinlink.matching.pixels.pyramid import Pyramid
from kinlink.matching.pixels.registration import KnownPairs, Registration, register
from kinlink.matching.pixels.strays import caution_for

type Images = list[list[Singles]]
"""For each channel, the image before and the one after."""

_DIRTY = 3.0  # the caution for each share of the contrast that is dirt: where beads hide it, it is a stray


@dataclass(frozen=True, eq=False)
class Flaws:
    patterns: tuple[Pattern, ...]
    """Of each channel."""
    clean: Singles | None = None
    caution: float = 0.0
    """These two are as in a :class:`Pyramid`."""

    def mended(self, images: Images) -> Images:
        return list(map(Pattern.undone, self.patterns, images, strict=True))

    def pyramid(self, mended: Images, spacing: Sequence[float], usable: Singles | None = None) -> Pyramid:
        return replace(Pyramid.of(mended, spacing, usable), clean=self.clean, caution=self.caution)


def register_despite_flaws(
    images: Images, spacing: Sequence[float], usable: Singles | None, pairs: KnownPairs | None
) -> tuple[Registration, Flaws]:
    """Images without flaws are fitted once."""
    found = register(Pyramid.of(images, spacing, usable), pairs)
    box = found.pyramid.box
    flaws = Flaws(tuple(Pattern.of(each, found.steps, box) for each in images))
    if any(map(any, flaws.patterns)):
        images = flaws.mended(images)
        found = register(flaws.pyramid(images, spacing, usable), pairs)
    dirt = [
        each
        for pair, sums in zip(images, found.sums, strict=True)
        if (each := find_dirt(pair, sums.products, found)) is not None
    ]
    if dirt:
        clean = as_singles(sum(dirt))
        flaws = replace(
            flaws, clean=clean, caution=min(_DIRTY * float(1 - clean[0].sum() / clean[1].sum()), 1)
        )
        found = register(replace(found.pyramid, clean=clean, caution=flaws.caution), pairs)
    if (caution := caution_for(as_singles(sum(each.products for each in found.sums)), box)) > flaws.caution:
        flaws = replace(flaws, caution=caution)
        found = register(replace(found.pyramid, caution=caution), pairs)
    return found, flaws
