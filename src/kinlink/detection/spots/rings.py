"""Finds particles that show as a ring with little or no core, as colloids do in bright field.

Their profile is learnt from the image, and then serves as the filter.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from kinlink.core.arrays import Floats
from kinlink.detection.blanks import blank_of, filled
from kinlink.detection.spots.filters import Volume, cleaned
from kinlink.detection.spots.finder import Found
from kinlink.detection.spots.noise import least_pixel_noise, pixel_noise
from kinlink.detection.spots.peaks import vertices
from kinlink.detection.spots.scale_estimate import Sample
from kinlink.formats.images.pixels import Image

_RADII = 3.5 * 1.2 ** np.arange(12)  # pixels, that are tried
_SAMPLE = 320  # pixels across
_STEP = 0.5  # pixels, of a profile
_REACH = 1.7  # radii, of a profile
_APART = 1.0  # radii: of two peaks this close, only the higher counts
_TURNS = np.arange(24) * np.pi / 12
_FEWEST = 2  # rings, in all samples
_LEAST_QUALITY = 8.0
_FAINTEST = 0.4  # of the usual ring
_LEAST_RANGE = 2.0  # of the profile, in spreads of the noise
_MOST_ASYMMETRY = 0.05  # of the profile's range
_LEAST_RING = 0.4  # of that range, by how much the ring stands out from both its sides


@dataclass(frozen=True)
class RingFinder:
    """What the rings of a movie look like. Calling it on a plane depends on nothing else."""

    radius: float
    profile: tuple[float, ...]
    """The usual ring less its background, from the centre outwards."""

    def __call__(self, frame: Image) -> Found:
        image = cleaned(filled(frame, blank := blank_of(frame)))
        noise = float(np.median(pixel_noise(image, least_pixel_noise(frame))))
        profile = np.array(self.profile)
        template = _template(profile)
        energy = float(np.vdot(template, template))
        response = _correlated(image[0], template) / energy
        centres = _peaks(response, self.radius, max(_FAINTEST, _LEAST_QUALITY * noise / np.sqrt(energy)))
        # Where the rings of neighbours cross there is a peak too, but no whole circle.
        own = np.median(circles := _circles(image[0], centres, len(profile)), axis=2)
        weights = np.arange(len(profile)) * (profile - np.average(profile, weights=np.arange(len(profile))))
        heights = own @ weights / (profile @ weights)
        kept = heights > _FAINTEST
        if blank is not None:
            kept &= ~blank[tuple(np.rint(centres).astype(np.int64).T)]
        centres, heights, noise = centres[kept], heights[kept], max(noise, 1e-6 * np.ptp(profile))
        # A neighbour's ring disturbs many pixels alike, as noise of about the ring's width would.
        disturbed = np.maximum(circles[kept].var(axis=2).mean(axis=1) - noise**2, 0) * self.radius**2 / 4
        return {
            "y": centres[:, 0],
            "x": centres[:, 1],
            "brightness": heights * abs(template).sum(),
            "size": np.full(len(heights), self.radius),
            "quality": heights * np.sqrt(energy) / noise,
            "uncertainty": np.sqrt(noise**2 + disturbed) / heights / np.linalg.norm(np.diff(template)),
        }


def learn_rings(samples: Sequence[Sample]) -> RingFinder | None:
    """Return a finder if what stands out most in these planes is rings that are round and alike."""
    planes = [sample.image[0, :_SAMPLE, :_SAMPLE] for sample in samples]
    if not (radii := [radius for radius in _RADII if 4 * radius < min(planes[0].shape)]):
        return None
    first = (_correlated(planes[0], _annulus(radius)) for radius in radii)
    _, sign, radius = max(
        (float((sign * response).max()), sign, radius)
        for radius, response in zip(radii, first, strict=True)
        for sign in (1, -1)
    )
    noise, found = float(np.median(samples[0].blocks)), []
    for plane in planes:
        response = sign * _correlated(plane, _annulus(radius))
        centres = _peaks(response, radius, max(0.6 * float(response.max()), _LEAST_QUALITY * noise))
        found.append(_circles(plane, centres, int((_REACH * radius + 2) / _STEP)))
    if len(circles := np.concatenate(found)) < _FEWEST:
        return None
    profiles = np.median(circles, axis=2)
    profile = np.median(profiles - profiles[:, -2:].mean(axis=1, keepdims=True), axis=0)
    ring = int(radius / _STEP / 2) + int((sign * profile[int(radius / _STEP / 2) :]).argmax())
    spread = np.median(np.median(abs(circles - profiles[..., None]), axis=2).mean(axis=1))
    asymmetry = np.sqrt(max(spread**2 - (0.5 * noise) ** 2, 0))  # interpolation smooths the noise
    if np.ptp(profile) < _LEAST_RANGE * noise or np.ptp(profile) < np.median(circles.std(axis=2).max(axis=1)):
        return None
    turn = sign * profile[ring] - max((sign * profile[: ring + 1]).min(), 0)
    if asymmetry >= _MOST_ASYMMETRY * np.ptp(profile) or turn < _LEAST_RING * np.ptp(profile):
        return None
    return RingFinder(ring * _STEP, tuple(profile.tolist()))


def _distances(reach: float) -> Floats:
    line = np.arange(-int(reach), int(reach) + 1)
    return np.asarray(np.hypot(line[:, None], line))


def _annulus(radius: float) -> Floats:
    """Return a thin ring between two of the other sign, with a sum of 0 and a norm of 1."""
    width = max(1.0, radius / 5)
    squared = ((_distances(radius + 3 * width) - radius) / width) ** 2
    bell = np.exp(-squared / 2)
    ring = bell * (1 - squared)
    ring -= bell * ring.sum() / bell.sum()
    return np.asarray(ring / np.linalg.norm(ring))


def _template(profile: Floats) -> Floats:
    """Return the profile as an image with a sum of 0, so that the background's level does not count."""
    places = _STEP * np.arange(len(profile))
    distances = _distances(places[-1])
    image, inside = np.interp(distances, places, profile, right=0), distances <= places[-1]
    return np.asarray(image - inside * image[inside].mean())


def _correlated(plane: Volume, template: Floats) -> Volume:
    reach = len(template) // 2
    padded = np.pad(plane - plane.mean(), reach, "symmetric")
    shape = [fft.next_fast_len(n, real=True) for n in padded.shape]
    whole = fft.irfft2(fft.rfft2(padded, shape) * fft.rfft2(template.astype(np.float32), shape), shape)
    return np.ascontiguousarray(whole[2 * reach :, 2 * reach :][: plane.shape[0], : plane.shape[1]])


def _peaks(response: Volume, radius: float, floor: float) -> Floats:
    highest = ndimage.maximum_filter(response, 2 * int(_APART * radius) + 1)
    voxels = np.argwhere(((response == highest) & (response > floor))[None])
    return vertices(response[None], voxels)[:, 1:].clip(0, np.array(response.shape) - 1)


def _circles(plane: Volume, centres: Floats, count: int) -> Floats:
    """Return the plane on ``count`` circles about each centre, as (centre, circle, direction)."""
    offsets = np.array([np.sin(_TURNS), np.cos(_TURNS)])[:, None, None] * (_STEP * np.arange(count)[:, None])
    return np.asarray(
        ndimage.map_coordinates(plane, centres.T[..., None, None] + offsets, float, 1, "mirror")
    )
