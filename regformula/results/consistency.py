"""Whether the parts of a loaded fit agree with one another. Decoding has checked only their types."""

from contextlib import suppress

import numpy as np

from regformula.data.frame import as_frame
from regformula.design.coding import is_lone_factor
from regformula.design.design import Design
from regformula.errors import UnseenLevels, WithheldValue
from regformula.fitting.fit import Fit
from regformula.fitting.searches import MarsSearch
from regformula.formula.evaluate import evaluate
from regformula.numerics.wide_covariance import WideMiddle


def check_loaded(fit: Fit) -> None:
    """Raise a ValueError, or the error of evaluating an expression, unless the fit can be used."""
    _check_shapes(fit)
    if isinstance(fit.search, MarsSearch):
        _check_search(fit, fit.search)
    if not fit.design.learnt.functions:
        _check_expressions(fit.design)


def _check_shapes(fit: Fit) -> None:
    solution, middle = fit.solution, fit.estimates.covariance.middle
    width, rank = len(fit.design.labels), int(solution.kept.sum())
    levels = 0 if solution.wide is None else solution.wide.columns.size
    expected = [
        *((array, (width,)) for array in (solution.coefficients, solution.kept, solution.doubtful, solution.sizes)),
        (solution.rounded, (width,)),
        (solution.dense_root, (width, rank - levels)),
        (solution.aliases, (width, width - rank)),
        (solution.effects, (rank,)),
        (solution.constant, (rank,)),
        (middle, (rank, rank)),
    ]
    if (separation := fit.separation) is not None:
        expected += [(separation.directions, (len(separation.directions), width)), (separation.span.kept, (width,))]
    if fit.wide_block is not None and not is_lone_factor(fit.design.blocks[fit.wide_block]):
        raise ValueError("the wide factor is not one of the terms")
    if isinstance(middle, WideMiddle):
        expected += [(middle.diagonal, (levels,)), (middle.corner, (rank - levels,) * 2)]
    for gap in fit.estimates.covariance.gaps:
        expected.append((gap.basis, (rank, gap.basis.shape[-1])))
        if gap.axes.dtype.kind != "i" or not np.isin(gap.axes, np.arange(levels)).all():
            raise ValueError("the covariance names levels that the fit lacks")
    if (withheld := fit.estimates.covariance.withheld) is not None:
        expected.append((withheld.errors, (width,)))
    if (absorbed := fit.absorbed) is not None:
        expected.append((absorbed.deviations, (width,)))
        effects = zip(fit.design.absorbed_levels, absorbed.values, absorbed.aliases, absorbed.null, strict=True)
        for known, values, aliases, null in effects:
            size = len(known)
            expected += [(values, (size,)), (aliases, (width - rank, size)), (null, (len(absorbed.null[0]), size))]
    widths = [known.nlevels for known in fit.design.absorbed_levels if known.is_unique]
    if widths != list(map(len, fit.design.formula.absorbed)) or bool(widths) != (absorbed is not None):
        raise ValueError("the absorbed effects do not match the formula")
    if any(array is not None and array.shape != shape for array, shape in expected) or solution.kept.dtype != bool:
        raise ValueError("the arrays do not match the coefficients")
    if fit.estimates.covariance.robust == (middle is None) or fit.nobs < max(rank, 1):
        raise ValueError("the covariance does not match the fit")
    if fit.term_means is not None and len(fit.term_means) != len(fit.design.blocks) + len(widths):
        raise ValueError("the means do not match the terms")


def _check_search(fit: Fit, search: MarsSearch) -> None:
    width = len(fit.design.labels)
    if not (search.path and search.validation):
        raise ValueError("the record of the search is incomplete")
    if len(search.term_rows) not in (0, width) or fit.least_squares == (search.validation.errors is None):
        raise ValueError("the record of the search does not match the fit")
    if search.shares is not None and search.shares.keys() != search.importance.keys():
        raise ValueError("the shares do not match the candidates")
    _check_stand_ins(fit.design)
    for spread in search.validation.spreads:
        if spread.coefficients.shape != (len(spread.design.labels),):
            raise ValueError("the spread's coefficients do not match its terms")
        if any(node != variable.node for node, variable in spread.design.variables.items()):
            raise ValueError("the spread's variables do not match its terms")
        _check_stand_ins(spread.design)
        _check_expressions(spread.design)
    for errors in (search.validation.errors, *(spread.errors for spread in search.validation.spreads)):
        if errors is not None:
            errors.limits(np.zeros(1), None, 0.5)


def _check_stand_ins(design: Design) -> None:
    factors = {None, *(source.node for source in design.sources)}
    if any(node not in design.variables or each.factor not in factors for node, each in design.stand_ins.items()):
        raise ValueError("the stand-ins do not match the terms")


def _check_expressions(design: Design) -> None:
    """Evaluate each expression on rows of missing values, since only that shows whether what it learnt is sound."""
    namespace = design.evaluator(as_frame({name: [None, None] for name in design.inputs})).namespace()
    weights = () if design.weights is None else (design.weights.node,)
    sources = (source.node for source in design.sources)
    for node in (*design.variables, *sources, *design.formula.offsets, *design.formula.absorbed_variables, *weights):
        with suppress(UnseenLevels, WithheldValue):  # a gap may make a level of its own, as in paste()
            evaluate(node, namespace)
