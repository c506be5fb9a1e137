from .method import Field as Field
from .pairing import find_pairs as find_pairs
