import numpy as np
import pytest

import kinlink as kl
from kinlink.simulation import gels

Figure = pytest.importorskip("matplotlib.figure").Figure
GEL = gels.dipole(500)


def test_arrows_start_at_the_beads_and_show_the_chosen_plane():
    matches = kl.match(GEL.before, GEL.after, kl.Fvrm())
    ax = kl.plot_displacement(matches, Figure().subplots(), plane="xz", magnify=3)
    (arrows,) = ax.collections
    drawn = np.column_stack((arrows.X, arrows.Y, arrows.U, arrows.V))
    assert sorted(drawn.tolist()) == sorted(matches.table["x", "z", "dx", "dz"].to_numpy().tolist())
    assert (ax.get_xlabel(), ax.get_ylabel(), arrows.scale) == ("x", "z", 1 / 3)


def test_blank_places_get_no_arrow_and_a_wrong_plane_is_refused():
    found = kl.deformation(kl.match(GEL.before, GEL.after, kl.Fvrm()), [[0, 1, 1], [50, 0, 0]])
    assert kl.plot_displacement(found, Figure().subplots()).collections[0].N == 1
    with pytest.raises(kl.InvalidOption, match="two of z, y, x"):
        kl.plot_displacement(found, plane="xx")


def test_a_whole_series_is_refused_with_the_way_to_one_frame():
    with pytest.raises(kl.InvalidInput, match=r"series\.matches"):
        kl.plot_displacement(kl.track([GEL.before, GEL.after], kl.Fvrm()))
