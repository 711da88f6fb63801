"""Generalised linear models: from the user's arguments to a result."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Never, Self

import numpy as np
import pandas as pd

from regformula.data.specification import specify
from regformula.errors import check_choice
from regformula.fitting.firth import allows_firth
from regformula.fitting.fit import Fit
from regformula.fitting.likelihoods import with_likelihoods
from regformula.fitting.model import fit_model
from regformula.fitting.prediction import normal_interval
from regformula.fitting.robust import covariance_options
from regformula.formula.from_formulaic import FormulaLike
from regformula.inference.profile import profile_limits
from regformula.numerics.families import Family, NegativeBinomial, family_named
from regformula.report.checks import check_table
from regformula.report.glm_checks import glm_findings
from regformula.report.glm_summary import overall_test
from regformula.report.table import Table
from regformula.results.keywords import refuse_keywords
from regformula.results.parametric import ParametricResult
from regformula.results.result import Deviances, plots
from regformula.results.statsmodels_calls import (
    STATSMODELS_KEYWORDS,
    StatsmodelsFamily,
    check_maxiter,
    family_of_statsmodels,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def glm(
    formula: FormulaLike,
    data: Any,
    family: str | StatsmodelsFamily,
    *,
    link: str | None = None,
    power: float | None = None,
    method: str = "ml",
    weights: Any = None,
    subset: Any = None,
    missing: str = "drop",
    cov_type: str = "nonrobust",
    cluster: Any = None,
    maxlags: int | None = None,
    time: Any = None,
    env: Mapping[str, Any] | None = None,
    **elsewhere: Never,
) -> "GLMResult":
    """Fit a generalised linear model by maximum likelihood, as R's ``glm`` does.

    Parameters
    ----------
    formula, data, weights, subset, missing, cov_type, cluster, maxlags, time, env
        As for ``ols``. A binomial response is 0 and 1, logical, two categories of which the second is the success,
        ``cbind(successes, failures)``, or a share with the trials as weights.
    family
        "binomial", "poisson", "negative_binomial", "gamma", "tweedie", "gaussian", "quasibinomial" or "quasipoisson";
        or one of statsmodels' families.
    link
        R's name for it; by default R's choice for the family.
    power
        The Tweedie family's variance is the mean to this power, which lies between 1 and 2 and is by default 1.5.
    method
        "firth" penalises a binomial likelihood, which reduces bias and keeps estimates finite under separation.

    Examples
    --------
    >>> import regformula as rf
    >>> fit = rf.glm("am ~ wt", rf.datasets.load("mtcars"), "binomial")
    >>> fit.params.round(3).to_dict()
    {'Intercept': 12.04, 'wt': -4.024}
    """
    refuse_keywords(elsewhere, glm, STATSMODELS_KEYWORDS)
    named = family_named if isinstance(family, str) else family_of_statsmodels
    chosen = named(family, link, power)
    check_choice("method", method, ("ml", "firth"))
    if method == "firth" and not allows_firth(chosen):
        raise ValueError('method="firth" is for family="binomial", with the logit, probit, cloglog or cauchit link.')
    options = covariance_options(cov_type, cluster, maxlags, time)
    options = replace(options, family=chosen, method="firth" if method == "firth" else "ml")
    return GLMResult(
        fit_model(specify(formula, data, weights, subset, missing, env).clustered(cluster).timed(time), options)
    )


def logit(formula: FormulaLike, data: Any, **options: Any) -> "GLMResult":
    """Fit a logistic regression: ``glm(formula, data, "binomial")`` under statsmodels' name.

    Examples
    --------
    >>> import regformula as rf
    >>> round(rf.logit("am ~ wt", rf.datasets.load("mtcars")).fit().auc, 3)
    0.933
    """
    return glm(formula, data, "binomial", link="logit", **options)


def probit(formula: FormulaLike, data: Any, **options: Any) -> "GLMResult":
    """Fit ``glm(formula, data, "binomial", link="probit")``, under statsmodels' name."""
    return glm(formula, data, "binomial", link="probit", **options)


def poisson(formula: FormulaLike, data: Any, **options: Any) -> "GLMResult":
    """Fit ``glm(formula, data, "poisson")``, under statsmodels' name."""
    return glm(formula, data, "poisson", **options)


class GLMResult(ParametricResult, Deviances):
    """A generalised linear model fitted by ``glm`` or chosen by ``step``. Printing it shows its summary."""

    _GLANCE = ("nobs", "df_model", "df_resid", "deviance", "null_deviance", "rsquared", "scale", "llf", "aic", "bic")
    _ELSEWHERE: ClassVar[Mapping[str, str]] = {
        **ParametricResult._ELSEWHERE,  # noqa: SLF001
        "get_margeff": "slopes()",
        "get_prediction": 'predict(new, interval="confidence")',
        "resid_dev": "resid_deviance",
        "ssr": "deviance",
        "fvalue": "llr",
        "f_pvalue": "llr_pvalue",
        "press": "regformula.compare(fit, cv=10), as a glm has no closed form for it",
        "boxcox": "ols(...).boxcox(); in a glm the link takes the place of a power",
    }

    @cached_property
    def _tested(self) -> Fit:
        return with_likelihoods(self._model)

    def _describe(self) -> Fit:
        return replace(super()._describe(), likelihoods=self._tested.likelihoods)

    @property
    def link(self) -> str:
        """The link's name."""
        return self._fit.family.link.name

    @property
    def pearson_chi2(self) -> float:
        """The sum of the squared Pearson residuals."""
        return self._fit.solution.ssr

    @property
    def rsquared(self) -> float:
        """The pseudo-R² of the summary: the share of the null deviance that the model explains."""
        return self._fit.rsquared

    @property
    def prsquared(self) -> float:
        """McFadden's pseudo-R², 1 - ``llf`` / ``llnull``. For a response of 0 and 1 it is ``rsquared``."""
        return 1 - self.llf / self.llnull if self.llnull else np.nan

    @property
    def llnull(self) -> float:
        """The log-likelihood of the null model, which has its own dispersion or theta."""
        return self._tested.llnull

    @property
    def llr(self) -> float:
        """The summary's chi-square for all coefficients but the constant; Wald's under a robust covariance."""
        return overall_test(self._tested)[0]

    @property
    def llr_pvalue(self) -> float:
        """The p-value of ``llr``."""
        return overall_test(self._tested)[1]

    @property
    def theta(self) -> float:
        """The negative binomial's theta, with which the variance is mean + mean² / theta; NaN for any other family."""
        family: Family = self._fit.family
        return family.theta if isinstance(family, NegativeBinomial) else np.nan

    @property
    def resid_response(self) -> pd.Series:
        """statsmodels' other name for ``resid``."""
        return self.resid

    @property
    def resid_deviance(self) -> pd.Series:
        """The signed root of each row's share of the deviance."""
        return self._by_row("deviance", "resid_deviance")

    @property
    def resid_pearson(self) -> pd.Series:
        """The residuals over their standard deviations at a dispersion of 1."""
        return self._by_row("pearson", "resid_pearson")

    def fit(self, *arguments: Any, disp: Any = None, maxiter: Any = None, **options: Any) -> Self:
        """As for a linear model. The fit has already converged, so statsmodels' ``disp`` and ``maxiter`` are idle."""
        check_maxiter(maxiter)
        return super().fit(*arguments, **options)

    def conf_int(self, alpha: float = 0.05, method: str = "wald") -> pd.DataFrame:
        """Return each coefficient's 1 - ``alpha`` interval: Wald's, or with ``method="profile"`` the likelihood's."""
        check_choice("method", method, ("wald", "profile"))
        if method == "wald":
            return super().conf_int(alpha)
        return pd.DataFrame(profile_limits(self._model, alpha), self._fit.design.labels, ["lower", "upper"])

    def tidy(self, alpha: float = 0.05, exponentiate: bool = False) -> pd.DataFrame:
        """Return a row per coefficient. ``exponentiate`` gives the estimates and limits as odds or rate ratios."""
        table = super().tidy(alpha)
        if exponentiate:
            if self.link not in self._fit.family.ratios:
                raise ValueError(f"under the {self.link} link, exp(coefficient) is no ratio of anything.")
            with np.errstate(over="ignore"):
                table[["estimate", "lower", "upper"]] = np.exp(table[["estimate", "lower", "upper"]])
        return table

    def predict(
        self,
        new: Any = None,
        interval: str | None = None,
        alpha: float = 0.05,
        *,
        se: bool = False,
        scale: str = "response",
    ) -> Any:
        """Predict the mean of each row of ``new``, or of the rows of the fit.

        Parameters
        ----------
        new
            Any table that ``glm`` takes. A row with a missing input gives NaN.
        interval
            "confidence" gives a frame with columns ``fit lower upper``. The limits are found on the link's scale.
        se
            Add a column ``std_error``; on the response's scale it comes from the delta method.
        scale
            "link" gives the linear predictor.

        Examples
        --------
        >>> import regformula as rf
        >>> fit = rf.glm("am ~ wt", rf.datasets.load("mtcars"), "binomial")
        >>> fit.predict({"wt": [3]}, interval="confidence").round(2)
            fit  lower  upper
        0  0.49   0.23   0.76
        """
        if interval == "prediction":
            raise ValueError('a generalised linear model has intervals for the mean alone. Use interval="confidence".')
        check_choice("interval", interval, (None, "confidence"))
        return self._predict(new, normal_interval(self._fit, interval, alpha) if interval else None, None, scale, se)

    def check(self) -> Table:
        """Test the link, the variance, the zeros or the calibration, as suits the family, and say what each means."""
        return check_table(self._fit, glm_findings(self._fit, self._model.model_frame("check()"), self._row_measures))

    def plot(self, which: str | None = None, ax: "Axes | None" = None, *, new: Any = None) -> "Figure":
        """Draw the six diagnostic panels, or the one named by ``which``, and return the figure.

        Parameters
        ----------
        which
            "residuals", "qq", "order", "leverage" or "cooks"; or "calibration" for a binomial fit, "counts" for a
            Poisson or negative binomial one, and else "scale". "lift", which is drawn only by name, sets observed
            against predicted means in ten groups of rising prediction.
        ax
            Axes to draw one panel on.
        new
            Rows to measure the lift on, with their responses. The rows of the fit flatter a model.

        Examples
        --------
        >>> import regformula as rf
        >>> births = rf.datasets.load("birthwt")
        >>> fit = rf.glm("low ~ lwt + smoke + ht", births[::2], family="binomial")
        >>> fit.plot("lift", new=births[1::2]).axes[0].get_title()
        'Lift on new rows'
        """
        if which == "lift" or new is not None:
            return self._plot_lift(which, ax, new)
        return plots().glm_diagnostics(self._fit, self._model.model_frame("plot()"), self._row_measures, which, ax)
