"""Arguments that statsmodels' scripts pass to ``glm``: each works, or gets an error with our spelling."""

from typing import Any, Protocol

from regformula.errors import warn
from regformula.numerics.families import FAMILIES, Family, family_named
from regformula.results.keywords import OFFSET_ADVICE

STATSMODELS_KEYWORDS = {
    "offset": OFFSET_ADVICE,
    "exposure": "An exposure goes in the formula, where predictions keep it: + offset(log(exposure)).",
    "freq_weights": "Pass weights=, which count rows in a binomial, Poisson or negative binomial fit.",
    "var_power": "Pass power=.",
    "var_weights": "Pass weights=, which are precisions where the dispersion is estimated, and the trials of a share.",
}
_LINKS = {"inversepower": "inverse", "inverse_power": "inverse", "cauchy": "cauchit"}  # where the names differ
_STATSMODELS_STEPS = 35  # its own default for a logit


class StatsmodelsFamily(Protocol):
    """An instance of one of the classes in ``statsmodels.api.families``."""

    link: Any


def family_of_statsmodels(family: Any, link: str | None, power: float | None) -> Family:
    """Return our family of the same name and link. Anything else is refused as an unknown name."""
    kind = family if isinstance(family, type) else type(family)
    if not kind.__module__.startswith("statsmodels."):
        return family_named(family, link, power)
    name = kind.__name__.lower()
    if name == "negativebinomial":
        raise ValueError(
            'statsmodels\' NegativeBinomial holds alpha fixed. Pass family="negative_binomial", which estimates '
            "theta = 1 / alpha."
        )
    if link is None and family is not kind and name in FAMILIES:
        link = type(family.link).__name__.lower()
    if power is None and name == "tweedie":
        power = getattr(family, "var_power", None)
    return family_named(name, None if link is None else _LINKS.get(link, link), power)


def check_maxiter(maxiter: int | None) -> None:
    """A generous limit asks for convergence, which a fit always has. A low one asks to stop early."""
    if maxiter is not None and maxiter < _STATSMODELS_STEPS:
        warn(f"maxiter={maxiter} does not stop the fit early: it always runs to convergence. Leave maxiter out.")
