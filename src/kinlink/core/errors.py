"""Every refusal. A message is one line that names the cause and the remedy."""


class KinlinkError(Exception):
    """Base of every refusal."""


class KinlinkWarning(UserWarning):
    """A result was returned, but there is reason to doubt it."""


class InvalidInput(KinlinkError, ValueError):
    """The points, table, image or file cannot be used as given."""


class NonFiniteCoordinate(InvalidInput):
    """A coordinate is blank, NaN or infinite.

    ``row`` is its position in the input, and ``index`` its position within ``frame``.
    """

    def __init__(self, message: str, row: int = 0, frame: int = 0, index: int = 0) -> None:
        super().__init__(message)
        self.row, self.frame, self.index = row, frame, index


class MissingColumn(InvalidInput):
    """A column that is needed is not in the table."""


class InvalidOption(KinlinkError, ValueError):
    """An option has a value that it cannot take."""


class InvalidGate(InvalidOption):
    """A distance limit is not finite and positive."""


class InvalidScale(InvalidOption):
    """The spacing is not one finite, positive number an axis."""


class InvalidNeighbours(InvalidOption):
    """A number of neighbours is not a whole number above zero."""


class InvalidCost(InvalidOption):
    """A cost or its scale is not finite, or is too large to be summed exactly."""


class Uncalibrated(InvalidOption):
    """``Flow``'s division price is so low that a cell could divide without existing."""


class TooManyCandidates(InvalidOption):
    """A gate is so wide that its candidate links would not fit in memory."""


class NeedsWholeMovie(InvalidOption):
    """The input, the method or the output cannot be streamed."""


class ForkedProcess(KinlinkError, RuntimeError):
    """The work would hang, since this process is a fork of one in which polars had run."""


class OutputRefused(KinlinkError):
    """The result cannot be written there, or in that format, without losing something."""


class MissingExtra(KinlinkError, ImportError):
    """An optional dependency is not installed."""
