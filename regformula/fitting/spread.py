"""How the size of a MARS model's errors varies with the predictors, beyond what its prediction tells."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from regformula.data.frame import Frame
from regformula.design.chunks import Chunk
from regformula.design.design import Design
from regformula.errors import listing, warn
from regformula.numerics import mars
from regformula.numerics.bounds import Bounds


@dataclass(frozen=True)
class Spread:
    """A formula for the logarithm of the errors' relative size, and the distribution of the errors over that size."""

    design: Design
    coefficients: np.ndarray
    bounds: Bounds
    errors: mars.ErrorModel

    def precisions(self, frame: Frame) -> np.ndarray:
        """Return each row's 1 / size², which acts as a weight does. It is 1 where the formula has no value."""

        def log_size(chunk: Chunk) -> np.ndarray:
            return self.bounds.hold(chunk.combine(design.blocks, self.coefficients), None)

        design, precisions = self.design, np.ones(len(frame.index))
        defined = design.defined_rows(frame)
        if defined.size:
            rows = design.new_rows(frame if defined.size == precisions.size else frame.take(defined), quiet=True)
            precisions[defined] = np.exp(-2 * design.chunker.gather(rows, log_size, 1, design.working_width)[0])
        return precisions


def usable_spread(spreads: Sequence[Spread], columns: Collection[str]) -> Spread | None:
    """Return the first spread that some columns are enough for, with a warning if that is not the best one."""
    if spreads and (absent := [name for name in spreads[0].design.predictors if name not in columns]):
        warn(
            f"the size of the errors depends on {listing(absent)}, which the new data lack. The intervals are right "
            "only on average over what is lacking; add it to have them right for each row."
        )
    return next((spread for spread in spreads if all(name in columns for name in spread.design.predictors)), None)
