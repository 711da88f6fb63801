"""The tests and intervals of generalised linear models."""

from functools import partial

import numpy as np
from scipy import special

import regformula as rf
from validity.designs import DESIGNS, fault_of, predictors, weights
from validity.study import LEVEL, Study, any_rejected, misses

NEW = {"x": [0.0], "z": [1.0], "g": ["b"]}
LINKS = {"binomial": "logit", "quasibinomial": "logit"}  # every other family has the log link
THETA, SHAPE, TRIALS = 2.0, 3.0, 10


def rows_of(random, family, design, rows):
    """Return the predictors. Where a weight counts rows, each is written out, so that each draws its own response."""
    data = predictors(random, design, rows)
    if design == "weighted" and family in ("binomial", "poisson", "negative_binomial"):
        return data[: rows // 3].pipe(lambda few: few.loc[few.index.repeat(few["w"])]).assign(w=1)
    return data


def responses(random, family, eta, precision):
    """Draw a response whose mean is the family's inverse link of ``eta``, and whose variance follows the family's."""
    mean = special.expit(eta) if family in LINKS else np.exp(eta)
    match family:
        case "binomial":
            return random.binomial(1, mean)
        case "poisson":
            return random.poisson(mean)
        case "negative_binomial":
            return random.negative_binomial(THETA, THETA / (THETA + mean))
        case "gamma":
            return random.gamma(SHAPE * precision, mean / (SHAPE * precision))
        case "tweedie":  # with a power of 1.5, a Poisson number of exponential amounts
            claims = random.poisson(2 * precision * np.sqrt(mean))
            return random.gamma(claims, np.sqrt(mean) / (2 * precision))
        case "quasipoisson":
            return 2 * random.poisson(mean * precision / 2) / precision
    return random.binomial(TRIALS * precision, mean) / (TRIALS * precision)


def fitted(formula, data, family, design, **options):
    """Fit the rows; or where a weight counts rows, their frequency table."""
    if design == "weighted" and (data["w"] == 1).all():
        data = data.value_counts(["x", "z", "g", "y"]).rename("w").reset_index()
    return rf.glm(formula, data, family, link=LINKS.get(family, "log"), weights=weights(design), **options)


def inference(family, random, design, fault):
    data = rows_of(random, family, design, 200 if family == "binomial" else 120)
    data["y"] = responses(
        random, family, 0.5 + fault * fault_of(data, 0.5 if family == "binomial" else 0.25), data["w"]
    )
    fit = fitted("y ~ x + z + g", data, family, design)
    return {
        "a coefficient's p": fit.pvalues["z"] < LEVEL,
        "overall test": fit.llr_pvalue < LEVEL,
        "drop1": rf.drop1(fit)["p_value"]["g"] < LEVEL,
        "anova of nested fits": any_rejected(rf.anova(fit.update("~ x"), fit)),
        "pairs by Tukey": any_rejected(fit.means("g").pairs()),
        "a slope": any_rejected(fit.slopes("z")),
        "confidence interval": misses(fit.predict(NEW, interval="confidence", scale="link"), 0.5),
    }


def profiles(random, design, fault):
    """The likelihood's own intervals and Firth's tests, which are meant for small samples."""
    data = rows_of(random, "binomial", design, 60)
    data["y"] = responses(random, "binomial", fault * data["z"].clip(-2, 2), 1)
    plain, firth = (fitted("y ~ z", data, "binomial", design, method=method) for method in ("ml", "firth"))
    return {
        "profile interval": misses(plain.conf_int(method="profile").loc[["z"]]),
        "Firth's test": any_rejected(rf.drop1(firth)),
    }


def theta(random, design, fault):
    data = rows_of(random, "poisson", design, 120)
    data["y"] = responses(random, "negative_binomial" if fault else "poisson", 1 + 0.3 * data["x"].clip(-3, 3), 1)
    fits = (fitted("y ~ pmin(x, 3) + g", data, family, design) for family in ("poisson", "negative_binomial"))
    return {"Poisson against negative binomial": any_rejected(rf.anova(*fits))}


FAMILIES = ("binomial", "poisson", "negative_binomial", "gamma", "tweedie", "quasipoisson", "quasibinomial")
STUDIES = [
    *(Study(family, DESIGNS, partial(inference, family)) for family in FAMILIES),
    Study("small binomial", DESIGNS, profiles),
    Study("theta", DESIGNS, theta),
]
