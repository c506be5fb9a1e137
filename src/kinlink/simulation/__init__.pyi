from . import bead_images as bead_images
from . import gels as gels
from . import images as images
from .movies import colony as colony
from .movies import molecules as molecules
from .movies import movie as movie
