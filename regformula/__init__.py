"""Regression by formula: R's formulas and R's answers, under statsmodels' names.

Examples
--------
>>> import regformula as rf
>>> fit = rf.ols("Volume ~ Girth", rf.datasets.load("trees"))
>>> fit.params.round(2).tolist()
[-36.94, 5.07]
"""

from typing import TYPE_CHECKING, Any

from regformula import datasets
from regformula.errors import DataError, FormulaError
from regformula.report.table import Table
from regformula.results.anova import anova
from regformula.results.boxcox import BoxCox
from regformula.results.compare import compare
from regformula.results.glm import GLMResult, glm, logit, poisson, probit
from regformula.results.load import load
from regformula.results.mars import mars
from regformula.results.mars_result import MARSResult
from regformula.results.means import EffectsTable, MeansTable
from regformula.results.ols import OLSResult, ols
from regformula.results.step import add1, drop1, step

__all__ = [
    "BoxCox",
    "DataError",
    "EffectsTable",
    "FormulaError",
    "GLMResult",
    "MARSResult",
    "MeansTable",
    "OLSResult",
    "Table",
    "add1",
    "anova",
    "compare",
    "datasets",
    "drop1",
    "glm",
    "load",
    "logit",
    "mars",
    "ols",
    "poisson",
    "probit",
    "step",
]

_ELSEWHERE = {
    "anova_lm": "anova(fit, typ=2) or anova(small, large)",
    "emmeans": "fit.means(of, by)",
    "pairwise_tukeyhsd": "fit.means(of).pairs()",
    "wls": "ols(formula, data, weights=...)",
    "lm": "ols(formula, data)",
    "OLS": "ols(formula, data)",
    "GLM": "glm(formula, data, family)",
    "Logit": "logit(formula, data)",
    "negativebinomial": 'glm(formula, data, "negative_binomial")',
    "earth": "mars(formula, data)",
    "Earth": "regformula.sklearn.MARSRegressor",
    "variance_inflation_factor": "fit.vif()",
}

if not TYPE_CHECKING:  # type checkers should still see a misspelt attribute

    def __getattr__(name: str) -> Any:
        advice = f" Use {_ELSEWHERE[name]}." if name in _ELSEWHERE else ""
        raise AttributeError(f"module 'regformula' has no attribute {name!r}.{advice}", name=name)
