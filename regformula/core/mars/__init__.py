"""Multivariate adaptive regression splines on arrays: which hinges and products of hinges to fit."""

from regformula.core.mars.costs import gcv
from regformula.core.mars.importance import importance
from regformula.core.mars.intervals import Spread, fit_spread
from regformula.core.mars.problem import Hinge, Problem, Search, Settings, Term
from regformula.core.mars.selection import out_of_fold, search

__all__ = [
    "Hinge",
    "Problem",
    "Search",
    "Settings",
    "Spread",
    "Term",
    "fit_spread",
    "gcv",
    "importance",
    "out_of_fold",
    "search",
]
