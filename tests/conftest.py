import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets, which is no part of the project. docs/data.md lists them."""
    if not (folder := os.environ.get("KINLINK_DATA")):
        pytest.skip("KINLINK_DATA does not name a folder of public data sets")
    return Path(folder).resolve(strict=True)
