"""Each cycle tracks fresh scenes with the weights so far, and learns from them."""

import time
from collections import deque
from dataclasses import asdict, dataclass

import numpy as np

from kinlink import simulation
from training.examples import examples_of, feature_names, join
from training.learner import Learner
from training.lineage import Lineage
from training.scenes import REAL, draw_scene


@dataclass(frozen=True)
class Recipe:
    """All that decides a fit besides the code. It is stored with the weights."""

    organisms: tuple[str, ...] = tuple(REAL)
    cycles: int = 36
    scenes_a_cycle: int = 200
    steps_a_cycle: int = 2000
    examples_a_step: int = 10
    cycles_remembered: int = 12
    learning_rate: float = 4e-3
    hidden_units: tuple[tuple[int, ...], ...] = ((80, 48), (56, 32))
    """Of the network for links, and of that for divisions."""
    seed: int = 0


def fit(recipe, data, output, draw=draw_scene):
    """``data`` is the folder of public data, which is read only if the recipe has organisms."""
    shares = {name: share for organism in recipe.organisms for name, share in REAL[organism].items()}
    real = [(Lineage.read(data / "cells" / f"{name}.csv.gz"), share) for name, share in shares.items()]
    names = feature_names(Lineage.of_tracks(simulation.colony(10)))
    random, memory = np.random.default_rng(recipe.seed), deque(maxlen=recipe.cycles_remembered)
    learner = model = None
    for cycle in range(recipe.cycles):
        started = time.process_time()
        seeds = range(cycle * recipe.scenes_a_cycle, (cycle + 1) * recipe.scenes_a_cycle)
        memory.append([example for seed in seeds for example in examples_of(draw(seed, real), model, seed)])
        examples = [example for batch in memory for example in batch]
        learner = learner or Learner(join(examples), names, recipe.hidden_units, random)
        middle, errors = time.process_time(), []
        for step in range(recipe.steps_a_cycle):
            done = (cycle + step / recipe.steps_a_cycle) / recipe.cycles
            drawn = random.integers(len(examples), size=recipe.examples_a_step)
            rate = recipe.learning_rate * min(1, 1.5 * (1.03 - done))
            errors.append(learner.learn(join([examples[each] for each in drawn]), rate))
        if cycle == 0:
            memory.clear()  # these examples knew only the first round
        model = learner.model(asdict(recipe) | {"cycles_done": cycle + 1})
        model.save(output)
        spent = f"{middle - started:.0f} s tracking, {time.process_time() - middle:.0f} s learning"
        print(f"cycle {cycle + 1} of {recipe.cycles}: error {np.mean(errors):.2f}, {spent}", flush=True)
