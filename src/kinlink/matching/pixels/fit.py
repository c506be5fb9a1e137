"""The public face of the pixel fit: images in, and a dense field in physical units out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kinlink.core.arrays import Bools, Floats, as_floats
from kinlink.core.dense_field import DenseField, FrameImage
from kinlink.detection.spots.filters import cleaned
from kinlink.matching.field.cloud import Obstacle
from kinlink.matching.pixels.evidence import Evidence
from kinlink.matching.pixels.filters import Singles, as_singles, enlarged
from kinlink.matching.pixels.pyramid import Pyramid
from kinlink.matching.pixels.registration import KnownPairs, Registration, register
from kinlink.matching.pixels.support import find_support

Channel = tuple[FrameImage, FrameImage]

_LEAST_AGREEMENT = 0.1
_CHANCE = 40.0  # a fit to unrelated images reaches a correlation of about this over the root of their size


class PixelFit(NamedTuple):
    dense: DenseField
    """With the drift still in it."""
    mismatched: float
    """The share of the nodes at which the images show different things."""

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
    found = register(Pyramid.of(images, before.spacing, usable), pairs)
    supported, agreement, mismatched = find_support(found.sums, found.pyramid.box)
    supported &= agreement > _LEAST_AGREEMENT
    information, pull = (each * supported for each in found.evidence)

    spacing, box = np.array(before.spacing), np.array(found.pyramid.box)
    matrix = spacing[:, None] * found.affine[:-1, :-1] / spacing
    own = DenseField(
        origin=spacing * (box - 1) / 2,
        step=spacing * box,
        displacements=np.zeros((*supported.shape, len(box))),
        information=as_floats(np.moveaxis(information, (0, 1), (-2, -1))),
        right_side=as_floats(np.moveaxis(pull, 0, -1)),
        supported=supported,
        noise_floor=_noise_floor(found, information, supported),
        agreement=agreement,
        before=before,
        after=after,
    )
    places = own.positions
    moved = places + spacing[-1] * np.moveaxis(found.field.nodes(), 0, -1)
    ends = moved.reshape(-1, len(box)) @ matrix.T + spacing * found.affine[:-1, -1]
    return PixelFit(own.mapped(ends.reshape(places.shape) - places, spacing[-1] * matrix), mismatched)


def _pixels(image: FrameImage) -> Singles:
    frame = image.read(image.channel)
    return cleaned(frame).reshape(frame.shape)


def _outside(cell: Obstacle, shape: tuple[int, ...], spacing: tuple[float, ...]) -> Singles:
    """Return 1 for the pixels outside the cell. Asking about every other one is enough."""
    counts = [-(-n // 2) for n in shape]
    rows = 2 * np.indices(counts[1:]).reshape(len(shape) - 1, -1).T + 0.5
    planes = [~cell.covers(np.insert(rows, 0, 2 * z + 0.5, axis=1) * spacing) for z in range(counts[0])]
    return enlarged(as_singles(planes).reshape(counts), (2,) * len(shape), shape).round()


def _noise_floor(found: Registration, information: Singles, supported: Bools) -> Floats:
    """Return the RMS field that the same fit makes of noise alone."""
    spreads = np.sqrt(np.einsum("ii...->i...", information))
    noise = spreads * np.random.default_rng(0).standard_normal(spreads.shape, np.float32)
    response = found.field.response(Evidence(information, noise))
    return as_floats(np.sqrt(np.square(response[:, supported]).sum(axis=1) / max(supported.sum(), 1)))
