from .filters import filter_tracks as filter_tracks
from .lineages import measure_cycles as measure_cycles
from .lineages import measure_lineages as measure_lineages
from .motion import Diffusion as Diffusion
from .motion import diffusion as diffusion
from .motion import measure_drift as measure_drift
from .motion import measure_tracks as measure_tracks
from .motion import msd as msd
