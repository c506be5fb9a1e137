"""Makes the README's three pictures, which are the demo's own figures."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from kinlink.cli import main

if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(["demo", "-o", folder])
        for path in Path(folder).glob("*.png"):
            shutil.copy(path, Path(__file__).parent)
