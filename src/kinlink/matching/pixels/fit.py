"""The whole pixel fit: images in, and a dense field in physical units out."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from kinlink.core.arrays import Bools, Floats, as_floats
from kinlink.core.dense_field import DenseField, FrameImage
from kinlink.detection.spots.filters import cleaned
from kinlink.matching.field.cloud import Obstacle
from kinlink.matching.pixels.evidence import Evidence
from kinlink.matching.pixels.filters import Singles, as_singles, enlarged
from kinlink.matching.pixels.flaws import Flaws, Images, register_despite_flaws
from kinlink.matching.pixels.pyramid import Pyramid
from kinlink.matching.pixels.registration import KnownPairs, Registration, register
from kinlink.matching.pixels.rewarp import Rewarp
from kinlink.matching.pixels.support import find_support
from kinlink.matching.pixels.tiles import Tiles

type Channel = tuple[FrameImage, FrameImage]

_CHANCE = 25.0  # unrelated images reach a correlation of about this over the root of their pixels
_LEAST_CHANCE = 0.02
_SURE = 6.0  # times that
_OVER_CHANCE = 2.5  # how many times more must be shared, or less must differ, than by chance


class PixelFit(NamedTuple):
    dense: DenseField
    """With the drift still in it."""
    mismatched: float
    """The share of the nodes at which the images show different things."""
    flaws: Flaws

    @property
    def failed(self) -> bool:
        return not self.dense.supported.any()


def fit_pixels(
    channels: Sequence[Channel], cell: Obstacle | None = None, pairs: KnownPairs | None = None
) -> PixelFit:
    """Fit one displacement to all ``channels``, leaving out the pixels in a ``cell``."""
    before, after = channels[0]
    images = [[_pixels(each) for each in channel] for channel in channels]
    usable = None if cell is None else _outside(cell, images[0][0].shape, before.spacing)
    found, flaws = register_despite_flaws(images, before.spacing, usable, pairs)
    clean = found.pyramid.cleanness(found.pyramid.levels[0])
    sums = [each._replace(products=as_singles(each.products * clean)) for each in found.sums]
    supported, agreement, mismatched = find_support(sums, found.pyramid.box)
    if pairs is None and not _beats_chance(agreement, images, before.spacing):
        supported[:] = False
    information, pull = evidence = found.evidence.times(as_singles(supported))

    spacing, box = np.array(before.spacing), np.array(found.pyramid.box)
    matrix = spacing[:, None] * found.affine[:-1, :-1] / spacing
    nodes = found.field.nodes()
    own = DenseField(
        origin=spacing * (box - 1) / 2,
        step=spacing * box,
        displacements=np.zeros((*supported.shape, len(box))),
        information=as_floats(np.moveaxis(information, (0, 1), (-2, -1))),
        right_side=as_floats(np.moveaxis(pull, 0, -1)),
        supported=supported,
        noise_floor=_noise_floor(found, evidence, supported),
        agreement=agreement,
        before=before,
        after=after,
        from_pixels=np.eye(len(box)),
        rewarp=partial(_rewarp, channels, flaws, found.affine, nodes) if cell is None else None,
    )
    places = own.positions
    moved = places + spacing[-1] * np.moveaxis(nodes, 0, -1)
    ends = moved.reshape(-1, len(box)) @ matrix.T + spacing * found.affine[:-1, -1]
    dense = own.mapped(ends.reshape(places.shape) - places, spacing[-1] * matrix)
    return PixelFit(dense, mismatched, flaws)


def _rewarp(channels: Sequence[Channel], flaws: Flaws, affine: Floats, nodes: Singles) -> Rewarp:
    images = [[_pixels(each) for each in channel] for channel in channels]
    pyramid = flaws.pyramid(flaws.mended(images), channels[0][0].spacing)
    return Rewarp(Tiles(pyramid, pyramid.levels[0], affine), nodes)


def _beats_chance(agreement: float, images: Images, spacing: tuple[float, ...]) -> bool:
    """A free field can make unrelated images agree somewhat. In doubt, turn one over to see."""
    usual = max(_CHANCE / np.sqrt(images[0][0].size), _LEAST_CHANCE)
    if agreement > _SURE * usual:
        return True
    pyramid = Pyramid.of([(before, as_singles(np.flip(after))) for before, after in images], spacing, None)
    chance = max(usual, find_support(register(pyramid).sums, pyramid.box).agreement)
    return bool(agreement > min(_OVER_CHANCE * chance, 1 - (1 - chance) / _OVER_CHANCE))


def _pixels(image: FrameImage) -> Singles:
    """Software that aligns images fills their margins with zeros, which are missing and not dark."""
    frame = image.read(image.channel)
    middle = frame[tuple(slice(n // 4, n - n // 4) for n in frame.shape)]
    if middle.all() and not frame.all():
        frame = np.where(frame == 0, np.float32(np.nan), frame)
    return cleaned(frame).reshape(frame.shape)


def _outside(cell: Obstacle, shape: tuple[int, ...], spacing: tuple[float, ...]) -> Singles:
    """Return 1 for the pixels outside the cell. Asking about every other one is enough."""
    counts = [-(-n // 2) for n in shape]
    rows = 2 * np.indices(counts[1:]).reshape(len(shape) - 1, -1).T + 0.5
    planes = [~cell.covers(np.insert(rows, 0, 2 * z + 0.5, axis=1) * spacing) for z in range(counts[0])]
    return enlarged(as_singles(planes).reshape(counts), (2,) * len(shape), shape).round()


def _noise_floor(found: Registration, evidence: Evidence, supported: Bools) -> Floats:
    """Return the RMS field that the same fit makes of noise alone."""
    spreads = np.sqrt(evidence.diagonal)
    noise = spreads * np.random.default_rng(0).standard_normal(spreads.shape, np.float32)
    response = found.field.response(Evidence(evidence.information, noise))
    return as_floats(np.sqrt(np.square(response[:, supported]).sum(axis=1) / max(supported.sum(), 1)))
