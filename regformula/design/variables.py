"""From what the rows showed to the variables of a model, refusing those that the user cannot have meant."""

import re

from regformula.data.row_summary import RowSummary
from regformula.data.rows import Expressions
from regformula.design.coding import Variable
from regformula.errors import DataError, counted, listing
from regformula.formula.functions.bases import MAX_DEGREE
from regformula.formula.text_checks import check_spelling, check_words
from regformula.formula.tree import Node, quote_text
from regformula.formula.value import CATEGORICAL, LOGICAL_LEVELS

_STORED_INDEX = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__")


def model_variable(found: RowSummary, node: Node, from_dot: bool, single_level: bool = False) -> Variable:
    """Return a variable with the levels that occur, or refuse it if it is not what the user can have meant."""
    kind, levels, contrast = found.kinds[node].kind, found.kinds[node].levels, found.kinds[node].contrast
    if from_dot and _STORED_INDEX.fullmatch(node.value):
        raise _identifier(node, "the name under which pandas stores a frame's index")
    if kind == "logical":
        return Variable(node, "factor", LOGICAL_LEVELS)
    if kind == "matrix":
        return Variable(node, kind, levels)
    used = found.counts.used
    if kind not in CATEGORICAL:
        if from_dot and node in found.counters and used > 2:
            raise _identifier(node, "a different whole number on each row")
        return Variable(node)
    occurring = tuple(level for level in levels if level in found.present[node])
    if found.kinds[node].undeclared and (node.kind == "name" or node.value == "I") and len(node.names) == 1:
        typed = levels if kind == "text" else occurring  # a categorical keeps levels that the user has removed
        check_words(node.names[0], typed, labelled=kind != "text")
        check_spelling(node.names[0], typed)
    if from_dot and used > 2 and len(occurring) > max(0.9 * used - 1, used / 2):
        raise _identifier(node, f"{len(occurring):,} different values in {used:,} rows, such as {occurring[0]!r}")
    if len(occurring) == 1 and not single_level:
        raise DataError(
            f"{node.text} has only one level, {occurring[0]!r}, in the {counted(used, 'row')} used, so it has no "
            "effect to estimate. Remove it from the formula."
        )
    if contrast.name == "poly" and len(occurring) > MAX_DEGREE + 1:
        raise DataError(
            f"{node.text} has {len(occurring):,} levels, and polynomial contrasts are accurate for at most "
            f"{MAX_DEGREE + 1}. Use factor(), or poly() of a low degree."
        )
    if contrast.base is not None and contrast.base not in occurring:
        raise DataError(f"the baseline {contrast.base!r} of {node.text} is in no row used. Choose another level.")
    return Variable(node, "factor", occurring, contrast)


def response_outcomes(found: RowSummary, expressions: Expressions) -> tuple[str, ...]:
    """Return the failure and the success of a binomial response that is logical or categories; else nothing."""
    node = expressions.response
    if node is None or not expressions.binomial or expressions.failures is not None:
        return ()
    value = found.kinds[node]
    if not value.categorical:
        return LOGICAL_LEVELS if value.kind == "logical" else ()
    occurring = tuple(level for level in value.levels if level in found.present[node])
    if value.undeclared and value.origin:
        check_spelling(value.origin, value.levels)
    if len(occurring) == 2:
        return occurring
    if len(occurring) == 1:
        raise DataError(f"the response {node.text} is {occurring[0]!r} on every row used: there is nothing to model.")
    raise DataError(
        f"the response {node.text} has {len(occurring):,} levels ({listing(map(repr, occurring))}), and a binomial one "
        f"has two. Make any that marks a missing value NaN, or name the success, as in "
        f"({node.text} == {quote_text(occurring[-1])})."
    )


def _identifier(node: Node, evidence: str) -> DataError:
    return DataError(
        f"the dot brings in column {node.value!r}, which looks like an identifier: it has {evidence}. "
        f'Leave it out with ". - {node.text}", or name it (". + {node.text}") if it is a predictor.'
    )
