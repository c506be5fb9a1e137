"""Find which point is which between microscope frames."""

import lazy_loader

from kinlink.core import forks as _forks  # noqa: F401  (loaded at once, since it must see every fork)

__version__ = "0.1.0"

# The public names are listed in __init__.pyi and load on first use, which keeps start-up quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
