"""Whether a fit's weights are frequencies, so that a table stands for the rows that it counts."""

import numpy as np

from regformula.data.rows import SelectedRows


def count_exceptions(rows: SelectedRows) -> int:
    """Count the rows that show the weights to be something else.

    A weight that is no whole number cannot count rows, and that of a share of successes is its trials.
    """
    expressions = rows.expressions
    assert expressions.weights is not None and expressions.response is not None
    if not rows.count:
        return 0
    value_of = rows.values(0, rows.count)
    weights, response = value_of(expressions.weights).data, value_of(expressions.response)
    exceptions = np.floor(weights, dtype=float) != weights
    if expressions.binomial and expressions.failures is None and not response.categorical:
        exceptions |= (response.data > 0) & (response.data < 1)
    return int(np.count_nonzero(exceptions))
