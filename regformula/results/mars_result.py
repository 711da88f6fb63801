"""The result of ``mars``."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pandas as pd

from regformula.data.specification import Specification
from regformula.design.inputs import Names
from regformula.errors import check_alpha, check_choice
from regformula.fitting import prediction
from regformula.fitting.fit import Fit
from regformula.fitting.mars import MarsOptions, fit_mars, gcv, grsq
from regformula.fitting.mars_shares import find_shares
from regformula.fitting.mars_validation import find_spreads, predict_out_of_fold, validate
from regformula.fitting.searches import MarsSearch, Validation
from regformula.fitting.segments import find_segments
from regformula.fitting.spread import Spread, usable_spread
from regformula.report.mars_summary import mars_summary, path_table, refit_call
from regformula.report.mars_words import segments_table
from regformula.report.table import Table
from regformula.results.means import EffectsTable, slopes_table
from regformula.results.result import Deviances, SumsOfSquares, plots

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def _search_of(fit: Fit) -> MarsSearch:
    assert isinstance(fit.search, MarsSearch)
    return fit.search


@dataclass(frozen=True, eq=False, repr=False)
class MARSResult(SumsOfSquares, Deviances):
    """A model found by ``mars``: ``ols`` or ``glm`` on the terms of ``formula``. It prints as its summary."""

    _options: MarsOptions | None = None  # a loaded model has none, as it cannot search again

    _GLANCE = ("nobs", "rsquared", "gcv", "grsq", "ssr")

    def glance(self) -> pd.DataFrame:
        """Return the statistics of the fit, in one row."""
        table = super().glance()
        if not self._fit.least_squares:
            table = table.rename(columns={"ssr": "deviance"}).assign(null_deviance=self.null_deviance)
        return table.assign(auc=self.auc) if self.family == "binomial" else table

    @property
    def _search(self) -> MarsSearch:
        return _search_of(self._fit)

    @cached_property
    def _out_of_fold(self) -> tuple[Specification, MarsOptions, np.ndarray]:
        """What was searched, how, and each row's prediction from a search that never saw it."""
        assert self._options is not None
        spec, sample = self._specification(), self._model.training("cross-validation").sample
        if sample is not None:
            spec = spec.on(sample.in_memory("cross-validation").evaluator.frame)
        return spec, self._options, predict_out_of_fold(spec, self._options)

    @cached_property
    def _validation(self) -> Validation:
        return self._search.validation or validate(*self._out_of_fold)

    @cached_property
    def _spreads(self) -> tuple[Spread, ...]:
        if self._search.validation is not None or not self._fit.least_squares:
            return self._validation.spreads
        return find_spreads(*self._out_of_fold, self._fit.design)

    def _saved(self) -> Fit:
        validation = replace(self._validation, spreads=self._spreads)
        return replace(self._described, search=replace(self._described_search, validation=validation))

    @cached_property
    def _ranked(self) -> Fit:
        """The fit with its variables' shares, if it has the rows to find them from."""
        if self._model.data is None:
            return self._fit
        shares = find_shares(self._fit, self._search, self._model.typical_rows("importance()"))
        return replace(self._fit, search=replace(self._search, shares=shares))

    @cached_property
    def _described_search(self) -> MarsSearch:
        if self._search.segments is not None:
            return self._search
        has_rows = self._model.data is not None  # a file of format 1 has neither the segments nor the rows
        segments = find_segments(self._ranked, self._model.typical_rows("segments()") if has_rows else None)
        return replace(_search_of(self._ranked), segments=segments)

    def _describe(self) -> Fit:
        return replace(super()._describe(), search=self._described_search)

    def _specification(self) -> Specification:
        return self._model.training("another search").procedure.spec

    def _refit(self, spec: Specification) -> Self:
        assert self._options is not None
        return type(self)(fit_mars(spec, self._options), self._options)

    @property
    def centered_tss(self) -> float:
        """The total sum of squares about the mean. For another family the three sums of squares are deviances."""
        return super().centered_tss if self._fit.least_squares else self.null_deviance

    @property
    def method(self) -> str:
        """How the terms were fitted: "ols", or the ``method`` of ``glm`` that gives the same coefficients."""
        return self._fit.method

    @property
    def gcv(self) -> float:
        """Generalised cross-validation: deviance / (n (1 - C/n)²), with C the cost of the terms and knots."""
        return gcv(self._fit, self._search)

    @property
    def grsq(self) -> float:
        """One less the ratio of ``gcv`` to that of the mean alone."""
        return grsq(self._fit, self._search)

    @property
    def cv_rsquared(self) -> float:
        """R² out of fold, with the whole search repeated in each fold. It is computed on first request."""
        return self._validation.rsquared

    @property
    def cv_deviance(self) -> float:
        """The mean deviance of a row out of fold, which for least squares is the mean squared error."""
        return self._validation.deviance

    @property
    def cv_log_loss(self) -> float:
        """The mean log loss of a binomial fit out of fold; NaN for any other family."""
        return self._validation.log_loss

    @property
    def cv_auc(self) -> float:
        """The area under the ROC curve of a binomial fit out of fold; NaN for any other family."""
        return self._validation.auc

    @property
    def knots(self) -> dict[str, list[float]]:
        """The knots of each variable that has any, in order."""
        return {name: list(knots) for name, knots in self._search.knots.items()}

    @property
    def bounds(self) -> tuple[float, float] | None:
        """The least and the greatest prediction. Those of ``bounds="auto"`` leave out any offset."""
        if (bounds := self._fit.stated_bounds) is None:
            return None
        low, high = self._fit.family.link.inverse(np.array(bounds[:2])).tolist()
        return low, high

    @property
    def stop_reason(self) -> str:
        """Why the forward pass ended."""
        return self._search.stop_reason

    @property
    def pruning_path(self) -> Table:
        """A row for each size of model, from the end of the forward pass down to the intercept."""
        return path_table(self._fit, self._search)

    def summary(self, *, cv: bool = False, digits: int | None = None) -> Table:
        """Return the terms, their coefficients and the fit. There are no p-values, as the knots were searched.

        ``cv=True`` adds the fit out of fold, for which the search is repeated in each fold.
        """
        return mars_summary(self._fit, self._described_search, self._validation if cv else None, digits)

    def segments(self) -> Table:
        """Return each number's slope between its knots, on the scale of the link; the most important first.

        The columns are ``lower upper slope least greatest rows varies_with``. Where a product makes a slope vary with
        other columns, ``slope`` is its average over the segment's rows.

        Examples
        --------
        >>> import regformula as rf
        >>> fit = rf.mars("Volume ~ Girth", rf.datasets.load("trees"), max_knots=1, prune="none")
        >>> fit.segments()[["upper", "slope"]].round(1)
               upper  slope
        Girth   12.9    3.1
        Girth    inf    6.1
        """
        return segments_table(self._fit, self._described_search.segments or ())

    def importance(self) -> pd.DataFrame:
        """Rank the variables by their ``share`` of what the model loses when each in turn is shuffled among the rows.

        The shares sum to 1, and rest on no random draw. The other columns are those of R's earth: the pruning path's
        ``subsets`` that use the variable, and their fall in ``gcv`` and ``rss``.

        Examples
        --------
        >>> import regformula as rf
        >>> rf.mars("Volume ~ .", rf.datasets.load("trees")).importance()["share"].round(2).to_dict()
        {'Girth': 0.98, 'Height': 0.02}
        """
        search = _search_of(self._ranked)
        shares = search.shares or {}
        rows = [(shares.get(name, np.nan), *search.importance[name]) for name in search.ranking]
        return pd.DataFrame(rows, search.ranking, ["share", "subsets", "gcv", "rss"]).astype({"subsets": int})

    def basis(self, new: Any = None) -> pd.DataFrame:
        """Return the terms' values on ``new`` or on the rows of the fit, a column for each coefficient."""
        return self.design_matrix(new)

    def predict(
        self,
        new: Any = None,
        interval: str | None = None,
        alpha: float = 0.05,
        weights: Any = None,
        *,
        scale: str = "response",
    ) -> Any:
        """Predict each row of ``new``, or the rows of the fit.

        ``interval="prediction"`` adds limits from the quantiles of out-of-fold residuals, which widen where the noise
        does. The first request repeats the search in each fold. The other arguments are as for a linear model.

        Examples
        --------
        >>> import regformula as rf
        >>> fit = rf.mars("O3 ~ temp", rf.datasets.load("ozone"))
        >>> band = fit.predict({"temp": [40, 85]}, interval="prediction")
        >>> cool, hot = band["upper"] - band["lower"]
        >>> hot > cool
        True
        """
        if interval is not None and not self._fit.least_squares:
            raise ValueError(
                f"a {self.family} MARS model has no intervals. For a band that takes the terms as given, use "
                f'{refit_call(self._fit)}.predict(new, interval="confidence").'
            )
        if interval == "confidence":
            raise ValueError(
                'a confidence band would ignore that the knots were searched. Use interval="prediction", or '
                "ols(fit.formula, data) for a band that takes the terms as given."
            )
        check_choice("interval", interval, (None, "prediction"))
        if interval is None:
            return self._predict(new, None, weights, scale)
        check_alpha(alpha)
        if new is None:
            spread = self._spreads[0] if self._spreads else None
        else:
            new = prediction.new_source(self._fit.design, new)
            spread = usable_spread(self._spreads, new.names)
        errors = self._validation.errors if spread is None else spread.errors
        assert errors is not None
        limits = prediction.Interval(lambda fit, _, weights: errors.limits(fit, weights, alpha), False, True, spread)
        return self._predict(new, limits, weights, scale)

    def slopes(
        self, variables: Names = None, by: Names = None, at: Mapping[str, Any] | None = None, alpha: float = 0.05
    ) -> EffectsTable:
        """Return each predictor's average effect on the response, as for ``ols``, but without errors or intervals."""
        return slopes_table(self._model, variables, by, at, alpha)

    def plot(self, which: str | None = None, ax: "Axes | None" = None, *, new: Any = None) -> "Figure":
        """Draw the pruning path, the variables' importance and the residuals, or the panel named by ``which``.

        Parameters
        ----------
        which
            "pruning", "importance" or "residuals", in place of which a binomial fit has its "calibration" out of
            fold. "lift", which is drawn only by name, sets observed against predicted means in ten groups of rising
            prediction.
        ax
            Axes to draw one panel on.
        new
            Rows to measure the lift on, with their responses. The rows of the fit flatter a model.

        Examples
        --------
        >>> import regformula as rf
        >>> births = rf.datasets.load("birthwt")
        >>> fit = rf.mars("low ~ lwt + smoke + ht", births[::2], family="binomial")
        >>> fit.plot("lift", new=births[1::2]).axes[0].get_title()
        'Lift on new rows'
        """
        if which == "lift" or new is not None:
            return self._plot_lift(which, ax, new)
        model_frame = self._model.typical_rows("plot()")
        calibrated = self.family == "binomial" and which in (None, "calibration")
        return plots().mars_overview(self._saved() if calibrated else self._ranked, model_frame, which, ax)

    def plot_effects(
        self,
        variables: str | Sequence[str] | None = None,
        ax: "Axes | None" = None,
        *,
        scale: str | None = None,
        alpha: float | Literal["auto"] | None = "auto",
    ) -> "Figure":
        """Draw each column's curve with its knots over partial residuals, and a surface for each interacting pair.

        Parameters
        ----------
        variables
            The columns to draw. Without them there are at most 12 panels, the most important first.
        ax
            Axes to draw one column on.
        scale
            A response such as ``log(y)`` is drawn as ``y``, unless this is "response".
        alpha
            A number adds the 1 - ``alpha`` prediction band, for which the search is repeated in each fold, and None
            leaves it out. "auto" is 0.05 for least squares, if the rows times the candidates are at most 500,000.

        Examples
        --------
        >>> import regformula as rf
        >>> fit = rf.mars("O3 ~ temp + ibt", rf.datasets.load("ozone"))
        >>> fit.plot_effects("temp", alpha=0.2).axes[0].get_xlabel()
        'temp'
        """
        if isinstance(alpha, str):
            check_choice("alpha, if it is no number,", alpha, ("auto", None))
        model_frame = self._model.typical_rows("plot_effects()")
        return plots().mars_effects(self._ranked, model_frame, variables, ax, scale, alpha, self.predict)
