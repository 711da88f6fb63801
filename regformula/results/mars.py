"""Multivariate adaptive regression splines: from the user's arguments to a result."""

from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any, Literal, get_args

import numpy as np

from regformula.data.specification import specify
from regformula.errors import check_choice
from regformula.fitting.mars import MarsOptions, Missing, fit_mars
from regformula.formula.from_formulaic import FormulaLike
from regformula.numerics.bounds import Bounds
from regformula.numerics.families import Family, family_named
from regformula.numerics.mars import Prune, Settings
from regformula.results.mars_result import MARSResult

_LINKS = {"gaussian": "identity", "binomial": "logit", "poisson": "log", "gamma": "log", "tweedie": "log"}


def mars(
    formula: FormulaLike,
    data: Any,
    *,
    family: str = "gaussian",
    power: float | None = None,
    degree: int = 1,
    max_terms: int | None = None,
    max_knots: int = 256,
    penalty: float | None = None,
    prune: Prune = "gcv",
    linear: Sequence[str] = (),
    interactions: Sequence[str | Sequence[str]] | None = None,
    folds: int = 10,
    seed: int = 0,
    weights: Any = None,
    subset: Any = None,
    missing: Missing = "keep",
    bounds: str | tuple[float | None, float | None] | None = "auto",
    env: Mapping[str, Any] | None = None,
) -> MARSResult:
    """Find hinge terms, and products of them, that fit the data; the result is itself a formula.

    Parameters
    ----------
    formula
        The response and the candidate variables, joined by ``+``. They may be transformed, or factors.
    data, weights, subset, env
        As for ``ols``, but in memory.
    family
        "gaussian" is least squares. "binomial" models log odds, and "poisson", "gamma" and "tweedie" a log mean, for
        the responses that ``glm`` takes.
    power
        That of the Tweedie family, as in ``glm``.
    degree
        The most variables in one product.
    max_terms
        The most terms that the forward pass may reach, the intercept included.
    max_knots
        Candidate knots per variable, among its values. From 16 up, a knot may be refined between them.
    penalty
        A number gives Friedman's GCV with that penalty per knot; None gives this package's costs.
    prune
        Choose the size by "gcv", by cross-validation ("cv"), or keep every term ("none").
    linear
        Variables that enter without a knot.
    interactions
        What may share a product: ``"a:b"`` allows that pair, and ``"a"`` allows a with anything. None allows all.
    folds, seed
        The cross-validation behind ``prune="cv"``, ``cv_rsquared`` and prediction intervals.
    missing
        "keep" uses every row that has a response, and lets a gap carry signal. "drop" searches the rows that are
        complete for every candidate, and "raise" refuses the others.
    bounds
        What predictions are held within. "auto" is the range of the response, less any offset, widened by half on
        each side; the manual has the other families' rules. A pair gives your own, with None for an open side;
        None gives the bare formula.

    Examples
    --------
    >>> import regformula as rf
    >>> rf.mars("Volume ~ Girth", rf.datasets.load("trees"), max_knots=1, prune="none").formula
    'Volume ~ h(Girth - 12.9) + h(12.9 - Girth)'
    """
    check_choice("family", family, tuple(_LINKS))
    check_choice("prune", prune, get_args(Prune))
    check_choice("missing", missing, get_args(Missing))
    counts = {"degree": (degree, 1), "max_knots": (max_knots, 1), "folds": (folds, 2), "seed": (seed, 0)}
    for name, (count, least) in (counts | {"max_terms": (1 if max_terms is None else max_terms, 1)}).items():
        if not isinstance(count, Integral) or count < least:
            raise ValueError(f"{name} must be a whole number of at least {least}, not {count!r}.")
    if penalty is not None and not (isinstance(penalty, Real) and 0 <= penalty < np.inf):
        raise ValueError(f"penalty must be None or a number of at least 0, not {penalty!r}.")
    pairs = None if interactions is None else _several(interactions)
    if pairs and degree == 1:
        raise ValueError("interactions were named, but degree=1 allows none. Pass degree=2.")
    most, charge = None if max_terms is None else int(max_terms), None if penalty is None else float(penalty)
    chosen = family_named(family, _LINKS[family], power)
    settings = Settings(
        int(degree), most, int(max_knots), charge, prune, int(folds), int(seed), _bounds(bounds, chosen)
    )
    options = MarsOptions(settings, _several(linear), pairs, missing, chosen)
    spec = specify(formula, data, weights, subset, "drop" if missing == "keep" else missing, env)
    return MARSResult(fit_mars(spec, options), options)


def _bounds(given: Any, family: Family) -> Bounds | Literal["auto"] | None:
    if given is None:
        return None
    if isinstance(given, str) and given == "auto":
        return "auto"
    if np.ndim(given) == 1 and len(given) == 2:
        least, most = family.mean_range
        low, high = (side if limit is None else limit for limit, side in zip(given, (least, most), strict=True))
        if isinstance(low, Real) and isinstance(high, Real) and least <= float(low) < float(high) <= most:
            with np.errstate(divide="ignore"):
                low, high = family.link.apply(np.array([low, high], float)).tolist()
            return Bounds(low, high, with_offset=True)
    raise ValueError(
        f'bounds must be "auto", None, or a lower and a higher {family.name} mean, as in (0, None), not {given!r}.'
    )


def _several(names: Any) -> tuple[Any, ...]:
    return (names,) if isinstance(names, str) else tuple(() if names is None else names)
