"""The error of the displacement between two images, against peers that are tuned on the truth.

python -m benchmarks.accuracy_pixels [DATA]    # DATA/gels adds real images, warped
"""

import sys
from pathlib import Path

import numpy as np

import kinlink as kl
from benchmarks.gel_scenes import places, scenes, tuned_errors


def error(field, before, after):
    """Return the RMS error, in which a blank place counts as not having moved."""
    matches, at = kl.match(before, after), places()
    found = np.nan_to_num(kl.deformation(matches, at).displacements) + matches.drift
    return np.sqrt(np.square(found - field(at)).sum(axis=1).mean())


def main(data=None):
    print("| scene | kinlink | OpenPIV | DIS | ratio to the better |\n| --- | --: | --: | --: | --: |")
    ratios = []
    for name, (field, make) in scenes(data and Path(data)).items():
        images = make()
        ours, peers = error(field, *images), tuned_errors(field, *images)
        ratios.append(ours / min(peers))
        print(f"| {name} | {ours:.3f} | {peers[0]:.3f} | {peers[1]:.3f} | {ratios[-1]:.2f} |", flush=True)
    print(f"| geometric mean | | | | {np.exp(np.log(ratios).mean()):.2f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
