"""Multivariate adaptive regression splines on arrays: which hinges and products of hinges to fit."""

from regformula.numerics.mars.bounds import bounds_for
from regformula.numerics.mars.costs import gcv
from regformula.numerics.mars.folds import parted_rows
from regformula.numerics.mars.importance import importance
from regformula.numerics.mars.intervals import ErrorModel, fit_error_model
from regformula.numerics.mars.likelihood import fit_terms, methods_for, null_deviance
from regformula.numerics.mars.monotone import enforced
from regformula.numerics.mars.problem import (
    NO_STOP,
    Controls,
    Hinge,
    HingeTerm,
    Problem,
    Prune,
    Search,
    Settings,
    plain,
)
from regformula.numerics.mars.selection import out_of_fold, search
from regformula.numerics.mars.shuffling import shuffling_losses
from regformula.numerics.mars.spread import fit_spread
from regformula.numerics.mars.tables import tabulated

__all__ = [
    "NO_STOP",
    "Controls",
    "ErrorModel",
    "Hinge",
    "HingeTerm",
    "Problem",
    "Prune",
    "Search",
    "Settings",
    "bounds_for",
    "enforced",
    "fit_error_model",
    "fit_spread",
    "fit_terms",
    "gcv",
    "importance",
    "methods_for",
    "null_deviance",
    "out_of_fold",
    "parted_rows",
    "plain",
    "search",
    "shuffling_losses",
    "tabulated",
]
