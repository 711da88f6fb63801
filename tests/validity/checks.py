"""The verdicts of ``check()``. Under a fault, each question gets data of its own that have just its fault."""

from functools import partial

import numpy as np
from scipy import signal, special

import regformula as rf
from validity.designs import DESIGNS, predictors, weights
from validity.families import fitted, responses, rows_of
from validity.study import Study

ALARMS = {  # the words with which each question's finding reports a fault
    "linearity": "misses a curve",
    "constant variance": "is unequal",
    "normality": "not normal",
    "independence": "Neighbouring rows have",
    "unusual rows": "Outlying",
    "link": "misses a curve",
    "overdispersion": "vary too much",
    "zeros": "Too many",
    "calibration": "are off",
    "variance": "does not follow",
}
GROUPED = ("small groups", "small groups, absorbed")


def verdicts(fit_with, questions, fault):
    """Ask all questions of one correct model, or each of a model with its own fault."""
    tables = {question: fit_with(question).check() for question in questions} if fault else {}
    correct = None if fault else fit_with(None).check()
    return {question: ALARMS[question] in tables.get(question, correct)["finding"][question] for question in questions}


def linear_fit(random, design, fault):
    formula, options = "y ~ x + z + g", {}
    if design in GROUPED:
        sizes = random.integers(2, 16, 40)
        group = np.repeat(np.arange(40), sizes)
        data = predictors(random, design, group.size).assign(group=group)
        data["z"] = np.log(sizes[group]) + 0.3 * data["z"]
        formula = "y ~ x + z | group" if "absorbed" in design else "y ~ x + z + factor(group)"
    elif design == "factorial":
        data, formula = predictors(random, design, 72).assign(h=np.arange(72) % 4), "y ~ x + g * factor(h)"
    else:
        data = predictors(random, design, 120)
    x, rows = data["x"].to_numpy(), len(data)
    errors = random.exponential(size=rows) - 1 if design.startswith("skewed errors") else random.normal(size=rows)
    if design == "robust errors":
        errors, options = errors * np.sqrt(0.2 + x**2), {"cov_type": "HC3"}
    if design == "clustered errors":
        cluster = np.argsort(np.argsort(x + 0.2 * data["z"].to_numpy())) // 3
        errors, options = 0.6 * errors + 0.8 * random.normal(size=40)[cluster], {"cluster": cluster}
    faulty = {
        "linearity": errors + 0.5 * np.clip(x, -3, 3) ** 2,
        "constant variance": errors * np.exp(0.5 * np.clip(x, -3, 3)),
        "normality": random.exponential(size=rows),
        "independence": signal.lfilter([1], [1, -0.5], errors),
        "unusual rows": errors + 6 * (np.arange(rows) == 7),
    }
    slope = 0 if design.endswith("no signal") and fault is None else 1
    data["y"] = slope * x + faulty.get(fault, errors) / np.sqrt(data["w"])
    return rf.ols(formula, data, weights=weights(design), **options)


def linear(random, design, fault):
    questions = ["linearity", "constant variance", "normality", "independence", "unusual rows"]
    if design.startswith("skewed errors"):  # which are not normal, and have outliers
        questions = ["linearity", "constant variance", "independence"]
    elif design in ("robust errors", "clustered errors"):
        questions = ["linearity"]
    elif "absorbed" in design:
        questions.remove("independence")
    return verdicts(partial(linear_fit, random, design), questions, fault)


def family_fit(family, random, design, fault):
    data = rows_of(random, family, design, 300)
    x = data["x"] = data["x"].clip(-4, 4)
    base = -2 if design == "rare events" else 0.3
    eta = base + (1.0 if family == "binomial" else 0.4) * x
    if fault in ("link", "calibration"):
        eta = eta + (0.7 if family == "binomial" else 0.25) * (x.clip(-2.5, 2.5) ** 2 - 1)
    y = responses(random, family, eta, data["w"])
    if fault == "overdispersion":
        y = responses(random, family, eta + 0.8 * random.normal(size=len(x)), 1)
    elif fault == "zeros":
        y = responses(random, family, eta + 2, 1) * (random.uniform(size=len(x)) < 0.7)
    elif fault == "variance":
        y = responses(random, family, eta, data["w"] * np.where(x > 0, 5, 1))
    elif fault == "independence":
        y = responses(random, family, eta + signal.lfilter([0.7], [1, -0.9], random.normal(size=len(x))), data["w"])
    elif fault == "unusual rows":
        y = np.where(np.arange(len(x)) == 7, 30 * np.ceil(np.exp(eta)), y)
    return fitted("y ~ x + z + g", data.assign(y=y), family, design)


QUESTIONS = {
    "binomial": ["link", "calibration", "independence"],
    "poisson": ["link", "overdispersion", "zeros", "independence", "unusual rows"],
    "negative_binomial": ["link", "zeros", "independence", "unusual rows"],
    "gamma": ["link", "variance", "independence", "unusual rows"],
    "tweedie": ["link", "variance", "independence"],
    "quasipoisson": ["link", "variance", "independence"],
}


def of_family(family, random, design, fault):
    is_table = design == "weighted" and "variance" not in QUESTIONS[family]  # whose rows have no order
    questions = [question for question in QUESTIONS[family] if not (is_table and question == "independence")]
    if (family, design) == ("negative_binomial", "rare events"):  # where theta takes up any further zeros
        questions.remove("zeros")
    if (family, design) == ("quasipoisson", "rare events"):  # twenty events cannot show how their variance changes
        questions.remove("variance")
    return verdicts(partial(family_fit, family, random, design), questions, fault)


def grouped_fit(random, design, fault):
    data = predictors(random, design, 80)
    trials = random.integers(2, 30, 80)
    eta = (-4 if design == "rare events" else 0) + 0.5 * data["x"].clip(-4, 4)
    if fault is not None:
        eta = eta + (0.8 * random.normal(size=80) if fault == "overdispersion" else 0.5 * data["x"].clip(-2, 2) ** 2)
    successes = random.binomial(trials, special.expit(eta))
    return rf.logit("cbind(s, f) ~ pmin(x, 4) + g", data.assign(s=successes, f=trials - successes))


def grouped(random, design, fault):
    return verdicts(partial(grouped_fit, random, design), ["link", "overdispersion", "calibration"], fault)


LINEAR_DESIGNS = (
    *DESIGNS,
    *GROUPED,
    "factorial",
    "skewed errors",
    "skewed errors, no signal",
    "robust errors",
    "clustered errors",
)
STUDIES = [
    Study("check of ols", LINEAR_DESIGNS, linear, liberal={("linearity", "skewed errors, no signal"): 0.10}),
    *(
        Study(
            f"check of {family}",
            DESIGNS if family == "gamma" else (*DESIGNS, "rare events"),
            partial(of_family, family),
            liberal={("variance", "skewed"): 0.09} if family == "quasipoisson" else {},
        )
        for family in QUESTIONS
    ),
    Study("check of grouped binomial", ("balanced", "skewed", "rare events"), grouped),
]
