"""Multivariate adaptive regression splines: from the user's arguments to a result."""

from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any, Literal, Never, get_args

import numpy as np

from regformula.data.specification import specify
from regformula.errors import check_choice
from regformula.fitting.mars import MarsOptions, Missing, fit_mars
from regformula.fitting.mars_controls import DIRECTIONS
from regformula.formula.from_formulaic import FormulaLike
from regformula.formula.terms import terms_text
from regformula.numerics.bounds import Bounds
from regformula.numerics.families import Family, family_named
from regformula.numerics.mars import Prune, Settings
from regformula.results.earth_calls import EARTH_KEYWORDS
from regformula.results.keywords import refuse_keywords
from regformula.results.mars_result import MARSResult

_LINKS = {"gaussian": "identity", "binomial": "logit", "poisson": "log", "gamma": "log", "tweedie": "log"}


def mars(
    formula: FormulaLike,
    data: Any,
    *,
    family: str = "gaussian",
    power: float | None = None,
    degree: int = 1,
    n_terms: int | None = None,
    keep: FormulaLike | Sequence[str] | None = None,
    monotone: Mapping[str, str] | None = None,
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
    **elsewhere: Never,
) -> MARSResult:
    """Find hinge terms, and products of them, that fit the data; the result is itself a formula.

    Parameters
    ----------
    formula
        The response and the candidate variables, joined by ``+``. They may be transformed, or factors.
    data, weights, subset, env
        As for ``ols``. Of a large Dask frame a sample is searched, and the terms are fitted on all rows.
    family
        "gaussian" is least squares. "binomial" models log odds, and "poisson", "gamma" and "tweedie" a log mean, for
        the responses that ``glm`` takes.
    power
        That of the Tweedie family, as in ``glm``.
    degree
        The most variables in one product.
    n_terms
        The number of terms to take from the pruning path, the intercept included, in place of ``prune``.
    keep
        Terms that must stay, as in ``step``: a variable as a line or with all its levels, a hinge, or a product.
    monotone
        "increasing" or "decreasing", by variable. It holds for every row, beyond the data too.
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
        The cross-validation behind ``prune="cv"``, ``cv_rsquared`` and prediction intervals. The seed also draws the
        sample of a Dask frame.
    missing
        "keep" uses every row that has a response, and lets a gap carry signal. "drop" searches the rows that are
        complete for every candidate, and "raise" refuses the others.
    bounds
        What predictions are held within. "auto" is the range of the response, less any offset, widened by half on
        each side, and not below zero if the response never is; the manual has the other families' rules.
        A pair gives your own, with None for an open side;
        None gives the bare formula.

    Examples
    --------
    >>> import regformula as rf
    >>> rf.mars("Volume ~ Girth", rf.datasets.load("trees"), max_knots=1, prune="none").formula
    'Volume ~ h(Girth - 12.9) + h(12.9 - Girth)'
    """
    refuse_keywords(elsewhere, mars, EARTH_KEYWORDS)
    check_choice("family", family, tuple(_LINKS))
    check_choice("prune", prune, get_args(Prune))
    check_choice("missing", missing, get_args(Missing))
    sizes = {name: size for name, size in (("n_terms", n_terms), ("max_terms", max_terms)) if size is not None}
    counts = {"degree": (degree, 1), "max_knots": (max_knots, 1), "folds": (folds, 2), "seed": (seed, 0)}
    for name, (count, least) in (counts | {name: (size, 1) for name, size in sizes.items()}).items():
        if not isinstance(count, Integral) or count < least:
            raise ValueError(f"{name} must be a whole number of at least {least}, not {count!r}.")
    if n_terms is not None:
        _check_n_terms(n_terms, max_terms, prune)
    if penalty is not None and not (isinstance(penalty, Real) and 0 <= penalty < np.inf):
        raise ValueError(f"penalty must be None or a number of at least 0, not {penalty!r}.")
    pairs = None if interactions is None else _several(interactions)
    if pairs and degree == 1:
        raise ValueError("interactions were named, but degree=1 allows none. Pass degree=2.")
    chosen = family_named(family, _LINKS[family], power)
    settings = Settings(
        degree=int(degree),
        max_terms=None if max_terms is None else int(max_terms),
        max_knots=int(max_knots),
        penalty=None if penalty is None else float(penalty),
        prune=prune,
        folds=int(folds),
        seed=int(seed),
        bounds=_bounds(bounds, chosen),
        n_terms=None if n_terms is None else int(n_terms),
    )
    spec = specify(formula, data, weights, subset, "drop" if missing == "keep" else missing, env)
    kept = None if keep is None else terms_text(keep, spec.source.names)
    options = MarsOptions(settings, _several(linear), pairs, missing, chosen, kept, _directions(monotone))
    return MARSResult(fit_mars(spec, options), options)


def _check_n_terms(n_terms: int, max_terms: int | None, prune: str) -> None:
    if prune != "gcv":
        raise ValueError(f"n_terms and prune={prune!r} both choose the size of the model. Pass one of them.")
    if max_terms is not None and n_terms > max_terms:
        raise ValueError(f"n_terms is {n_terms}, and max_terms lets the search find only {max_terms}.")


def _directions(monotone: Any) -> dict[str, str]:
    if monotone is None:
        return {}
    if not isinstance(monotone, Mapping) or not all(isinstance(name, str) for name in monotone):
        raise TypeError(f'monotone must map names to directions, as in {{"income": "decreasing"}}, not {monotone!r}.')
    for name, word in monotone.items():
        check_choice(f"monotone[{name!r}]", word, tuple(DIRECTIONS))
    return dict(monotone)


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
