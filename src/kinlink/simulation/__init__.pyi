from . import gels as gels
from . import images as images
from .movies import movie as movie
