"""Particles that diffuse, run, switch between the two, or are carried. Lengths are in spacings."""

import numpy as np

from training.chance import Current, unit
from training.lineage import Lineage


def particles(chance, n_points, n_frames):
    ndim = chance.choice([2, 2, 3])
    side = n_points ** (1 / ndim)
    spread = chance.maybe(0.95, 0.01, 0.2) * (1.4 if ndim == 3 else 1)
    speed = chance.scale(0.04, 0.7)
    running = chance.choice([0, 0, 0, 0, 0.3, 0.5, 0.5, 1, 1])
    switching, turning = chance.maybe(0.6, 0.03, 0.4), chance.maybe(0.7, 0.01, 0.3)
    wobble, variety = chance.scale(0.03, 1), chance.maybe(0.5, 0.1, 0.8)
    turnover, tether = chance.maybe(0.7, 0.003, 0.15), chance.maybe(0.15, 0.1, 1)
    if chance.happens(0.12):  # lasting movers among lasting diffusers
        running, switching, turnover = 0.5, 0, turnover / 10
        speed = max(speed, 2 * spread)
    freedom, unevenness = chance.choice([5, 100, 100, 100]), chance.choice([0.03, 0.2, 1, 1])
    replaced = chance.happens(0.3)
    current = Current(chance, ndim, side) if chance.happens(0.35) else None
    clusters = chance.uniform(0, side, (chance.integers(2, 9), ndim)) if chance.happens(0.25) else None

    def new(n):
        positions = chance.uniform(0, side, (n, ndim))
        if clusters is not None:
            positions = chance.choice(clusters, n) + chance.normal(0, side / 6, (n, ndim))
        return {
            "position": positions,
            "home": positions.copy(),
            "heading": chance.directions(n, ndim),
            "runs": chance.random(n) < running,
            "vigour": chance.lognormal(0, variety, (n, 1)),
            "area": chance.lognormal(0, unevenness, n),
        }

    state, origins, records = new(n_points), np.full(n_points, -1), []
    if chance.happens(0.06):
        across = int(np.ceil(side))
        sites = np.indices((across,) * ndim).reshape(ndim, -1).T[:n_points]
        state["position"] = sites + chance.normal(0, chance.maybe(0.5, 0.01, 0.15), sites.shape)
        state["home"] = state["position"].copy()
    if chance.happens(0.08):
        state["heading"][:] = state["heading"][0]
    for _ in range(n_frames):
        records.append((state["position"], origins, {"area": state["area"]}))
        origins = np.flatnonzero(chance.random(len(origins)) >= turnover)
        state, n = {name: values[origins] for name, values in state.items()}, len(origins)
        redrawn = chance.random(n) < switching
        state["runs"] = np.where(redrawn, chance.random(n) < running, state["runs"])
        state["heading"] = unit(state["heading"] + chance.normal(0, turning, (n, ndim)))
        state["heading"][~state["runs"]] = chance.directions(n, ndim)[~state["runs"]]
        kicks = spread * chance.kicks(n, ndim, freedom)
        pull = tether * (state["home"] - state["position"])
        runs = speed * state["heading"] * np.sqrt(state["vigour"]) + wobble * kicks
        steps = np.where(state["runs"][:, None], runs, kicks * state["vigour"] + pull)
        carried = current.step(state["position"]) if current else 0
        state["position"], state["home"] = state["position"] + steps + carried, state["home"] + carried
        born = new(n_points - n if replaced else chance.poisson(turnover * n_points))
        state = {name: np.concatenate((values, born[name])) for name, values in state.items()}
        origins = np.append(origins, np.full(len(born["area"]), -1))
    return Lineage.of_frames(records)


def fleeting(chance):
    """A few particles at a time, or none, that live briefly. They run, diffuse or are tethered."""
    ndim, life, at_a_time = chance.choice([2, 2, 3]), chance.scale(1.5, 30), chance.scale(0.2, 8)
    lives = chance.geometric(1 / life, int(chance.scale(2, 900 / life)))
    who, firsts = np.repeat(np.arange(len(lives)), lives), np.cumsum(lives) - lives
    size, runs = chance.scale(0.003, 0.05), chance.random(len(lives)) < chance.choice([0, 0.5, 1, 1])
    steps = chance.normal(size=(len(who), ndim)) * chance.scale(0.05, 1)
    steps += (chance.directions(len(lives), ndim) * runs[:, None])[who]
    travelled = np.cumsum(
        steps * size * chance.lognormal(0, chance.uniform(0, 0.6), (len(lives), 1))[who], axis=0
    )
    positions = chance.random((len(lives), ndim))[who] + travelled - travelled[firsts][who]
    ages = np.arange(len(who)) - firsts[who]
    frames = chance.integers(1 + int(len(who) / at_a_time), size=len(lives))[who] + ages
    return Lineage(positions, frames, np.where(ages > 0, np.arange(len(who)) - 1, -1))


def lattice(chance):
    """A regular grid that moves by less than half its pitch a frame, with little noise or none."""
    ndim = chance.choice([2, 2, 3])
    sites = np.indices(chance.integers(2, 14 if ndim == 2 else 7, ndim)).reshape(ndim, -1).T
    heading = np.eye(ndim)[-1] if chance.happens(0.5) else chance.directions(1, ndim)
    step, noise, n = heading * chance.uniform(0, 0.42), chance.maybe(0.4, 0.002, 0.05), len(sites)
    origins = [np.full(n, -1)] + [np.arange(n)] * chance.choice([1, 1, 2, 5])
    return Lineage.of_frames(
        [
            (sites + t * step + chance.normal(0, noise, sites.shape), each, {"area": np.ones(n)})
            for t, each in enumerate(origins)
        ]
    )


def passing(chance):
    """Two points of unlike size that pass each other, on parallel or crossing courses."""
    n_frames, ndim = chance.choice([2, 2, 2, 3, 4, 6, 10]), chance.choice([2, 2, 3])
    course = chance.directions(1, ndim)
    velocities = np.vstack((course, -course if chance.happens(0.6) else chance.directions(1, ndim)))
    places = chance.normal(0, chance.maybe(0.7, 0.02, 0.5), (2, ndim))
    places -= velocities * chance.uniform(0.02, 0.98) * (n_frames - 1)
    sizes, noise = np.array([1, chance.scale(2, 30)]), chance.maybe(0.4, 0.005, 0.1)
    origins = [np.full(2, -1)] + [np.arange(2)] * (n_frames - 1)
    return Lineage.of_frames(
        [
            (places + t * velocities, each, {"volume": sizes * chance.lognormal(0, noise, 2)})
            for t, each in enumerate(origins)
        ]
    )


def sketch(chance):
    """A few points that rest or keep their course, with no noise. Some pass close by one another."""
    n_points, n_frames, ndim = chance.integers(1, 6), int(chance.scale(2, 26)), chance.choice([2, 2, 3])
    velocities = (
        chance.directions(n_points, ndim) * chance.scale(0.02, 1) * chance.scale(0.7, 1.4, (n_points, 1))
    )
    if chance.happens(0.5):
        velocities[:, :-1] = 0
    velocities *= chance.random((n_points, 1)) < 0.7
    places, areas = (
        chance.uniform(0, n_points ** (1 / ndim), (n_points, ndim)),
        chance.lognormal(0, 1.2, n_points),
    )
    places -= velocities * chance.choice([0, n_frames / 2])
    origins = [np.full(n_points, -1)] + [np.arange(n_points)] * (n_frames - 1)
    return Lineage.of_frames(
        [(places + t * velocities, origins[t], {"area": areas}) for t in range(n_frames)]
    )
