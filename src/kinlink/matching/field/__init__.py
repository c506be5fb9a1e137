"""The default bead matcher: find a few sure patches, grow a smooth deformation from them, then solve."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
