"""Each recipe does what its heading says, and `default` alone does not."""

from pathlib import Path

import pytest

from docs.test_docs import recipes
from reknit.lab.testing import mismatches
from reknit.policy.load import policy_from_text
from reknit.standin.script import load_scenarios
from reknit.standin.virtual import Simulation
from reknit.wire.effects import OpenUpstream
from support import policy

OPENING = "schema: reknit/v1\nextends: default\n"
RECIPES = recipes("docs/policies.md") | recipes("docs/requests.md")
SCENARIOS = {each.name: each for each in load_scenarios(Path(__file__).with_name("cookbook.yaml"))[0].scenarios}


@pytest.mark.parametrize("heading", sorted(RECIPES.keys() | SCENARIOS.keys()))
def test_recipe(heading):
    scenario, recipe = SCENARIOS[heading], policy_from_text(OPENING + RECIPES[heading], "recipe.yaml")
    assert mismatches(scenario, Simulation(scenario, recipe).run()) == []
    assert mismatches(scenario, Simulation(scenario, policy()).run()) != []


def test_the_nudge_is_given_in_the_rules_own_words_even_where_a_prefill_is_usual():
    heading, prefill = "Nudge a model that announces its work and stops", "continuation: {method: prefill}\n"
    recipe = policy_from_text(OPENING + prefill + RECIPES[heading], "recipe.yaml")
    effects = (effect for step in Simulation(SCENARIOS[heading], recipe).run().steps for effect in step.effects)
    nudged = [b"Make that tool call now" in each.body() for each in effects if isinstance(each, OpenUpstream)]
    assert nudged == [False, True, False]
