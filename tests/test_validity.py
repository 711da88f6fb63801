"""The quick part of the simulations in ``validity``: every study, with draws enough to catch a gross fault."""

import numpy as np
import pytest
from validity import STUDIES
from validity.study import Study, simulate

DRAWS = 40


@pytest.mark.parametrize("study", STUDIES, ids=[study.name for study in STUDIES])
def test_sizes_hold_and_faults_are_found(study):
    """Each study lists its hardest design last."""
    outcomes = simulate(study, study.designs[-1], DRAWS)
    assert outcomes and not [failure for outcome in outcomes if (failure := outcome.failure())]


@pytest.mark.parametrize(("size", "power", "complaint"), [(0.5, 1, "is above"), (0, 1, "is below"), (0.05, 0, "only")])
def test_a_broken_test_fails_the_study(size, power, complaint):
    def alarms(random, design, fault):
        return {"test": random.uniform() < (power if fault else size)}

    (outcome,) = simulate(Study("broken", ("any",), alarms, exact=True), "any", 400)
    assert complaint in outcome.failure()
    assert np.isclose(outcome.size, size, atol=0.1)
