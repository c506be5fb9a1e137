"""The fit of Auto's weights runs from end to end, learns, and writes only where it is told."""

from dataclasses import asdict

import kinlink as kl
from kinlink.tracking.auto.scoring.network import WEIGHTS, load_model
from training.chance import Chance
from training.fit import Recipe, fit
from training.tissues import tissue


def test_a_short_fit_gives_weights_that_track_an_unseen_colony(tmp_path):
    shipped, output = WEIGHTS.read_bytes(), tmp_path / "weights.npz"
    recipe = Recipe((), cycles=2, scenes_a_cycle=8, steps_a_cycle=120, hidden_units=((16,), (8,)))
    fit(recipe, None, output, draw=lambda seed, real: tissue(Chance(seed), 15, 400))
    model, truth = load_model(output), kl.simulation.colony(40)
    assert kl.score(kl.Auto().track(truth.points, model), truth).wrong_links < 0.05 * len(truth.edges)
    assert (model.recipe["cycles_done"], model.links.features) == (2, load_model().links.features)
    assert list(tmp_path.iterdir()) == [output] and WEIGHTS.read_bytes() == shipped


def test_the_shipped_weights_come_from_the_whole_present_recipe():
    stored, recipe = load_model().recipe, asdict(Recipe())
    assert stored["cycles_done"] == recipe["cycles"]
    assert str({name: stored[name] for name in recipe}) == str(recipe).replace("(", "[").replace(")", "]")
