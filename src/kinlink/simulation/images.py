"""Microscope images whose content is known: spots and nuclei under noise, and label masks."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from kinlink.core.arrays import Floats
from kinlink.core.search import Forest


def scatter(
    shape: Sequence[int], n: int, *, apart: ArrayLike = 8.0, margin: ArrayLike = 0.0, seed: int = 0
) -> Floats:
    """Return up to ``n`` random positions, ``apart`` from each other and ``margin`` from the borders.

    Both are in voxels, as one number or one an axis.
    """
    low = np.asarray(margin, float)
    positions = np.random.default_rng(seed).uniform(low, np.array(shape) - 1 - low, (4 * n, len(shape)))
    scaled = positions / np.asarray(apart)
    forest = Forest.of(scaled)
    near = forest.within(scaled, 1.0)
    kept = np.ones(len(positions), bool)
    for one, other in zip(near.sources.tolist(), forest.rows[near.targets].tolist(), strict=True):
        kept[one] &= other >= one or not kept[other]
    return np.asarray(positions[kept][:n])


def spots(
    shape: Sequence[int],
    positions: Floats,
    *,
    size: ArrayLike = 1.5,
    height: ArrayLike = 200.0,
    background: ArrayLike = 20.0,
    photon_noise: bool = True,
    read_noise: float = 2.0,
    seed: int = 0,
) -> NDArray[np.float32]:
    """Return an image of Gaussian spots, whose standard deviation is ``size`` voxels on all axes or on each.

    ``height`` is one count of photons or one a spot, and below 0 for dark spots. ``background`` is a count
    or an array that broadcasts to ``shape``. ``read_noise`` is the spread of the camera's normal noise.

    >>> spots((3, 3), np.array([[1.0, 1.0]]), photon_noise=False, read_noise=0)[1].round().tolist()
    [180.0, 220.0, 180.0]
    """
    image = np.zeros(shape) + np.asarray(background)
    sizes = np.broadcast_to(np.asarray(size, float), len(shape))
    for position, peak in zip(positions, np.broadcast_to(height, len(positions)), strict=True):
        window, squared = _around(shape, position, sizes, 5)
        image[window] += peak * np.exp(-squared / 2)
    random = np.random.default_rng(seed)
    counts = random.poisson(image.clip(min=0)) if photon_noise else image
    return np.asarray(counts + random.normal(0, read_noise, shape), np.float32)


def emccd(
    light: ArrayLike, *, gain: float = 100.0, read_noise: float = 15.0, seed: int = 0
) -> NDArray[np.uint16]:
    """Return what an EMCCD records of ``light`` photons, at ``gain`` counts each on an offset of 500."""
    random = np.random.default_rng(seed)
    counts = random.gamma(random.poisson(np.asarray(light)), gain)
    return np.asarray(random.normal(500 + counts, read_noise).round().clip(0, 65535), np.uint16)


def nuclei(
    shape: Sequence[int],
    positions: Floats,
    *,
    radius: ArrayLike = 10.0,
    height: ArrayLike = 200.0,
    texture: float = 0.2,
    grain: float = 2.0,
    blur: float = 1.0,
    background: ArrayLike = 20.0,
    seed: int = 0,
) -> tuple[NDArray[np.float32], NDArray[np.uint32]]:
    """Return an image of oval fluorescent nuclei under photon noise, and their labels from 1.

    ``radius`` is in voxels, for all axes or for each, and ``height`` in photons, for all nuclei or for each.
    Their light varies by a share of ``texture`` over ``grain`` voxels. Those that overlap are pressed flat.
    """
    random = np.random.default_rng(seed)
    labels, nearest = np.zeros(shape, np.uint32), np.ones(shape)
    radii = np.broadcast_to(np.asarray(radius, float), len(shape))
    for label, position in enumerate(positions, 1):
        window, _ = _around(shape, position, radii, 1.5)
        *depth, y, x = (
            (grid - at) / r for grid, at, r in zip(np.ogrid[window], position, radii, strict=True)
        )
        turned = (y + 1j * x) * np.exp(1j * random.uniform(0, np.pi))
        stretch, size = random.uniform(1, 1.25), random.uniform(0.85, 1.15)
        squared = (
            sum(z**2 for z in depth) + (turned.real / stretch) ** 2 + (turned.imag * stretch) ** 2
        ) / size**2
        labels[window][squared < nearest[window]] = label
        nearest[window] = np.minimum(squared, nearest[window])
    chromatin = ndimage.gaussian_filter(random.normal(size=shape), grain * radii / radii.max())
    light = np.append(0, np.broadcast_to(height, len(positions)))[labels]
    light = ndimage.gaussian_filter(light * np.exp(texture * chromatin / chromatin.std()), blur)
    return spots(shape, positions[:0], background=light + background, seed=seed), labels


def masks(shape: Sequence[int], positions: Floats, *, radius: ArrayLike = 4.0) -> NDArray[np.uint32]:
    """Return a label image with a ball at each position, numbered from 1. Later ones cover earlier ones."""
    image = np.zeros(shape, np.uint32)
    radii = np.broadcast_to(np.asarray(radius, float), len(shape))
    for label, position in enumerate(positions, 1):
        window, squared = _around(shape, position, radii, 1)
        image[window][squared <= 1] = label
    return image


def _around(
    shape: Sequence[int], position: Floats, sizes: Floats, reach: float
) -> tuple[tuple[slice, ...], Floats]:
    """Return the voxels within ``reach`` sizes of ``position``, and their squared distances in sizes."""
    starts = np.floor(position - reach * sizes).astype(int).clip(0, shape)
    stops = np.ceil(position + reach * sizes + 1).astype(int).clip(0, shape)
    window = tuple(map(slice, starts, stops, strict=True))
    offsets = zip(np.ogrid[window], position, sizes, strict=True)
    return window, np.asarray(sum(((grid - centre) / size) ** 2 for grid, centre, size in offsets))
