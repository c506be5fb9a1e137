"""Label movies with a known lineage, and the mistakes that segmenters make in them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree


@dataclass
class Scene:
    """Each mask's value is its cell. A cell that divides gives way to two new ones."""

    masks: np.ndarray
    mothers: dict


def paint(shape, cells, places, radii, axes=None, aspect=1.0):
    """Draw ellipses. Where they overlap, a pixel goes to the one that it lies deepest in."""
    mask, depth = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
    for k, (cell, place, radius) in enumerate(zip(cells, places, radii, strict=True)):
        reach = radius * aspect + 1
        box = tuple(
            slice(max(int(p - reach), 0), max(min(int(p + reach) + 1, n), 0))
            for p, n in zip(place, shape, strict=True)
        )
        offsets = np.moveaxis(np.mgrid[box], 0, -1) - place
        squared = (offsets**2).sum(axis=-1)
        if axes is not None:
            squared = squared * aspect + (offsets @ axes[k]) ** 2 * (1 / aspect - aspect)
        wins = radius**2 - squared > depth[box]
        mask[box][wins], depth[box][wins] = cell, (radius**2 - squared)[wins]
    return mask


def push_apart(places, radii, rounds, bonds=()):
    for _ in range(rounds):
        pairs = KDTree(places).query_pairs(2 * radii.max(), output_type="ndarray")
        for (one, other), least in ((pairs.T, 0), (np.reshape(bonds, (-1, 2)).astype(int).T, -np.inf)):
            apart = places[other] - places[one]
            distance = np.linalg.norm(apart, axis=1, keepdims=True)
            push = ((radii[one] + radii[other])[:, None] - distance).clip(min=least) * apart / distance / 2
            share = (radii[one] ** 2 / (radii[one] ** 2 + radii[other] ** 2))[:, None]
            np.add.at(places, other, push * share)
            np.add.at(places, one, -push * (1 - share))


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def culture(
    n=80,
    n_frames=30,
    *,
    ndim=2,
    radius=9.0,
    cover=0.25,
    step=1.5,
    cycle=40,
    aspect=1.0,
    wobble=0.03,
    swell=1.0,
    growing=True,
    seed=0,
):
    """Cells that wander, grow and divide. With ``swell`` they fill the gaps between them, as in a tissue."""
    random = np.random.default_rng(seed)
    side = radius * (n * (np.pi if ndim == 2 else 4.2) / cover) ** (1 / ndim)
    margin = 3 * radius + 0.15 * side
    places, cells = random.uniform(margin, margin + side, (n, ndim)), np.arange(1, n + 1)
    ages, paces = random.random(n), random.lognormal(0, 0.15, n) / cycle
    builds, axes = random.lognormal(0, 0.07, n), unit(random.normal(size=(n, ndim)))
    masks, mothers, size = [], {}, int(side + 2 * margin)
    for frame in range(n_frames):
        ages = ages + paces
        dividing = np.flatnonzero(ages > 1) if frame else np.empty(0, int)
        born = cells.max() + 1 + np.arange(2 * len(dividing))
        mothers |= dict(zip(born.tolist(), np.tile(cells[dividing], 2).tolist(), strict=True))
        rows = np.concatenate((np.delete(np.arange(len(cells)), dividing), dividing, dividing))
        cells, new = np.append(np.delete(cells, dividing), born), slice(len(rows) - len(born), None)
        places, ages, paces, builds, axes = (each[rows] for each in (places, ages, paces, builds, axes))
        places[new] += axes[new] * 0.8 * radius * np.repeat([1, -1], len(dividing))[:, None]
        ages[new], paces[new] = 0, random.lognormal(0, 0.15, len(born)) / cycle
        radii = radius * builds * 2 ** (growing * (ages - 0.5) / ndim)
        places += random.normal(0, step, places.shape)
        axes = unit(axes + random.normal(0, 0.12, axes.shape))
        push_apart(places, radii, 4 if frame else 60)
        places = places.clip(radius, size - radius)
        seen = swell * radii * random.lognormal(0, wobble / ndim, len(radii))
        masks.append(paint((size,) * ndim, cells, places, seen, axes, aspect))
    return Scene(np.stack(masks), mothers)


def epithelium(n=100, n_frames=25, *, width=20, step=1.5, turnover=0.02, seed=0):
    """A Voronoi sheet with lines between its cells. They divide, or drop out and leave room to others."""
    random, side = np.random.default_rng(seed), int(width * n**0.5)
    places, cells, ages = random.uniform(0, side, (n, 2)), np.arange(1, n + 1), np.full(n, 9)
    pixels, masks, mothers = np.indices((side, side)).reshape(2, -1).T, [], {}
    for frame in range(-10, n_frames):
        fates = random.random(len(cells)) if frame > 0 else np.full(len(cells), 0.5)
        dividing = np.flatnonzero((fates < turnover) & (ages > 6))
        staying = np.setdiff1d(np.flatnonzero(fates < 1 - turnover), dividing)
        born = n + len(mothers) + 1 + np.arange(2 * len(dividing))
        mothers |= dict(zip(born.tolist(), np.tile(cells[dividing], 2).tolist(), strict=True))
        apart = 0.2 * width * unit(random.normal(size=(len(dividing), 2)))
        places = np.vstack((places[staying], places[dividing] + apart, places[dividing] - apart))
        cells, ages = np.append(cells[staying], born), np.append(ages[staying] + 1, 0 * born)
        places = (places + random.normal(0, step, places.shape)).clip(0, side - 1)
        owners = KDTree(places).query(pixels)[1]
        mask = cells[owners].reshape(side, side).astype(np.int32)
        masks.append(mask * (mask == np.roll(mask, 1, 0)) * (mask == np.roll(mask, 1, 1)))
        pulls = np.zeros_like(places)
        np.add.at(pulls, owners, pixels - places[owners])
        places += 0.3 * pulls / np.bincount(owners, minlength=len(cells)).clip(min=1)[:, None]
    return Scene(np.stack(masks[10:]), mothers)


def yeast(n=4, n_frames=60, *, ndim=2, radius=13.0, cycle=18, step=0.3, apart=6.0, seed=0):
    """Colonies of budding cells. A mother keeps her number, and a bud stays on her for most of a cycle."""
    random = np.random.default_rng(seed)
    side = apart * radius * n ** (1 / ndim)
    margin = 1.6 * radius * 2 ** (n_frames / cycle / ndim) + 2 * radius
    places, radii = random.uniform(margin, margin + side, (n, ndim)), radius * random.uniform(0.9, 1.1, n)
    full, timers, born = radii.copy(), random.uniform(1, cycle, n), np.full(n, -cycle)
    masks, mothers = [], {}
    for frame in range(n_frames):
        timers -= 1
        for mother in np.flatnonzero(timers < 0):
            sites = places[mother] + unit(random.normal(size=(4, ndim))) * (radii[mother] + 0.22 * radius)
            room = (
                np.linalg.norm(np.delete(places, mother, 0) - sites[:, None], axis=2)
                - np.delete(radii, mother)
            ).min(axis=1, initial=0.2 * radius)
            places, radii = np.vstack((places, sites[room.argmax()])), np.append(radii, 0.22 * radius)
            full, born = np.append(full, radius * random.uniform(0.9, 1.1)), np.append(born, frame)
            timers[mother] = random.normal(cycle, cycle / 8)
            timers = np.append(timers, random.normal(1.4 * cycle, cycle / 8))
            mothers[len(radii)] = int(mother) + 1
        radii = radii + (full - radii) * 2 / cycle * (born < frame)
        places += random.normal(0, step, places.shape)
        bonds = [
            (bud - 1, mother - 1) for bud, mother in mothers.items() if frame - born[bud - 1] < 0.7 * cycle
        ]
        push_apart(places, radii, 12 if frame else 60, bonds)
        seen = radii * random.lognormal(0, 0.01, len(radii))
        masks.append(paint((int(side + 2 * margin),) * ndim, np.arange(1, len(radii) + 1), places, seen))
    return Scene(np.stack(masks), mothers)


def public(folder):
    """Read ``masks.tif`` and ``truth.csv``, which gives each object's parent by frame and label."""
    import polars as pl
    import tifffile

    labels, truth = tifffile.imread(Path(folder) / "masks.tif"), pl.read_csv(Path(folder) / "truth.csv")
    truth = truth.cast(pl.Int64).with_columns(n=pl.len().over("parent_frame", "parent_label")).sort("frame")
    cells, mothers = np.zeros((len(labels), int(labels.max()) + 1), np.int32), {}
    for row, (frame, label, parent_frame, parent_label, n_children) in enumerate(truth.iter_rows(), 1):
        parent = 0 if parent_frame is None else int(cells[parent_frame, parent_label])
        cells[frame, label] = parent if parent and n_children == 1 else row
        if parent and n_children > 1:
            mothers[row] = parent
    return Scene(np.stack([own[frame] for own, frame in zip(cells, labels, strict=True)]), mothers)


def spoil(scene, split=0.0, merged=0.0, *, parts=2, gap=3, seed=0):
    """Return labels with these shares of the masks cut, or fused with neighbours, for 1 to 3 frames."""
    random, labels = np.random.default_rng(seed), scene.masks.copy()
    boxes = [dict(enumerate(ndimage.find_objects(mask), 1)) for mask in scene.masks]
    seen = [(frame, cell) for frame, each in enumerate(boxes) for cell, box in each.items() if box]
    busy, spare = set(), labels.max() + 1

    def around(frame, cell):
        return (frame, *(slice(max(each.start - gap, 0), each.stop + gap) for each in boxes[frame][cell]))

    def touching(frame, cell):
        near = scene.masks[around(frame, cell)]
        return set(near[ndimage.binary_dilation(near == cell, iterations=gap)].tolist()) - {0, cell}

    for is_cut, share in ((False, merged), (True, split)):
        left = share * len(seen)
        for start, cell in (seen[each] for each in random.permutation(len(seen))):
            if left <= 0:
                break
            frames = range(start, min(start + random.integers(1, 4), len(labels)))
            if not all(boxes[frame].get(cell) and (frame, cell) not in busy for frame in frames):
                continue
            if is_cut:
                normal, part = random.normal(size=labels.ndim - 1), random.uniform(0.3, 0.7)
                for frame in frames:
                    near = labels[around(frame, cell)]
                    pixels = np.argwhere(near == cell)
                    # In the cell's own frame, so that a rod is cut across and not along.
                    heights = pixels @ (np.cov(pixels.T) @ normal if len(pixels) > 1 else normal)
                    first = (part + random.normal(0, 0.03)) * 2 / parts
                    for piece, cut in enumerate(np.linspace(first, 1, parts)[:-1], 1):
                        near[tuple(pixels[heights > np.quantile(heights, cut)].T)] = piece * spare + cell
                    busy.add((frame, cell))
            else:
                others = set.intersection(*(touching(frame, cell) for frame in frames))
                others = sorted(each for each in others if all((frame, each) not in busy for frame in frames))
                if len(others) < parts - 1:
                    continue
                for _ in range(parts - 1):
                    others.remove(other := random.choice(others))
                    for frame in frames:
                        near = labels[around(frame, other)]
                        near[near == other] = cell
                        busy |= {(frame, cell), (frame, other)}
                    left -= len(frames)
            left -= len(frames)
    return labels
