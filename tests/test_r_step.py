"""Stepwise selection takes the path of R's step, and ends at the same fit."""

from reference import assert_close, assert_same_fit, cases, fit_of, squeezed

import regformula as rf


def unordered(moves):
    """R names an added interaction as the scope spells it, which may be b:a where the final formula has a:b."""
    return [(move[0], sorted(move[1:].split(":"))) for move in squeezed(moves)]


@cases("step")
def test_step(case):
    options = {name: case[name] for name in ("scope", "keep", "direction", "criterion") if name in case}
    best = rf.step(fit_of(case), **options)
    assert unordered(list(best.steps["move"])[1:]) == unordered(case["moves"])
    assert_close(best.steps["df_resid"], case["df_resid"], what="df_resid")
    assert_close(best.steps["ssr"], case["ssr"], what="ssr")
    assert_close(best.steps["criterion"], case["criteria"], what="criterion")
    assert squeezed(best.terms) == squeezed(case["terms"])
    assert_same_fit(best, case)
