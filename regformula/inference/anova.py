"""Tests of terms: how far the deviance falls when a term joins the others.

Least squares reads the falls off its triangular factor, so a loaded model needs no rows; any other fit refits.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from regformula.errors import DataError
from regformula.fitting.estimates import Estimates
from regformula.fitting.fit import Fit, Options
from regformula.fitting.model import Model, Submodel, estimate, make_solver
from regformula.formula.value import Contrast
from regformula.inference.nesting import difference, nest
from regformula.numerics.covariance import complement
from regformula.numerics.distributions import f_tail
from regformula.numerics.wide import Directions, projection


class TermTest(NamedTuple):
    df: int
    fall: float  # in deviance
    chi_square: float  # the fall over the dispersion, or under a robust covariance the Wald statistic
    p_value: float

    @property
    def F(self) -> float:
        return self.chi_square / self.df if self.df else np.nan


def term_test(df: int, fall: float, chi_square: float, estimates: Estimates) -> TermTest:
    """Refer a statistic to the distribution that goes with some estimates."""
    return TermTest(df, fall, chi_square, estimates.f_pvalue(chi_square / df, df) if df else np.nan)


def _deviance_test(df: int, fall: float, estimates: Estimates) -> TermTest:
    """Test a fall in deviance against the dispersion, which a perfect fit leaves at zero."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return term_test(df, fall, float(np.divide(fall, estimates.dispersion)), estimates)


def by_term(model: Model, kind: int) -> list[TermTest]:
    """Test each term after those before it (1), all that do not contain it (2), or all others (3)."""
    model = _sum_coded(model) if kind == 3 else model
    design = model.fit.design
    positions = range(len(design.formula.terms))
    if kind == 1:
        return term_tests(model, {term: positions[term + 1 :] for term in positions})
    return term_tests(model, {term: sorted(design.margins.above(term)) if kind == 2 else [] for term in positions})


def term_tests(model: Model, absent: dict[int, Sequence[int]]) -> list[TermTest]:
    """Test some terms, by position, each in the model that lacks the terms that are ``absent`` for it."""
    fit = model.fit
    if fit.least_squares:
        return _wald_tests(fit, absent)
    tests = _likelihood_tests(model, absent)
    if not fit.estimates.covariance.robust:
        return tests
    if fit.separation is not None:  # which leaves no Wald statistic
        return [test._replace(chi_square=np.nan, p_value=np.nan) for test in tests]
    return [robust._replace(fall=test.fall) for test, robust in zip(tests, _wald_tests(fit, absent), strict=True)]


def _likelihood_tests(model: Model, absent: dict[int, Sequence[int]]) -> list[TermTest]:
    design, estimates = model.fit.design, model.fit.estimates
    whole = model.training("a likelihood-ratio test").solver.solve(design.blocks)

    @cache
    def lacking(terms: frozenset[int]) -> Submodel:
        numbered = enumerate(design.blocks, start=-design.formula.intercept)
        return whole.solve([block for term, block in numbered if term not in terms])

    tests = []
    for term, others in absent.items():
        larger, smaller = lacking(frozenset(others)), lacking(frozenset([term, *others]))
        fall = max(smaller.deviance - larger.deviance, 0.0)
        tests.append(_deviance_test(larger.rank - smaller.rank, fall, estimates))
    return tests


def _wald_tests(fit: Fit, absent: dict[int, Sequence[int]]) -> list[TermTest]:
    spans = list(fit.design.term_columns.values())
    tests = []
    for term, others in absent.items():
        sequential = others == range(term + 1, len(spans))  # given as a range; R then has its columns in order
        if sequential:
            tests.append(_along(fit.estimates, fit.solution.added(spans[term])))
        else:
            tests.append(_after(fit.estimates, list(spans[term]), [c for other in others for c in spans[other]]))
    return tests


def _along(estimates: Estimates, directions: Directions) -> TermTest:
    """Test that the model has no effect along orthonormal ``directions``."""
    return term_test(*projection(estimates.solution.effects, directions), estimates.chi_square(directions), estimates)


def _after(estimates: Estimates, columns: list[int], absent: list[int]) -> TermTest:
    """Test ``columns`` in the model that lacks the ``absent`` ones."""
    both = estimates.solution.released(columns + absent)
    if not absent:
        return _along(estimates, both)
    without = estimates.solution.released(absent)
    assert isinstance(both, np.ndarray)  # a wide factor is in no interaction
    assert isinstance(without, np.ndarray)
    test = _along(estimates, both @ complement(both.T @ without))
    if not estimates.covariance.robust:
        return test
    # As in car, the Wald statistics of the two restrictions are subtracted.
    return term_test(test.df, test.fall, estimates.chi_square(both) - estimates.chi_square(without), estimates)


def _sum_coded(model: Model) -> Model:
    """Return the model under sum-to-zero coding. That matters only for factors in interactions."""
    design, options = model.fit.design, model.fit.options
    crossed = {node for term in design.formula.terms if len(term) > 1 for node in term}
    recoded = {
        node: variable._replace(contrast=Contrast("sum"))
        for node, variable in design.variables.items()
        if variable.kind == "factor" and (node in crossed or not design.formula.constant)
    }
    if not recoded:
        return model
    training = model.training("type 3 anova")
    design = replace(design, variables=design.variables | recoded)
    solver = make_solver(training.model_frame, design.blocks, options)
    return Model(estimate(training.model_frame, design, solver, options), training._replace(solver=solver))


def between(models: Sequence[Model]) -> list[TermTest]:
    """Test each of some nested models, given from the smallest, against the next."""
    largest = models[-1]
    estimates = largest.fit.estimates
    if any(model.fit.options.cov_type not in ("nonrobust", estimates.covariance.kind) for model in models):
        raise DataError("the fits have different kinds of covariance. Give the largest the cov_type to test with.")
    tests = []
    for small, large in pairwise(models):
        if cause := difference(small, large, weights_matter=True):
            raise DataError(cause)
        if estimates.covariance.robust:
            _check_same_covariance(large, largest)
        if small.fit.least_squares and large.fit.least_squares:
            tests.append(_wald_between(small, large, estimates))
        else:
            tests.append(_likelihood_between(small, large, estimates))
    return tests


def _wald_between(small: Model, large: Model, estimates: Estimates) -> TermTest:
    """A robust test takes the sandwich of the larger of its two models, and any other the dispersion of the largest."""
    directions, shift = nest(small, large)
    if small.fit.rank - small.fit.solution.rank != large.fit.rank - large.fit.solution.rank:
        return _of_effects(small.fit, large.fit, estimates)
    df, fall = projection(large.fit.solution.effects - shift, directions)
    if estimates.covariance.robust:
        return term_test(df, fall, large.fit.estimates.chi_square(directions, shift), estimates)
    return _deviance_test(df, fall, estimates)


def _of_effects(small: Fit, large: Fit, estimates: Estimates) -> TermTest:
    """Test nested fits that absorb different effects, by the fall in the sum of squares."""
    if estimates.covariance.robust:
        raise DataError(
            "the fits absorb different effects, which have no robust covariance to test them with. "
            'Compare them under fit(cov_type="nonrobust"), or fit the effects that differ as factor() terms in both.'
        )
    fall = max(small.deviance - large.deviance, 0.0)
    return _deviance_test(large.rank - small.rank, fall, estimates)


def _likelihood_between(small: Model, large: Model, estimates: Estimates) -> TermTest:
    inner, outer = small.fit, large.fit
    frees_theta = (inner.family.name, outer.family.name) == ("poisson", "negative_binomial")
    if inner.family.link != outer.family.link or (inner.family.label != outer.family.label and not frees_theta):
        raise DataError("the fits differ in family or link, so neither is a special case of the other. Use compare().")
    nest(_least_squares(small), _least_squares(large))
    df, fall = outer.rank - inner.rank, max(_fall(small, large), 0.0)
    if frees_theta:  # an infinite theta is on the edge of its range, so half the time it costs no degree of freedom
        tails = [f_tail(fall / count, count, np.inf) if count else float(not fall) for count in (df, df + 1)]
        return TermTest(df + 1, fall, fall, sum(tails) / 2)
    if not estimates.covariance.robust:
        return _deviance_test(df, fall, estimates)
    if outer.separation is not None:
        return TermTest(df, fall, np.nan, np.nan)
    return _wald_between(small, large, estimates)._replace(fall=fall)


def _fall(small: Model, large: Model) -> float:
    inner, outer = small.fit, large.fit
    if "firth" in (inner.method, outer.method):
        if inner.method != outer.method or not set(inner.design.blocks) <= set(outer.design.blocks):
            raise DataError("compare Firth fits with each other, the larger having all the terms of the smaller.")
        whole = large.training("anova").solver.solve(outer.design.blocks)
        return whole.solve(inner.design.blocks).deviance - whole.deviance
    if outer.family.parameters:  # each has its own theta, and so its own scale of deviance
        return 2 * (outer.llf - inner.llf)
    return inner.deviance - outer.deviance


def _least_squares(model: Model) -> Model:
    """Return the least-squares model of the same columns, in which no row has lost its weight to separation."""
    model_frame, design = model.model_frame("anova of several fits"), model.fit.design
    return replace(
        model, fit=estimate(model_frame, design, make_solver(model_frame, design.blocks, Options()), Options())
    )


def _check_same_covariance(*models: Model) -> None:
    specs = [(model.fit.options, model.model_frame("anova").spec) for model in models]
    if len({(options.cov_type, options.lags, spec.clusters, spec.time) for options, spec in specs}) > 1:
        raise DataError("the fits have different kinds of covariance. Give them all the same one.")
