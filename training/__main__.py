"""Fits the weights of Auto. Each cycle tracks fresh scenes with the weights so far, and learns from them."""

import argparse
import os
import time
from collections import deque
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # the matrices are too small to share between threads

import numpy as np

from kinlink.tracking.auto.scoring.network import WEIGHTS
from training.learner import Learner
from training.lessons import join, lessons_of
from training.lineage import Lineage
from training.scenes import REAL, draw_scene

SCENES_A_CYCLE, STEPS_A_CYCLE, LESSONS_A_STEP, CYCLES_REMEMBERED = 200, 2000, 10, 10


def fit(real, n_cycles, output, draw=draw_scene):
    random, memory = np.random.default_rng(0), deque(maxlen=CYCLES_REMEMBERED)
    learner = model = None
    for cycle in range(n_cycles):
        started = time.process_time()
        seeds = range(cycle * SCENES_A_CYCLE, (cycle + 1) * SCENES_A_CYCLE)
        memory.append([lesson for seed in seeds for lesson in lessons_of(draw(seed, real), model, seed)])
        lessons = [lesson for batch in memory for lesson in batch]
        learner = learner or Learner(join(lessons), random)
        middle, error = time.process_time(), 0.0
        for step in range(STEPS_A_CYCLE):
            rate = 4e-3 * min(1, 1.5 * (1.03 - (cycle + step / STEPS_A_CYCLE) / n_cycles))
            drawn = random.integers(len(lessons), size=LESSONS_A_STEP)
            error += learner.learn(join([lessons[each] for each in drawn]), rate) / STEPS_A_CYCLE
        if cycle == 0:
            memory.clear()  # these lessons knew only the first round
        model = learner.model()
        model.save(output)
        spent = f"{middle - started:.0f} s tracking, {time.process_time() - middle:.0f} s learning"
        print(
            f"cycle {cycle + 1} of {n_cycles}: {len(lessons)} lessons, error {error:.2f}, {spent}", flush=True
        )


def read_real(folder, without=()):
    shares = {
        name: share for organism in REAL if organism not in without for name, share in REAL[organism].items()
    }
    return [(Lineage.read(folder / "cells" / f"{name}.csv.gz"), share) for name, share in shares.items()]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="the folder of public data")
    parser.add_argument("--without", nargs="+", choices=REAL, default=(), help="organisms to leave out")
    parser.add_argument("--cycles", type=int, default=36)
    parser.add_argument("-o", "--output", type=Path, default=WEIGHTS)
    arguments = parser.parse_args()
    fit(read_real(arguments.data, arguments.without), arguments.cycles, arguments.output)
