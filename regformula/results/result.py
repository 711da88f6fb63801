"""What every result shares."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, TypeVar

import numpy as np
import pandas as pd

from regformula.data.frame import as_frame
from regformula.data.specification import Specification
from regformula.design.chunks import Chunk
from regformula.design.matrix import model_matrix
from regformula.errors import check_choice, require, warn
from regformula.fitting import prediction
from regformula.fitting.confounded import with_confounded
from regformula.fitting.contributions import contributions, fitted_contributions, with_term_means
from regformula.fitting.fit import Fit
from regformula.fitting.model import Model
from regformula.fitting.original_scale import to_original
from regformula.fitting.residuals import FittedRows
from regformula.fitting.shareable import shareable
from regformula.formula.from_formulaic import FormulaLike
from regformula.formula.learnt import WITHHELD
from regformula.formula.terms import term_label, update_formula
from regformula.inference.lift import fitted_lift, new_lift
from regformula.numerics.families import Tweedie
from regformula.report import equations, export
from regformula.report.table import Table
from regformula.results import storage

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_SAME: Any = object()
_R = TypeVar("_R", bound="Result")


def plots() -> Any:
    """Return the plotting package, which loads matplotlib and so waits until a plot is wanted."""
    require("matplotlib", "plot")
    from regformula.report import plots

    return plots


@lru_cache(maxsize=32)
def _label_index(labels: tuple[str, ...]) -> pd.Index:
    """Building an index of text takes a tenth of a small fit's time. Hand out views, which can be named safely."""
    return pd.Index(labels)


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A fitted model: its record of numbers and, unless it was loaded from a file, its rows."""

    _model: Model

    _ABSORBS: ClassVar[bool] = False  # whether its formula may have a bar
    _GLANCE: ClassVar[tuple[str, ...]] = ()
    _ELSEWHERE: ClassVar[Mapping[str, str]] = {}  # other packages' names for what we call something else

    @property
    def _fit(self) -> Fit:
        return self._model.fit

    @cached_property
    def _described(self) -> Fit:
        return self._describe()

    def _describe(self) -> Fit:
        """Return the fit with what it takes to explain it once its rows are gone."""
        return with_confounded(self._model, with_term_means(self._model))

    def _by_coefficient(self, values: np.ndarray) -> pd.Series:
        return pd.Series(values, _label_index(tuple(self._fit.design.labels)).view(), copy=True)

    def _by_row(self, measure: Literal["mean", "resid", "deviance", "pearson"], name: str) -> pd.Series:
        """Return one of the measures of ``FittedRows``, on the index of the rows used."""
        fit = self._fit

        def compute(chunk: Chunk) -> np.ndarray:
            values = getattr(FittedRows(fit, chunk), measure)
            return chunk.root_per_row(values) if measure in ("deviance", "pearson") else values

        return self._model.model_frame(name).series(compute, name)

    def _predict(
        self, new: Any, interval: prediction.Interval | None, weights: Any, scale: str = "response", se: bool = False
    ) -> Any:
        check_choice("scale", scale, ("response", "link", "original"))
        undone = to_original(self._fit) if scale == "original" else None
        output = prediction.Output(interval, "link" if scale == "link" else "response", bool(se), undone)
        if new is None:
            model_frame = self._model.model_frame("predict() without new data")
            if weights is None:
                return prediction.predict_fitted(self._fit, model_frame, output)
            new = model_frame.in_memory("predict(weights=) without new data").take()
        return prediction.predict(self._fit, new, output, weights)

    @property
    def formula(self) -> str:
        """The model's formula."""
        return self._fit.design.formula.text

    @property
    def terms(self) -> list[str]:
        """The terms' labels, without the intercept."""
        return list(map(term_label, self._fit.design.formula.terms))

    @property
    def params(self) -> pd.Series:
        """The coefficients, in R's order. That of a collinear column is NaN."""
        return self._by_coefficient(self._fit.estimates.params)

    @property
    def fittedvalues(self) -> pd.Series:
        """The fitted values, on the index of the rows used."""
        return self._by_row("mean", "fitted")

    @property
    def resid(self) -> pd.Series:
        """The response less the fitted values, unweighted, on the index of the rows used."""
        return self._by_row("resid", "resid")

    @property
    def rows(self) -> pd.Series:
        """True for each row of the data that was used; ready to pass as ``subset=``."""
        return self._model.model_frame("rows").used()

    @property
    def nobs(self) -> int:
        """The number of rows used, or where the weights are frequencies, of the rows that they count."""
        return self._fit.nobs

    def summary(self) -> Table:
        """Return the table that printing the result shows."""
        raise NotImplementedError

    def update(
        self, formula: FormulaLike | None = None, *, data: Any = _SAME, subset: Any = _SAME, weights: Any = _SAME
    ) -> Self:
        """Fit again with what is given changed, and all else the same.

        Parameters
        ----------
        formula
            A formula in which a dot stands for the old side. For ``mars`` that is the side that named the candidates.
        data, subset, weights
            As for the first fit. None removes the subset or the weights.

        Examples
        --------
        >>> import regformula as rf
        >>> fit = rf.ols("mpg ~ wt + hp", rf.datasets.load("mtcars"))
        >>> fit.update("log(.) ~ . - hp + qsec").formula
        'log(mpg) ~ wt + qsec'
        >>> fit.update(subset="am == 1").nobs
        13
        """
        given = {"data": data, "subset": subset, "weights": weights}
        spec = self._specification().changed({name: item for name, item in given.items() if item is not _SAME})
        if formula is not None:
            spec = replace(spec, formula=update_formula(spec.formula, formula, spec.source.names, self._ABSORBS))
        return self._refit(spec)

    def _specification(self) -> Specification:
        """Return what ``update`` starts from."""
        raise NotImplementedError

    def _refit(self, spec: Specification) -> Self:
        raise NotImplementedError

    def design_matrix(self, new: Any = None) -> pd.DataFrame:
        """Return the model matrix, unweighted: of the rows used, or of ``new``, with NaN in its incomplete rows.

        Examples
        --------
        >>> import regformula as rf
        >>> fit = rf.ols("mpg ~ wt + factor(am)", rf.datasets.load("mtcars"))
        >>> fit.design_matrix({"wt": [3.0], "am": [1]})
           Intercept   wt  factor(am)[T.1]
        0        1.0  3.0              1.0
        """
        design, purpose = self._fit.design, "design_matrix()"
        rows = self._model.model_frame(purpose).in_memory(purpose) if new is None else design.new_rows(as_frame(new))
        matrix = np.empty((0, len(design.labels)))
        if rows.count:
            matrix = model_matrix(design.chunker.chunk(rows, 0, rows.count), design.blocks)
        if new is None:
            return pd.DataFrame(matrix, rows.index, design.labels, copy=False)
        return pd.DataFrame(prediction.with_gaps(rows, matrix.T).T, rows.evaluator.frame.index, design.labels)

    def contributions(self, new: Any = None) -> pd.DataFrame:
        """Say why each row of ``new``, or of the fit, scored as it did. A row sums to its linear predictor.

        ``baseline`` is the average over the rows of the fit. Then each column of the data, and each set that interacts
        (``a:b``), has how far it moves a row from that. Any ``offset`` follows, and for ``mars`` the ``bounds``.

        Examples
        --------
        >>> import regformula as rf
        >>> fit = rf.ols("mpg ~ poly(wt, 2) + log(hp)", rf.datasets.load("mtcars"))
        >>> fit.contributions({"wt": [2.0], "hp": [250]}).round(1)
           baseline   wt   hp
        0      20.1  5.3 -3.2
        """
        if new is None:
            return fitted_contributions(self._described, self._model.model_frame("contributions() without new data"))
        return contributions(self._described, new)

    def tidy(self) -> pd.DataFrame:
        """Return a row per coefficient: ``term estimate``."""
        return pd.DataFrame({"term": self._fit.design.labels, "estimate": self._fit.estimates.params})

    def glance(self) -> pd.DataFrame:
        """Return the statistics of the fit, in one row."""
        return pd.DataFrame({name: [getattr(self, name)] for name in self._GLANCE})

    def augment(self) -> pd.DataFrame:
        """Return the rows used, with their fitted values and residuals, and their influence where the model has that.

        A new column whose name the data already use gets a trailing underscore.
        """
        rows = self._model.model_frame("augment()").in_memory("augment()")
        frame = rows.evaluator.frame.to_pandas().iloc[rows.positions].copy()
        for name, values in self._row_columns().items():
            while name in frame:
                name += "_"
            frame[name] = np.array(values)
        return frame

    def _row_columns(self) -> dict[str, Any]:
        return {"fitted": self.fittedvalues, "resid": self.resid}

    def equation(self, style: str = "text", digits: int = 4) -> equations.Equation:
        """Return the model as a textbook writes it, a term a line, as "text" or "latex".

        Examples
        --------
        >>> import regformula as rf
        >>> print(rf.ols("Volume ~ Girth", rf.datasets.load("trees")).equation(digits=2))
        Volume = -37
               + 5.1 * Girth
        """
        return equations.equation(self._fit, style, digits)

    def export(self, language: str, dialect: str | None = None, *, scale: str = "response") -> str:
        """Return the prediction as source code that needs nothing of this package.

        Parameters
        ----------
        language : {"python", "r", "sql", "excel"}
        dialect : {"postgres", "duckdb", "sqlite", "mysql", "spark", "bigquery", "snowflake", "tsql"}, optional
            The database that will run the SQL. Without it, the SQL suits the first three.
        scale : {"response", "original"}
            As in ``predict``: "original" undoes a response such as ``log(y)``, and gives the median of ``y``.
        """
        self._fit.refuse_absorbed("export()")
        training = self._model.data
        table_columns = () if training is None else training.model_frame.spec.source.names
        return export.source(self._fit, language, dialect, scale, table_columns)

    def plot_surface(self, x: str, y: str, ax: "Axes | None" = None) -> "Figure":
        """Draw the fit over two columns, with the others at their medians or most frequent levels."""
        return plots().surface(self._fit, self._model.typical_rows("plot_surface()"), x, y, ax)

    def plot_contributions(self, row: Any, ax: "Axes | None" = None) -> "Figure":
        """Draw why one row scored as it did: its ``contributions``, as bars from the baseline to the prediction.

        The largest come first, each named with the row's own values. Beyond 12 bars, the smallest are summed.

        Parameters
        ----------
        row
            One row, in any form that ``predict`` takes, such as ``data.iloc[0]`` or a dict.
        ax
            Axes to draw on.

        Examples
        --------
        >>> import regformula as rf
        >>> fit = rf.glm("am ~ wt + hp", rf.datasets.load("mtcars"), "binomial")
        >>> fit.plot_contributions({"wt": 3.0, "hp": 150}).axes[0].get_title()
        'Predicted P(am): 0.5135'
        """
        return plots().waterfall(self._described, row, ax)

    def save(self, path: storage.FilePath) -> None:
        """Write the model, without its rows, as JSON that ``regformula.load`` reads."""
        storage.write(path, _shared(self._saved(), self._model))

    def _saved(self) -> Fit:
        return self._described

    def __repr__(self) -> str:
        return self.summary().to_text()

    def _repr_html_(self) -> str:
        return self.summary().to_html()

    if not TYPE_CHECKING:  # type checkers should still see a misspelt attribute

        def __getattr__(self, name: str) -> Any:
            advice = f" In regformula, use {self._ELSEWHERE[name]}." if name in self._ELSEWHERE else ""
            raise AttributeError(
                f"{type(self).__name__!r} object has no attribute {name!r}.{advice}", name=name, obj=self
            )


class SumsOfSquares(Result):
    """The members of a result that was fitted by least squares."""

    @property
    def ssr(self) -> float:
        """The (weighted) residual sum of squares."""
        return self._fit.deviance

    @property
    def ess(self) -> float:
        """The explained sum of squares."""
        return self._fit.explained

    @property
    def centered_tss(self) -> float:
        """The total sum of squares about the mean."""
        return self._fit.centered_tss

    @property
    def rsquared(self) -> float:
        """R², which is uncentred if the columns span no constant."""
        return self._fit.rsquared


class Deviances(Result):
    """The members of a result that has a family."""

    @property
    def family(self) -> str:
        """The family's name."""
        return self._fit.family.name

    @property
    def power(self) -> float:
        """The power of the mean that a Tweedie family's variance follows; NaN for any other family."""
        family = self._fit.family
        return family.power if isinstance(family, Tweedie) else np.nan

    @property
    def deviance(self) -> float:
        """The residual deviance, which for least squares is the residual sum of squares."""
        return self._fit.deviance

    @property
    def null_deviance(self) -> float:
        """The deviance of the offset with a constant, or alone if the columns span no constant."""
        return self._fit.null_deviance

    @property
    def auc(self) -> float:
        """The area under the ROC curve of a binomial fit, on its own rows; NaN for any other family."""
        return self._fit.auc

    def _plot_lift(self, which: str | None, ax: "Axes | None", new: Any) -> "Figure":
        """Draw the lift chart, which is the only panel of ``plot`` that takes new rows."""
        if which != "lift":
            raise ValueError('new= is for the lift chart alone. Write plot("lift", new=...).')
        if new is None:
            lift = fitted_lift(self._fit, self._model.typical_rows('plot("lift") without new='))
        else:
            lift = new_lift(self._fit, new)
        return plots().lift_chart(self._fit, lift, ax)


def unwrap(result: Any, function: str, testable: bool = True) -> Model:
    """Return the model inside an argument of a public function. A ``testable`` one did not search for knots."""
    if not isinstance(result, Result):
        raise TypeError(f"{function} takes results of ols() or glm(), not {type(result).__name__}.")
    model = result._model  # noqa: SLF001
    if testable and not model.fit.testable:
        raise TypeError(
            f"{function} takes results of ols() or glm(), not {type(result).__name__}. "
            "For the terms of a MARS model, fit ols(fit.formula, data)."
        )
    return model


def _shared(fit: Fit, model: Model) -> Fit:
    """Return a model's fit as others may have it, with a warning if it can then no longer predict."""
    fit = shareable(fit, None if model.data is None else model.data.model_frame)
    if lost := fit.design.learnt.withheld_statistics():
        warn(f"the saved model will not predict, as {lost[0].expression} {WITHHELD}")
    return fit


def without_rows(result: _R) -> _R:
    """Return a result that predicts, prints and explains like this one, and holds none of its rows."""
    return replace(result, _model=Model(_shared(result._described, result._model)))  # noqa: SLF001
