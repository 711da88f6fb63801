"""Whether two fits can be compared, judged by their rows and their column spaces and not by their formulas."""

from operator import add, and_
from typing import NamedTuple

import numpy as np

from regformula.data.rows import SelectedRows
from regformula.design.chunks import Chunk
from regformula.design.model_frame import reduce_selections, reduce_together
from regformula.errors import DataError
from regformula.fitting.absorbed import column_effects
from regformula.fitting.fit import Fit
from regformula.fitting.model import Model
from regformula.fitting.residuals import FittedRows
from regformula.numerics.absorption import look_up
from regformula.numerics.wide import AllBut, Directions

_SAME_ROWS = "Fit both on the same rows, as in fit.update(subset=full.rows)."
_PURPOSE = "a comparison of fits"


def difference(first: Model, second: Model, weights_matter: bool) -> str | None:
    """Say how two models differ in their rows, responses or weights, with the remedy; None if they do not."""
    model_frames = [first.model_frame(_PURPOSE), second.model_frame(_PURPOSE)]
    if first.fit.rows != second.fit.rows:
        return f"the fits used different rows ({first.fit.rows:,} and {second.fit.rows:,}). {_SAME_ROWS}"
    if not reduce_selections(model_frames, _same_rows, and_):
        return f"the fits used different rows, though each has {first.fit.rows:,}. {_SAME_ROWS}"

    def agree(a: Chunk, b: Chunk) -> np.ndarray:
        return np.array([_same(a.response, b.response), _same(a.weights, b.weights)])

    responses, weights = reduce_together(model_frames, agree, and_, 4)
    if not responses:
        names = [model.fit.design.formula.response.text for model in (first, second)]
        if names[0] == names[1]:
            return f"the fits used different rows, or different values of the response {names[0]}. {_SAME_ROWS}"
        return f"the fits have different responses ({names[0]} and {names[1]}). Fit both to the same response."
    counting = any(model_frame.spec.counting for model_frame in model_frames)  # other weights are then other data
    if (weights_matter or counting) and not weights:
        return "the fits have different weights. Fit both with the same weights."
    return None


def _same_rows(selections: list[SelectedRows]) -> bool:
    """Rows are known by their place in the table or by their labels; but labels get reset, so values count too."""
    first, second = selections
    if first.count != second.count:
        return False
    tables = first.evaluator.frame, second.evaluator.frame
    same_index = tables[0].index.equals(tables[1].index)
    if same_index and not np.array_equal(first.mask, second.mask):  # type: ignore[arg-type]
        return False
    response = {name for rows in selections for node in rows.expressions.numeric for name in node.names}
    shared = [name for name in tables[0].keys if name in tables[1].keys and name not in response]
    read = [name for name in shared if name in first.evaluator.inputs or name in second.evaluator.inputs]
    if not (same_index or first.index.equals(second.index)):
        return all(_same_column(name, first, second) for name in read)
    # A column may have been rescaled between two fits, so one that varies and agrees is enough.
    return not read or any(_same_column(name, first, second, name not in read) for name in read + shared)


def _same_column(name: str, first: SelectedRows, second: SelectedRows, varying: bool = False) -> bool:
    try:
        a, b = first.evaluator.frame.read(name), second.evaluator.frame.read(name)
    except DataError:  # a column of lists, say, which no fit reads
        return False
    if a.categorical or b.categorical:
        a = a.categories()
        b = b.categories().recoded(a.levels)
    mine, theirs = a.data[first.positions], b.data[second.positions]
    return np.array_equal(mine, theirs, equal_nan=True) and not (varying and (mine == mine[0]).all())


def _same(a: np.ndarray | None, b: np.ndarray | None) -> bool:
    first, second = (1.0 if values is None else values for values in (a, b))
    return bool(np.all(first == second) or np.allclose(first, second, rtol=1e-13, atol=0))


class Nesting(NamedTuple):
    """A smaller model inside a larger one, in the larger's orthonormal coordinates."""

    directions: Directions  # those that the smaller model lacks
    shift: np.ndarray  # the smaller's offset less the larger's


def nest(small_model: Model, large_model: Model) -> Nesting:
    """Place a model within a larger, or refuse. Each of its unit columns must keep its length when projected."""
    small, large = small_model.fit, large_model.fit

    model_frames = [large_model.model_frame(_PURPOSE), small_model.model_frame(_PURPOSE)]
    random = np.random.default_rng(0)
    any_effects = [
        random.normal(size=len(levels)) for levels in small.design.absorbed_levels
    ]  # one column stands for all

    shared = _shares_wide_factor(small, large)
    if shared:  # random effects of its levels stand for all those that are not axes of both
        on_levels = random.normal(size=(small.solution.rank, large.solution.dense_root.shape[1]))
        coefficients = np.hstack([small.solution.dense_root, small.solution.coefficients_of(on_levels)])
    else:
        coefficients = small.span.root

    def inner_columns(outer: Chunk, inner: Chunk) -> np.ndarray:
        basis = coefficients.T @ FittedRows.with_matrix(small, inner).X
        gap = outer.y - inner.y  # the responses agree, so this is the difference of the offsets
        return np.vstack([basis, gap, np.zeros(inner.size) + look_up(any_effects, inner.effects)])

    absorbed = None if large.absorbed is None else column_effects(model_frames, inner_columns)

    def overlap(outer: Chunk, inner: Chunk) -> np.ndarray:
        columns = inner_columns(outer, inner)
        rows = FittedRows.with_matrix(large, outer)
        columns = rows.weigh(columns if absorbed is None else absorbed.removed_from(columns, outer))
        return np.vstack([rows.basis @ columns.T, np.einsum("ij,ij->i", columns, columns)])

    sums = reduce_together(model_frames, overlap, add, large.matrix_width + coefficients.shape[1])
    projected, squares = sums[:-1], sums[-1]
    allowed = _rounding_share(small, large) * (squares if absorbed is None else absorbed.lengths**2)
    if (squares - np.square(projected).sum(axis=0) > allowed).any():
        raise DataError(
            f"the models are not nested: {small.design.formula.text} is no special case of "
            f"{large.design.formula.text}, so a test means nothing. Use compare(), or add the missing terms."
        )
    basis, shift = projected[:, :-2], projected[:, -2]
    return Nesting(_lacking_beside_wide(small, large, basis) if shared else AllBut(np.linalg.qr(basis)[0]), shift)


def _rounding_share(small: Fit, large: Fit) -> float:
    """Return the share of its squared length that a nested column may lose, which grows with the condition number."""
    conditions = ((each.sizes @ np.abs(each.dense_root)).max(initial=1) for each in (small.span, large.solution))
    return 1e-10 + 1e-14 * float(max(conditions))


def _lacking_beside_wide(small: Fit, large: Fit, basis: np.ndarray) -> np.ndarray:
    """Return the directions that the smaller model's ``basis`` lacks. Both have the levels' axes, so all are dense."""
    levels = large.solution.rank - large.solution.dense_root.shape[1]
    lacking = np.linalg.svd(basis[levels:])[0][:, small.solution.rank - levels :]
    return np.vstack([np.zeros((levels, lacking.shape[1])), lacking])


def _shares_wide_factor(*fits: Fit) -> bool:
    first, second = (None if fit.wide_block is None else fit.design.blocks[fit.wide_block][0].variable for fit in fits)
    return first is not None and first == second
