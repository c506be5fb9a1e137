"""Fits the weights of Auto. To ship them, copy the output over weights.npz in a commit of its own."""

import argparse
import os
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # the matrices are too small to share between threads

from training.fit import Recipe, fit
from training.scenes import REAL

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, help="the folder of public data")
parser.add_argument("-o", "--output", type=Path, required=True, help="the file for the weights")
parser.add_argument("--without", nargs="+", choices=REAL, default=(), help="organisms to leave out")
parser.add_argument("--cycles", type=int, default=Recipe.cycles)
arguments = parser.parse_args()
organisms = tuple(name for name in REAL if name not in arguments.without)
fit(Recipe(organisms, arguments.cycles), arguments.data, arguments.output)
