"""Cells that grow, crawl, push one another and divide. A newborn cell is about one unit across."""

import numpy as np
from scipy.spatial import cKDTree

from training.chance import Current, unit
from training.lineage import Lineage

KINDS = {"embryo": 0.22, "shell": 0.1, "culture": 0.29, "epithelium": 0.15, "rods": 0.17, "buds": 0.07}


class Tissue:
    """Embryos and shells cleave in a fixed space; an epithelium loses as many cells as it gains; rods and
    budding yeast grow outwards as colonies; a culture is loose and motile."""

    def __init__(self, chance, n_cells):
        self.chance = chance
        self.kind = kind = chance.choice(list(KINDS), p=list(KINDS.values()))
        self.cleaves, self.is_colony = kind in ("embryo", "shell"), kind in ("rods", "buds")
        self.ndim = 3 if self.cleaves or (not self.is_colony and chance.happens(0.35)) else 2
        self.cycle = chance.scale(3, 25) if kind == "rods" else chance.scale(5, 100)
        self.jitter = chance.scale(0.03, 0.3) if self.cleaves else chance.scale(0.1, 0.5)
        self.slowing = chance.uniform(1, 1.5) if self.cleaves else 1
        self.asymmetry = chance.scale(0.01, 0.05 if kind == "rods" else 0.13)
        self.parting = chance.uniform(0.45, 1.1) if kind != "culture" else chance.scale(0.4, 2)
        self.leap = chance.scale(0.01, 0.45 if kind == "culture" else 0.15)
        self.stiffness = chance.scale(0.15, 1)
        self.speed = chance.scale(0.02, 0.6) if kind == "culture" else chance.scale(0.005, 0.13)
        self.speed *= 0.5 if self.is_colony else 1
        self.persistence = chance.choice([0, 0, 0.3, 0.6, 0.85, 0.95])
        self.freedom, self.variety = chance.choice([2.5, 3, 5, 8, 50]), chance.uniform(0, 0.6)
        self.unrest = chance.maybe(0.6, 0.3, 3)  # how much faster cells move around a division
        self.death = chance.maybe(0.3, 0.01, 0.3) / self.cycle
        if kind == "epithelium":
            self.death = chance.uniform(0.4, 1) * np.log(2) / self.cycle
        self.turns_square = chance.happens(0.5)
        self.buds_are_linked = chance.happens(0.25)
        self.length = chance.uniform(1.5, 4) if kind == "rods" else 1
        if self.is_colony and chance.happens(0.7):
            n_cells = chance.integers(1, 12)
        self._seed(n_cells)

    def _seed(self, n):
        chance = self.chance
        packing = chance.scale(0.02, 0.6) if self.kind == "culture" else chance.uniform(0.8, 1.2)
        self.radius = (n * self.length * 1.4 / packing) ** (1 / self.ndim) / 2
        depth = chance.random((n, 1)) ** (1 / self.ndim)
        if self.kind == "shell":
            self.radius, depth = np.sqrt(n / packing) / 3.4, 1
        in_step = self.cleaves and chance.happens(0.8)
        self.cells = {
            "position": chance.directions(n, self.ndim) * depth * self.radius,
            "velocity": np.zeros((n, self.ndim)),
            "axis": chance.directions(n, self.ndim),
            "phase": (chance.random() + chance.normal(0, 2 * self.jitter, n)) % 1
            if in_step
            else chance.random(n),
            "cycle": self.cycle * chance.lognormal(0, self.jitter, n),
            "vigour": chance.lognormal(0, self.variety, n),
            "volume": chance.lognormal(0, 0.15, n),
        }
        if not self.cleaves:
            self.cells["volume"] *= 2 ** self.cells["phase"]
        self.current = Current(chance, self.ndim, 2 * self.radius + 3)
        self._push(8, 1)

    def step(self):
        """Advance one frame, and return the index of each cell's parent in the frame before."""
        chance, cells = self.chance, self.cells
        origins = np.flatnonzero(chance.random(len(cells["phase"])) >= self.death * (not self.is_colony))
        self.cells = cells = {name: values[origins] for name, values in cells.items()}
        if len(origins) == 0:
            return origins
        cells["phase"] += 1 / cells["cycle"]
        if not self.cleaves:
            cells["volume"] *= 2 ** (1 / cells["cycle"])
        if self.is_colony:
            centre = cells["position"].mean(axis=0)
            cells["position"] += (cells["position"] - centre) * (2 ** (0.4 / self.cycle) - 1)
        to_division = np.minimum(cells["phase"], np.abs(1 - cells["phase"])) * cells["cycle"]
        pace = self.speed * cells["vigour"] * (1 + self.unrest * np.exp(-to_division / 1.5))
        kicks = chance.kicks(len(origins), self.ndim, self.freedom) * pace[:, None]
        cells["velocity"] = self.persistence * cells["velocity"] + np.sqrt(1 - self.persistence**2) * kicks
        cells["position"] += cells["velocity"] * np.median(self._widths())
        if not self.is_colony:
            cells["position"] += self.current.step(cells["position"]) * np.median(self._widths())
        origins = self._divide(origins)
        self._push(*((6, 1) if self.is_colony else (2, self.stiffness)))
        return origins

    def _widths(self):
        volumes = self.cells["volume"]
        return (
            np.ones(len(volumes))
            if self.kind == "rods"
            else volumes ** (1 / (self.ndim - (self.kind == "shell")))
        )

    def _divide(self, origins):
        chance, cells = self.chance, self.cells
        mothers = np.flatnonzero(cells["phase"] >= 1)
        n, axes, widths = len(mothers), cells["axis"][mothers], self._widths()[mothers, None]
        share = chance.normal(0.85 if self.kind == "buds" else 0.5, self.asymmetry, (n, 1)).clip(0.15, 0.93)
        if self.kind == "rods":
            apart = axes * self.length * cells["volume"][mothers, None] / 2
        else:
            drawn = chance.directions(n, self.ndim)
            avoided = (
                unit(cells["position"][mothers]) if self.kind == "shell" else axes * self.turns_square * 0.8
            )
            axes = unit(drawn - avoided * (drawn * avoided).sum(axis=1, keepdims=True))
            apart = (
                axes
                * widths
                * chance.lognormal(np.log(0.8 if self.kind == "buds" else self.parting), 0.2, (n, 1))
            )
        cells["axis"][mothers], cells["phase"][mothers] = axes, 0
        if not self.is_colony:
            cells["position"][mothers] += self.leap * widths * chance.kicks(n, self.ndim, 4)
        sisters = {name: values[mothers] for name, values in cells.items()}
        for own, rows, part, sign in ((cells, mothers, share, 1), (sisters, slice(None), 1 - share, -1)):
            own["position"][rows] += sign * (1 - part) * apart
            own["velocity"][rows] += sign * apart * self.persistence * 0.1
            own["volume"][rows] *= part[:, 0]
            cycles = own["cycle"][rows] * self.slowing if self.cleaves else self.cycle
            if not self.cleaves:  # small cells take longer, which keeps sizes steady
                cycles = cycles * (1 - np.log2(own["volume"][rows]) / 2).clip(0.4, 3)
            own["cycle"][rows] = (cycles * chance.lognormal(0, self.jitter, n)).clip(min=2)
        self.cells = {name: np.concatenate((values, sisters[name])) for name, values in cells.items()}
        unlinked = self.kind == "buds" and not self.buds_are_linked
        return np.append(origins, np.full(n, -1) if unlinked else origins[mothers])

    def _push(self, times, stiffness):
        """Move overlapping cells apart. A rod is a row of discs, and also turns."""
        cells, n = self.cells, len(self.cells["phase"])
        places = np.linspace(-0.5, 0.5, 5) if self.kind == "rods" else np.zeros(1)
        owners = np.repeat(np.arange(n), len(places))
        arms = np.outer((self.length * cells["volume"] - 1).clip(min=0), places).reshape(-1, 1)
        radii = self._widths()[owners] / 2
        for _ in range(times):
            discs = cells["position"][owners] + arms * cells["axis"][owners]
            one, other = cKDTree(discs).query_pairs(2 * radii.max(), output_type="ndarray").T
            offsets = discs[one] - discs[other]
            overlaps = (radii[one] + radii[other] - np.linalg.norm(offsets, axis=1)).clip(min=0)
            shoves = unit(offsets) * (overlaps * (owners[one] != owners[other]))[:, None] * stiffness * 0.35
            forces = np.zeros_like(discs)
            np.add.at(forces, one, shoves)
            np.add.at(forces, other, -shoves)
            forces = forces.reshape(n, len(places), -1) / np.sqrt(len(places))
            cells["position"] += forces.sum(axis=1)
            levers = arms.reshape(n, -1, 1)
            torques = (forces * levers).sum(axis=1) / (levers**2).mean(axis=1).clip(min=0.3)
            cells["axis"] = unit(cells["axis"] + 0.7 * torques)
            if not self.is_colony:
                offsets = cells["position"] - (0 if self.kind == "shell" else cells["position"].mean(axis=0))
                beyond = np.linalg.norm(offsets, axis=1, keepdims=True) - self.radius
                hold = 0.5 if self.cleaves else 0.05
                cells["position"] -= (
                    hold * unit(offsets) * (beyond if self.kind == "shell" else beyond.clip(min=0))
                )


def halving(chance):
    """One cell that divides once into like halves, perhaps beside a few others. All rest, or drift slowly."""
    ndim, n_frames, n_cells = (
        chance.choice([2, 2, 3]),
        int(chance.scale(2, 30)),
        chance.choice([1, 1, 1, 2, 4]),
    )
    when, axis, parting = (
        chance.integers(1, n_frames),
        chance.directions(1, ndim),
        chance.maybe(0.5, 0.02, 0.4),
    )
    places, areas = chance.normal(0, 4, (n_cells, ndim)), chance.lognormal(0, 0.4, n_cells)
    drift, noise = chance.maybe(0.4, 0.01, 0.4) * chance.directions(1, ndim), chance.maybe(0.5, 0.005, 0.1)
    records, origins = [], np.full(n_cells, -1)
    for frame in range(n_frames):
        if frame == when:
            origins = np.append(origins, 0)
            places, areas = places[origins], areas[origins] / np.where(origins == 0, 2, 1)
        if frame >= when:
            places[[0, -1]] += np.vstack((axis, -axis)) * (0.5 if frame == when else parting / 2)
        records.append((places + chance.normal(0, noise, places.shape), origins, {"area": areas}))
        places, origins = places + drift, np.arange(len(places))
    return Lineage.of_frames(records)


def tissue(chance, n_cells, n_points):
    """Return a movie of about ``n_points`` detections that starts from at most ``n_cells``."""
    living = Tissue(chance, n_cells)
    records, origins, total = [], np.full(len(living.cells["phase"]), -1), 0
    while len(records) < 2 or (total < n_points and len(records) < 150 and len(origins)):
        records.append((living.cells["position"].copy(), origins, {"area": living.cells["volume"].copy()}))
        total += len(origins)
        origins = living.step()
    return Lineage.of_frames(records)
