from .movies import movie as movie
