"""From the displacement of a gel to the forces of the cell, with no regularisation to choose."""

from kinlink.mechanics.tractions.forces import Forces
from kinlink.mechanics.tractions.loads import Totals
from kinlink.mechanics.tractions.series import ForceSeries
from kinlink.mechanics.tractions.solve import tractions

__all__ = ["ForceSeries", "Forces", "Totals", "tractions"]
