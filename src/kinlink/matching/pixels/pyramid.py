"""Both frames at ever coarser resolutions, and the first guess that the coarse ones give."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import fft

from kinlink.core.arrays import Floats
from kinlink.matching.pixels.filters import BOX, Singles, as_singles, blurred, box_sums
from kinlink.matching.pixels.linearise import ImagePair

_MOST_HALVINGS = 4
_NARROWEST, _THINNEST = 32, 6  # pixels and planes
_BLUR = 0.55  # coarse pixels
_SEARCHED = 1 << 17  # pixels, in which the shift of the whole image is looked for
_NEARER = 0.5  # the preference for short shifts, which decides in a regular pattern


@dataclass(frozen=True, eq=False)
class Level:
    channels: list[ImagePair]
    shrink: Floats
    """The full image's pixels in one of this level, along each axis."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.channels[0].before.shape

    @property
    def to_full(self) -> Floats:
        """The matrix from homogeneous coordinates in this level to those in the full image."""
        matrix = np.diag([*self.shrink, 1.0])
        matrix[:-1, -1] = (self.shrink - 1) / 2
        return matrix


@dataclass(frozen=True, eq=False)
class Pyramid:
    levels: list[Level]
    """The full images first."""
    factors: list[tuple[int, ...]]
    """By how much each axis shrinks from a level to the next."""
    aspect: Floats
    """The size of a voxel over its size along x."""
    box: tuple[int, ...]
    clean: Singles | None = None
    """(2, *boxes): the contrast that is not dirt, and all of it."""
    caution: float = 0.0
    """From 0 to 1: how far to suspect a misfit of being a bead that is in one image only."""

    @classmethod
    def of(
        cls, channels: Sequence[Sequence[Singles]], spacing: Sequence[float], usable: Singles | None
    ) -> Self:
        """Each channel is an image before and one after. ``usable`` is 0 where the first is left out."""
        aspect = np.divide(spacing, spacing[-1])
        box = tuple(np.rint(BOX / aspect).clip(1, BOX).astype(int).tolist())
        images = [[_standardised(each) for each in channel] for channel in channels]
        levels, factors, shrink = list[Level](), list[tuple[int, ...]](), np.ones(len(box))
        while True:
            levels.append(
                Level([ImagePair.of(before, after, usable, box) for before, after in images], shrink)
            )
            *depth, height, width = np.minimum(*(each.shape for each in images[0]))
            if len(factors) == _MOST_HALVINGS or min(height, width) < 2 * _NARROWEST:
                return cls(levels, factors, aspect, box)
            factors.append((*(2 if n >= 2 * _THINNEST else 1 for n in depth), 2, 2))
            images = [[blurred(each, _BLUR, factors[-1]) for each in channel] for channel in images]
            usable = None if usable is None else blurred(usable, _BLUR, factors[-1]).round()
            shrink = shrink * factors[-1]

    def cleanness(self, level: Level) -> Singles | float:
        """Return the weight of each box of a ``level``, from 0 for dirt to 1."""
        if self.clean is None:
            return 1.0
        clean, whole = box_sums(self.clean, level.shrink.astype(int).tolist())
        return as_singles(np.square(clean / whole))

    def shift(self) -> Floats:
        """Return the translation, in pixels, at which the images correlate best."""
        level = next(
            (each for each in self.levels[1:] if each.channels[0].before.size <= _SEARCHED), self.levels[-1]
        )
        shape = np.maximum(level.shape, level.channels[0].after.shape)
        spectrum = sum(
            fft.rfftn(_tamed(each.before), shape).conj() * fft.rfftn(_tamed(each.after), shape)
            for each in level.channels
        )
        scores = fft.irfftn(spectrum, shape)
        shares = np.meshgrid(*map(fft.fftfreq, shape), indexing="ij", sparse=True)
        scores *= 1 - _NEARER * np.sqrt(sum(each**2 for each in shares))
        best = np.array(np.unravel_index(scores.argmax(), scores.shape))
        return np.asarray(((best + shape // 2) % shape - shape // 2) * level.shrink)


def _standardised(image: Singles) -> Singles:
    centred = image - image.mean()
    centred /= np.abs(centred[..., ::3]).mean() or np.float32(1)
    return np.asarray(centred)


def _tamed(image: Singles) -> Singles:
    """One bright clump must not outvote all the beads."""
    return np.asarray(np.tanh(image / (2 * np.abs(image).mean() or 1)))
