"""The arguments of R's earth and of py-earth, and what to write in their place."""

from regformula.results.keywords import OFFSET_ADVICE

_SPANS = "The rows between knots follow from the size of the data. For fewer knots, lower max_knots=."
_NO_OPTION = "The search needs no such option."
EARTH_KEYWORDS = {
    "nprune": "Pass n_terms= for a model of that size.",
    "nk": "Pass max_terms=.",
    "max_degree": "Pass degree=.",
    **dict.fromkeys(("linpreds", "linvars"), "Pass linear=, with the variables' names."),
    "allowed": 'Pass interactions=, as in ["a:b"].',
    "pmethod": 'Pass prune=, which is "gcv", "cv" or "none".',
    "enable_pruning": 'Pass prune="none" to keep every term.',
    **dict.fromkeys(("nfold", "ncross"), "Pass folds=, and read cv_rsquared."),
    "glm": 'Pass family=, as in family="binomial".',
    "allow_missing": "Missing values are kept by default.",
    "thresh": "Pass max_terms= or n_terms= to set the size.",
    "feature_importance_type": "Read importance(), or an estimator's feature_importances_.",
    "offset": OFFSET_ADVICE,
    **dict.fromkeys(("minspan", "endspan", "minspan_alpha", "endspan_alpha", "check_every"), _SPANS),
    **dict.fromkeys(("use_fast", "fast_K", "fast_h", "fast_k", "allow_linear", "trace", "verbose"), _NO_OPTION),
}
