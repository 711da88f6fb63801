"""A fit with its rows, and the one way to make one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Protocol

from regformula.data.specification import Specification
from regformula.design.coding import Block
from regformula.design.design import Design
from regformula.design.model_frame import ModelFrame, build_model_frame
from regformula.errors import DataError
from regformula.fitting.fit import Fit, Options
from regformula.fitting.glm import Likelihood
from regformula.fitting.least_squares import LeastSquares
from regformula.fitting.robust import with_covariance
from regformula.numerics.families import Binomial, Family, Totals
from regformula.numerics.moves import Move


class Solver(Protocol):
    """Fits any blocks on one set of rows."""

    def prepare(self, blocks: Sequence[Block]) -> object:
        """Announce blocks that later models will hold, so that one pass over the rows may serve them all."""

    def solve(self, blocks: Sequence[Block]) -> "Submodel": ...


class Submodel(Solver, Protocol):
    """The model of some blocks, and the rank and deviance of its neighbours: all that a search over terms asks.

    It solves other blocks under its own family, with any parameter of that family held as it was estimated.
    """

    @property
    def family(self) -> Family: ...

    @property
    def rank(self) -> int: ...

    @property
    def deviance(self) -> float: ...

    @property
    def rounding(self) -> float:
        """The deviance beneath which fits cannot be told apart."""

    @property
    def totals(self) -> Totals: ...

    def without_each(self, positions: Sequence[int]) -> list[Move]:
        """Return the move that drops each of some of the blocks."""

    def with_each(self, added: Sequence[Block]) -> list[Move]:
        """Return the move that adds each of some blocks."""

    def as_fit(self, design: Design) -> Fit:
        """Return the full record, under the classical covariance. The design's blocks are this model's."""


class Procedure(NamedTuple):
    """How a model came about, any search included, so that it can be done again on other rows."""

    run: Callable[[Specification], "Model"]
    spec: Specification


class Training(NamedTuple):
    """What a model was fitted on, and how. A saved model has none of this."""

    model_frame: ModelFrame
    solver: Solver
    procedure: Procedure
    sample: ModelFrame | None = None  # typical rows of a Dask frame, if the fit drew any


@dataclass(frozen=True)
class Model:
    """A fit and, unless it was loaded from a file, its rows. This is what a result wraps."""

    fit: Fit
    data: Training | None = None

    def training(self, purpose: str) -> Training:
        if self.data is None:
            raise DataError(
                f"{purpose} needs the rows of the fit, and a saved model holds no data. "
                "Fit the formula again on the data, or use predict(data)."
            )
        return self.data

    def model_frame(self, purpose: str) -> ModelFrame:
        return self.training(purpose).model_frame

    def typical_rows(self, purpose: str) -> ModelFrame:
        """Return the rows to describe or draw the model on: all of them, or the fit's sample of a Dask frame."""
        training = self.training(purpose)
        return training.sample or training.model_frame


def make_solver(model_frame: ModelFrame, blocks: Sequence[Block], options: Options) -> Solver:
    """Return the solver that suits the options, ready for models made of ``blocks``."""
    if options.method == "ols":
        return LeastSquares(model_frame, blocks)
    return Likelihood(model_frame, options.family, options.method)


def estimate(model_frame: ModelFrame, design: Design, solver: Solver, options: Options) -> Fit:
    """Fit a design on the rows, under the covariance that the options name."""
    fit = solver.solve(design.blocks).as_fit(design)
    return with_covariance(fit, model_frame, options)


def fit_model(spec: Specification, options: Options) -> Model:
    """Select the rows of a specification, and fit its formula."""
    family = options.family
    model_frame = build_model_frame(replace(spec, binomial=isinstance(family, Binomial), counting=family.weights_count))
    solver = make_solver(model_frame, model_frame.design.blocks, options)
    fit = estimate(model_frame, model_frame.design, solver, options)
    # Repeats serve predictions, which no covariance changes.
    procedure = Procedure(partial(fit_model, options=Options(options.family, options.method)), spec)
    return Model(fit, Training(model_frame, solver, procedure))


def change_covariance(model: Model, options: Options, groups: Any, time: Any) -> Model:
    """Return the model under another covariance. Any ``groups`` or ``time`` are for all rows or for those used.

    Newey-West errors keep the fit's own time, unless another is given.
    """
    model_frame, solver, procedure, _ = model.training("another covariance")
    spec, used = model_frame.spec, None if model_frame.rows is None else model_frame.rows.mask
    if groups is not None or spec.clusters:
        spec = spec.clustered(groups, used)
    if time is not None or (spec.time is not None and options.cov_type != "HAC"):
        spec = spec.timed(time, used)
    if spec is not model_frame.spec:
        model_frame = build_model_frame(spec)
    return Model(with_covariance(model.fit, model_frame, options), Training(model_frame, solver, procedure))
