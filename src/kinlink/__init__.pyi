from . import simulation as simulation
from .analysis.scores import Score as Score
from .analysis.scores import score as score
from .core.errors import InvalidCost as InvalidCost
from .core.errors import InvalidGate as InvalidGate
from .core.errors import InvalidInput as InvalidInput
from .core.errors import InvalidNeighbours as InvalidNeighbours
from .core.errors import InvalidOption as InvalidOption
from .core.errors import InvalidScale as InvalidScale
from .core.errors import KinlinkError as KinlinkError
from .core.errors import KinlinkWarning as KinlinkWarning
from .core.errors import MissingColumn as MissingColumn
from .core.errors import MissingExtra as MissingExtra
from .core.errors import NonFiniteCoordinate as NonFiniteCoordinate
from .core.errors import OutputRefused as OutputRefused
from .core.errors import TooManyCandidates as TooManyCandidates
from .core.errors import Uncalibrated as Uncalibrated
from .core.points import Points as Points
from .core.tracks import Tracks as Tracks
from .formats.files import load as load
from .formats.sources import read_points as read_points
from .tracking.assignment import Assignment as Assignment
from .tracking.flow import Flow as Flow
from .tracking.lap import Lap as Lap
from .tracking.tracker import track as track

__version__: str
