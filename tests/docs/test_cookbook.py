"""Each recipe does what its heading says, and `default` alone does not."""

import re
from pathlib import Path

import pytest

from reknit.lab.testing import mismatches
from reknit.policy.load import policy_from_text
from reknit.standin.script import load_scenarios
from reknit.standin.virtual import Simulation
from support import policy

PAGE = (Path(__file__).resolve().parents[2] / "docs" / "cookbook.md").read_text(encoding="utf-8")
OPENING = re.search(r"(?s)```yaml\n(.*?)```", PAGE)[1]
RECIPES = dict(re.findall(r"(?ms)^## ([^\n]*)\n.*?^```yaml\n(.*?)^```", PAGE))
SCENARIOS = {each.name: each for each in load_scenarios(Path(__file__).with_name("cookbook.yaml"))[0].scenarios}


@pytest.mark.parametrize("heading", RECIPES)
def test_recipe(heading):
    scenario, recipe = SCENARIOS[heading], policy_from_text(OPENING + RECIPES[heading], "recipe.yaml")
    assert mismatches(scenario, Simulation(scenario, recipe).run()) == []
    assert mismatches(scenario, Simulation(scenario, policy()).run()) != []
