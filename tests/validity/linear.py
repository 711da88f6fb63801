"""Least squares with independent errors: the classical tests, which are exact, and those robust to unequal spread."""

import numpy as np

import regformula as rf
from validity.designs import DESIGNS, fault_of, predictors, weights
from validity.study import LEVEL, Study, any_rejected, misses

NEW = {"x": [0.0], "z": [1.0], "g": ["b"], "w": [1]}


def normal_data(random, design, fault, rows=60):
    data = predictors(random, design, rows)
    return data.assign(y=fault * fault_of(data, 0.6) + random.normal(size=rows) / np.sqrt(data["w"]))


def tests_of_terms(random, design, fault):
    data = normal_data(random, design, fault)
    fit, small = (rf.ols(formula, data, weights=weights(design)) for formula in ("y ~ x + z + g", "y ~ x"))
    crossed = rf.ols("y ~ g * x + z", data, weights=weights(design))
    return {
        "a coefficient's p": fit.pvalues["z"] < LEVEL,
        "its interval": misses(fit.conf_int().loc[["z"]]),
        "overall F": fit.f_pvalue < LEVEL,
        **{f"anova, type {kind}": rf.anova(crossed, type=kind)["p_value"]["g"] < LEVEL for kind in (1, 2, 3)},
        "anova of nested fits": any_rejected(rf.anova(small, fit)),
        "drop1": rf.drop1(fit)["p_value"]["g"] < LEVEL,
        "add1": any_rejected(rf.add1(small, "~ . + g")),
        "f_test": fit.f_test("g, z").pvalue < LEVEL,
        "t_test": any_rejected(fit.t_test("g[T.b] = g[T.c]")),
    }


def findings(random, design, fault):
    fit = rf.ols("y ~ x + z + g", normal_data(random, design, fault), weights=weights(design))
    means = fit.means("g")
    return {
        "interval of a mean": misses(means.to_frame().loc[["b"]]),
        "pairs by Tukey": any_rejected(means.pairs()),
        "pairs by Dunnett": any_rejected(means.pairs("dunnett")),
        "a slope": any_rejected(fit.slopes("z")),
        "confidence interval": misses(fit.predict(NEW, interval="confidence")),
        "prediction interval": misses(fit.predict(NEW, interval="prediction"), random.normal() - 2 * fault),
    }


def bounded_findings(random, design, fault):
    """These rest on an inequality or on a large sample, and need not reach the level."""
    data = normal_data(random, design, fault)
    fit = rf.ols("y ~ x + z + g", data, weights=weights(design))
    positive = data.assign(
        y=np.exp(1 + 0.5 * data["x"].clip(-3, 3) + 0.3 * random.normal(size=60) / np.sqrt(data["w"]))
    )
    positive["x"] = positive["x"].clip(-3, 3)
    power = rf.ols("y ~ x + g", positive, weights=weights(design)).boxcox()
    return {
        "pairs by Holm": any_rejected(fit.means("g").pairs("holm")),
        "pairs by Bonferroni": any_rejected(fit.means("g").pairs("bonferroni")),
        "Box-Cox interval": misses(power, 1.0 if fault else 0.0),
    }


def unequal_spread(random, design, fault):
    data = predictors(random, design, 200)
    spread = np.sqrt(0.5 + data["z"].abs() + (data["g"] == "c"))
    data["y"] = data["x"] + fault * fault_of(data, 0.5) + spread * random.normal(size=200)
    plain = rf.ols("y ~ x + z + g", data, weights=weights(design))
    fits = {kind: plain.fit(cov_type=kind) for kind in ("HC0", "HC1", "HC2", "HC3")}
    singly = {f"{kind}, a coefficient": fit.pvalues["z"] < LEVEL for kind, fit in fits.items()}
    return singly | {"HC3, a joint test": fits["HC3"].f_test("g").pvalue < LEVEL}


def mars_interval(random, design, fault):
    """In the skewed design the noise also grows with z, and the new row is among the noisiest."""
    data = predictors(random, design, 201)
    spread = 1 / np.sqrt(data["w"])
    if design == "skewed":
        data.loc[200, "z"] = data["z"].quantile(0.9)
        spread = np.exp(0.5 * data["z"].clip(upper=2))
    data["y"] = np.maximum(data["x"], 0) + spread * random.normal(size=201)
    fit = rf.mars("y ~ x + z", data[:-1], weights=weights(design), folds=3)
    band = fit.predict(data[-1:], interval="prediction")
    return {"prediction interval": misses(band, data["y"].iloc[-1] + 3 * fault * spread.iloc[-1])}


LIBERAL_SPREAD = {("HC0, a coefficient", "skewed"): 0.10, ("HC1, a coefficient", "skewed"): 0.10}
STUDIES = [
    Study("ols", DESIGNS, tests_of_terms, exact=True),
    Study("ols findings", DESIGNS, findings, exact=True),
    Study("ols bounds", DESIGNS, bounded_findings),
    Study("unequal spread", DESIGNS, unequal_spread, liberal=LIBERAL_SPREAD),
    Study("mars", DESIGNS, mars_interval),
]
