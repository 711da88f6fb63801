"""What a result has when its terms were not searched for as knots are: standard errors, tests and diagnostics."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from regformula.data.specification import Specification
from regformula.design.inputs import Names
from regformula.errors import check_choice, listing
from regformula.fitting.fit import Fit
from regformula.fitting.model import change_covariance, fit_model
from regformula.fitting.robust import read_lags, resolve_cov_type
from regformula.fitting.searches import StepSearch
from regformula.inference.collinearity import variance_inflation
from regformula.inference.hypothesis import read_hypothesis
from regformula.inference.influence import RowMeasures, coefficient_changes, hat_matrix, influence_columns, row_measures
from regformula.inference.standardised import standard_units
from regformula.report import summary
from regformula.report.hypotheses import FTest, TTest
from regformula.report.steps import steps_table
from regformula.report.table import Table
from regformula.results.means import EffectsTable, MeansScale, MeansTable, means_table, slopes_table
from regformula.results.result import Result, plots

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_COV_KEYWORDS = ("groups", "maxlags", "time", "use_correction", "kernel")


class ParametricResult(Result):
    """The members that linear and generalised linear models share."""

    _ELSEWHERE: ClassVar[Mapping[str, str]] = {
        "get_prediction": 'predict(new, interval="confidence") or interval="prediction"',
        "get_influence": "influence(), dfbeta() and dfbetas()",
        "outlier_test": 'influence()["outlier_p"]',
        "get_robustcov_results": 'fit(cov_type="HC3")',
        "compare_f_test": "regformula.anova(small, large)",
        "wald_test": "f_test(hypothesis)",
        "wald_test_terms": "regformula.anova(fit, type=3)",
        "summary2": "summary() or tidy()",
        "model": "formula, design_matrix() and params.index",
        "exog": "design_matrix()",
        "exog_names": "params.index",
        "resid_pearson": "resid / sigma",
        "condition_number": "vif()",
        **{f"HC{number}_se": f'fit(cov_type="HC{number}").bse' for number in range(4)},
    }

    @property
    def bse(self) -> pd.Series:
        """The coefficients' standard errors."""
        return self._by_coefficient(self._fit.estimates.bse)

    @property
    def tvalues(self) -> pd.Series:
        """Each coefficient over its standard error."""
        return self._by_coefficient(self._fit.estimates.tvalues)

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided p-values."""
        return self._by_coefficient(self._fit.estimates.pvalues)

    @property
    def df_model(self) -> int:
        """The model's degrees of freedom, a constant not counted."""
        return self._fit.df_model

    @property
    def df_resid(self) -> int:
        """Rows less estimated coefficients."""
        return self._fit.df_resid

    @property
    def scale(self) -> float:
        """The dispersion: for a linear model, the unbiased estimate of the error variance."""
        return self._fit.estimates.dispersion

    @property
    def llf(self) -> float:
        """The log-likelihood."""
        return self._fit.llf

    @property
    def aic(self) -> float:
        """-2 log-likelihood + 2 × coefficients."""
        return self._fit.aic

    @property
    def bic(self) -> float:
        """-2 log-likelihood + ln(n) × coefficients."""
        return self._fit.bic

    @property
    def cov_type(self) -> str:
        """The kind of covariance behind every test and interval."""
        return self._fit.estimates.covariance.kind

    @property
    def _tested(self) -> Fit:
        """The fit with all that its overall test needs."""
        return self._fit

    def summary(self, alpha: float = 0.05, *, digits: int | None = None, fold: bool = True) -> Table:
        """Return the coefficient table with 1 - ``alpha`` intervals, and the statistics of the fit.

        Numbers print to ``digits`` significant digits. A term with over 50 dummies prints as one line, unless ``fold``
        is False; the table holds its numbers either way.
        """
        return summary.summary_table(self._tested, alpha, digits, fold)

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return the ``lower`` and ``upper`` limits of each coefficient's 1 - ``alpha`` interval."""
        return pd.DataFrame(
            np.column_stack(self._fit.estimates.conf_int(alpha)), self._fit.design.labels, ["lower", "upper"]
        )

    def cov_params(self) -> pd.DataFrame:
        """Return the coefficients' covariance matrix."""
        return pd.DataFrame(self._fit.estimates.cov_params(), self._fit.design.labels, self._fit.design.labels)

    @property
    def steps(self) -> Table | None:
        """The path that ``step`` took to this model, or its best subset of each size; None for any other fit."""
        search = self._fit.search
        return steps_table(self._fit, search) if isinstance(search, StepSearch) else None

    def _specification(self) -> Specification:
        return self._model.model_frame("update()").spec

    def _refit(self, spec: Specification) -> Self:
        return type(self)(fit_model(spec, self._fit.options))

    def fit(
        self, cov_type: str | None = None, cov_kwds: Mapping[str, Any] | None = None, use_t: bool | None = None
    ) -> Self:
        """Return this result, under another covariance if one is named, so that statsmodels' scripts run.

        ``cov_kwds`` takes "groups" for clusters, and for "HAC" takes "maxlags", "time" and "use_correction" (a factor
        of n / ``df_resid``). ``use_t=False`` refers t tests and intervals to the normal.
        """
        keywords = dict(cov_kwds or {})
        if unknown := [key for key in keywords if key not in _COV_KEYWORDS]:
            raise ValueError(
                f"cov_kwds takes only {listing(map(repr, _COV_KEYWORDS))}, not {listing(map(repr, unknown))}."
            )
        check_choice("kernel", keywords.get("kernel", "bartlett"), ("bartlett",))
        model, groups = self._model, keywords.pop("groups", None)
        if groups is not None or keywords or cov_type not in (None, self.cov_type):
            kind = resolve_cov_type(cov_type or "nonrobust", groups is not None, bool(keywords))
            asked = model.fit.options.lags
            lags = read_lags(keywords.get("maxlags", asked.maxlags), keywords.get("use_correction", asked.corrected))
            options = replace(model.fit.options, cov_type=kind, lags=lags)
            model = change_covariance(model, options, groups, keywords.get("time"))
        if use_t is not None and bool(use_t) != model.fit.options.use_t:
            model = replace(model, fit=model.fit.under(replace(model.fit.estimates.covariance, use_t=bool(use_t))))
        return self if model is self._model else type(self)(model)

    def f_test(self, hypothesis: Any) -> FTest:
        """Test linear restrictions together.

        Parameters
        ----------
        hypothesis
            Equations in the coefficients' names, separated by commas; a term's label, for all its coefficients being
            zero; a list of such texts; a mapping from names to values; a matrix L for Lb = 0; or (L, target).

        Examples
        --------
        >>> import regformula as rf
        >>> fit = rf.ols("O3 ~ temp + ibt + wind", rf.datasets.load("ozone"))
        >>> fit.f_test("temp = 2*ibt, wind = 0").df_num
        2
        """
        return FTest(self._fit, read_hypothesis(hypothesis, self._fit))

    def t_test(self, hypothesis: Any, alpha: float = 0.05) -> TTest:
        """Test linear restrictions, written as for ``f_test``, one at a time and with intervals."""
        return TTest(self._fit, read_hypothesis(hypothesis, self._fit), alpha)

    def means(
        self,
        of: Names,
        by: Names = None,
        at: Mapping[str, Any] | None = None,
        alpha: float = 0.05,
        *,
        scale: MeansScale = "response",
    ) -> MeansTable:
        """Return the adjusted means of some predictors, as emmeans does. ``.pairs()`` compares them.

        Other factors are averaged with equal weights, numbers are at their means, and an offset is 0.

        Parameters
        ----------
        of
            One predictor or a list, by the column's name or as the formula writes it.
        by
            Predictors within whose levels the means are compared.
        at
            Values of numbers, or some levels of factors, by name. Several values that are not shown are averaged.
        scale
            "link" leaves the means of a generalised linear model on that scale, and makes its pairs differences.
            "original" undoes a function of the response, such as log, which gives medians.

        Examples
        --------
        >>> import regformula as rf
        >>> fit = rf.ols("len ~ supp * factor(dose)", rf.datasets.load("toothgrowth"))
        >>> fit.means("supp")["estimate"].round(2).to_dict()
        {'OJ': 20.66, 'VC': 16.96}
        """
        return means_table(self._model, of, by, at, alpha, scale)

    def slopes(
        self, variables: Names = None, by: Names = None, at: Mapping[str, Any] | None = None, alpha: float = 0.05
    ) -> EffectsTable:
        """Return each predictor's effect on the mean response, through all its terms, on average over the rows.

        That is the derivative for a number, and for a factor each level less the baseline.

        Parameters
        ----------
        variables
            One predictor or a list. By default, all.
        by
            Predictors that divide the rows into groups, each with an average of its own.
        at
            Values by name. Every row is given each combination of them in turn.

        Examples
        --------
        >>> import regformula as rf
        >>> fit = rf.ols("dist ~ poly(speed, 2)", rf.datasets.load("cars"))
        >>> fit.slopes(at={"speed": [10, 20]})["estimate"].round(3).tolist()
        [2.912, 4.912]
        """
        return slopes_table(self._model, variables, by, at, alpha)

    def hat_matrix(self) -> pd.DataFrame:
        """Return the matrix that turns the response into the fitted values, for up to 10,000 rows."""
        model_frame = self._model.model_frame("hat_matrix()")
        index = model_frame.index("hat_matrix()")
        return pd.DataFrame(hat_matrix(self._fit, model_frame), index, index, copy=False)

    @cached_property
    def _row_measures(self) -> RowMeasures:
        return row_measures(self._fit, self._model.model_frame("a row-by-row diagnostic"))

    def influence(self) -> pd.DataFrame:
        """Return each row's leverage, residuals, Cook's distance and DFFITS, with flags for the rows to look at.

        ``high_leverage`` is above twice the mean leverage; ``outlier`` has a Bonferroni p-value (``outlier_p``) under
        0.05; ``influential`` has a Cook's distance above the median of F(coefficients, residual df).

        Examples
        --------
        >>> import regformula as rf
        >>> rf.ols("mpg ~ wt + hp", rf.datasets.load("mtcars")).influence()["cooks_d"].idxmax()
        'Chrysler Imperial'
        """
        columns = influence_columns(self._fit, self._row_measures)
        return pd.DataFrame(columns, self._model.model_frame("influence()").index("influence()"), copy=True)

    def dfbeta(self) -> pd.DataFrame:
        """Return how much each row moves each coefficient: the estimate less the estimate without that row."""
        return self._changes(standardised=False)

    def dfbetas(self) -> pd.DataFrame:
        """Return ``dfbeta()`` in standard errors, with sigma estimated without the row."""
        return self._changes(standardised=True)

    def _changes(self, standardised: bool) -> pd.DataFrame:
        model_frame = self._model.model_frame("DFBETA")
        changes = coefficient_changes(self._fit, model_frame, self._row_measures, standardised)
        return pd.DataFrame(changes.T, model_frame.index("DFBETA"), self._fit.design.labels, copy=False)

    def vif(self) -> pd.DataFrame:
        """Return each term's variance inflation factor ``gvif``, its ``df``, and ``adjusted`` = gvif^(1 / (2 df)).

        ``unrelated``, which ``check()`` judges, is gvif^(1 / df) without the term's own powers and interactions.

        Examples
        --------
        >>> import regformula as rf
        >>> rf.ols("mpg ~ disp + hp + wt", rf.datasets.load("mtcars")).vif()["gvif"].round(2).tolist()
        [7.32, 2.74, 4.84]
        """
        return pd.DataFrame(variance_inflation(self._fit), self.terms)

    def tidy(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return a row per coefficient: ``term estimate std_error t p_value lower upper``."""
        return pd.DataFrame({"term": self._fit.design.labels} | summary.coefficient_columns(self._fit, alpha))

    def _row_columns(self) -> dict[str, Any]:
        measures = influence_columns(self._fit, self._row_measures)
        names = ("resid", "leverage", "std_resid", "student_resid", "cooks_d", "dffits")
        return {"fitted": self._row_measures.fitted} | {name: measures[name] for name in names}

    def plot_effects(
        self,
        variables: Names = None,
        alpha: float = 0.05,
        ax: "Axes | None" = None,
        *,
        by: str | None = None,
        scale: str | None = None,
    ) -> "Figure":
        """Draw the adjusted means along each column, with 1 - ``alpha`` intervals and partial residuals.

        Each interacting pair gets a panel too. ``by`` names a column whose groups are drawn apart in every panel.
        A response under a function such as log or sqrt is drawn as medians on its "original" ``scale``, unless that is
        "response".
        """
        return plots().effects(self._fit, self._model.model_frame("plot_effects()"), variables, alpha, ax, by, scale)

    def plot_coefficients(
        self, alpha: float = 0.05, ax: "Axes | None" = None, *, standardize: bool = False
    ) -> "Figure":
        """Draw the coefficients with their 1 - ``alpha`` intervals.

        With ``standardize``, each is per standard deviation of its column, and for a linear model, of the response.
        """
        units = standard_units(self._fit, self._model.model_frame("standardize=True")) if standardize else None
        return plots().coefficients(self._fit, alpha, ax, units)

    def plot_added(self, terms: Names = None, ax: "Axes | None" = None) -> "Figure":
        """Draw the response against each column, with the other columns taken out of both.

        The slope is the column's coefficient. ``terms`` names some terms or coefficients.
        """
        return plots().added(self._fit, self._model.model_frame("plot_added()"), terms, ax)

    def plot_steps(self, ax: "Axes | None" = None) -> "Figure":
        """Draw the criterion after each move of ``step``, or the criteria of the best subset of each size."""
        if self._fit.search is None:
            raise ValueError("this fit has no path to draw. Use step(fit).plot_steps().")
        return plots().steps(self._fit, ax)
