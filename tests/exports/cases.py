"""The models that every language and database must score as predict does."""

import functools
import warnings
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from reference import FOLDER

import regformula as rf
from regformula.numerics.families import FAMILIES

DATA = pd.read_csv(FOLDER / "data.csv")
SPELLINGS = [line.partition(" <=> ")[0] for line in (FOLDER / "spellings.txt").read_text("utf-8").splitlines()]
FORMULAS = [line for line in (FOLDER / "formulas.txt").read_text("utf-8").splitlines() + SPELLINGS if line[0] != "#"]
FORMULAS += [
    f"y ~ {terms}"
    for terms in (
        "0",
        "0 + offset(x) + offset(1)",
        "I(k / cyl) + I(x - (z - u)) + I(x / (w / u)) + I(-(-z)^3) + I(z - -u * w)",
        "I(-k %% 3) + I(z %% -2) + I(z %/% w) + I(k %% 0.1) + I(k %/% 0.1)",
        "round(k / 2) + round(k * 25, -1) + np.round(k / 4, 1) + trunc(z) + ceiling(z) + as.integer(-x)",
        "tan(u) + asin(u) + acos(u^2) + atan(z) + sinh(z) + cosh(z) + tanh(z)",
        "asinh(z) + acosh(x) + atanh(u) + plogis(900 * z) + qlogis(u) + np.cbrt(z) + np.reciprocal(w)",
        "log1p(u * 1e-12) + expm1(z * 1e-12) + expm1(z) + log(x, 3) + log(w, x + 1) + np.square(z) + I(w^z)",
        "h(log(x) - 1) + sqrt(sqrt(x) - 0.5) + log(log(x + 1))",
        "ifelse(is.na(xna), 0, xna) + is.na(ana)",
        "ifelse(x > 5, xna, z)",
        "ifelse(xna > 5, flag, NA)",
        "ifelse(is.finite(log(k - 1)), log(k - 1), -1) + is.na(log(k - 2)) + is.na(sqrt(z))",
        "I(xna > 5 & z > 0 & flag)",
        "I(is.na(xna) | log(xna) > 1.5 | k)",
        "I(ana %in% 'p') + I(xna %in% c(6.8, NA)) + I(cyl %in% 4:6) + I(cyl %in% c('8'))",
        "pmax(xna, z, 2, na.rm = TRUE) + pmin(x, w, k) + np.clip(z, 0, np.inf) + I(x * (x < Inf))",
        "ifelse(x > 5, a, 'none') + I(a != 'lo'):z + I(factor(cyl) == 6)",
        "I(ifelse(z > 0, 'hi', 'lo') == a) + as.character(flag)",
        "as.numeric(factor(a)) + as.numeric(as.character(factor(cyl)))",
        "I(ordered(a, levels = c('lo', 'mid', 'hi')) >= 'mid')",
        "factor(a, labels = c('H', 'L', 'H')) + factor(cyl, c(4, 6, 8, 12), 'n') + factor(k * 0.1)",
        "C(a, contr.SAS) * C(b, contr.sum) * z + C(g, Poly)",
        "interaction(flag, cyl, sep = '|')",
        "cut(k, c(1, 3, 9), include.lowest = TRUE) + cut(z, c(-Inf, 0, Inf), labels = c('down', 'up'))",
        "cut(k, c(1, 4, 9), right = FALSE, include.lowest = TRUE) + cut(x, 4, labels = FALSE)",
        "cut(x, quantile(x), include.lowest = TRUE)",
        "scale(x, 2, 3) + scale(z, center = FALSE) + standardize(u, ddof = 1) + I(w / max(x))",
        "poly(x, 8) + poly(big, 3)",
        "poly(x, z, degree = 2) + poly(u, w, degree = 2, raw = TRUE)",
        "poly(x, 2):ns(z, 2):w",
        "0 + bs(x, df = 6, intercept = TRUE) + bs(z, degree = 1, knots = 0)",
        "b / ns(x, df = 3, Boundary.knots = c(2, 8))",
        "a * factor(k)",
        "signif(x, 2) + signif(exp(u)) + atan2(z, x)",
        "paste(a, b) + addNA(ana) + I(xor(flag, z > 0))",
    )
]


def new_rows():
    """Rows of the fit; rows with columns mixed and stretched; and rows that lack one value each."""
    rng = np.random.default_rng(0)
    mixed = pd.DataFrame({name: rng.choice(DATA[name].to_numpy(), 12) for name in DATA})
    mixed[["x", "z"]] *= 1.5
    holed = DATA.dropna().iloc[: DATA.shape[1]].astype(object).mask(np.eye(DATA.shape[1], dtype=bool))
    rows = pd.concat([DATA.iloc[:12], mixed, holed], ignore_index=True)
    return rows.astype({"flag": object}).infer_objects()


NEW = new_rows()


@functools.cache
def fitted(formula):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        return rf.ols(formula, DATA)


def predicted(fit, rows):
    """Return predict's answers, with NaN for each row that it refuses."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return fit.predict(rows).to_numpy()
        except rf.DataError:
            if len(rows) == 1:
                return np.array([np.nan])
    half = len(rows) // 2
    return np.concatenate([predicted(fit, rows.iloc[:half]), predicted(fit, rows.iloc[half:])])


@dataclass
class Case:
    fit: object
    rows: pd.DataFrame
    stores_nan: bool = False  # whether a missing number is stored as something other than NULL
    stored: dict = field(default_factory=dict)  # the SQL type and the cells of each column that a table holds otherwise

    @functools.cached_property
    def expected(self):
        expected = predicted(self.fit, self.rows)
        assert np.isfinite(expected).any()
        return np.where(np.isfinite(expected), expected, np.nan)

    def check(self, answer):
        """Raise unless an answer agrees with predict. Return its largest error: relative, or absolute below 1."""
        if isinstance(answer, Exception):
            raise answer
        np.testing.assert_allclose(answer, self.expected, rtol=1e-10, atol=1e-12)
        return np.nanmax(np.abs(answer - self.expected) / np.maximum(np.abs(self.expected), 1))


class OnOriginalScale:
    """A fit that predicts and exports with its response's transformation undone."""

    def __init__(self, fit):
        self.predict = functools.partial(fit.predict, scale="original")
        self.export = functools.partial(fit.export, scale="original")


def undone(response, fitter=rf.ols, **options):
    rows = pd.DataFrame({"x": [*FAR, *np.linspace(-60, 60, 25), np.nan], "a": "hi"})
    return Case(OnOriginalScale(fitter(f"{response} ~ x + a", DATA, **options)), rows)


def on_new_rows(formula):
    return Case(fitted(formula), NEW)


def on_values(terms, **columns):
    return Case(fitted(f"y ~ {terms}"), pd.DataFrame(columns))


def on_own_rows(terms, data, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        return Case(rf.ols(f"y ~ {terms}", data), data, **options)


def stored_nan(terms):
    return Case(fitted(f"y ~ {terms}"), DATA[["xna", "z"]].head(12), stores_nan=True)


def single_precision(terms):
    values = np.array([3.92, 3.9, 3.93, 3.07, 3.08, 2.76, 4.05, 4.15, 3.15, 0.7], np.float32)
    return on_own_rows(terms, DATA[["y"]].assign(drat=np.resize(values, len(DATA))))


def categories(terms, levels, new):
    data = DATA[["y", "x"]].assign(dose=pd.Categorical(np.resize(levels, len(DATA))))
    return Case(rf.ols(f"y ~ {terms}", data), pd.DataFrame({"dose": new, "x": 2.0}))


def mars(terms, rows=NEW, **options):
    bends = 9 * (DATA.a == "hi") * np.maximum(DATA.z, 0) + 8 * DATA.flag + 9 * np.log(DATA.xna).fillna(4)
    data = DATA.assign(y=DATA.y + bends + 12 * DATA.ana.isna() + 12 * (DATA.cyl == 6))
    return Case(rf.mars(f"y ~ {terms}", data, degree=2, **options), rows)


def levelling_off():
    """The offset takes some rows below zero, where they are held."""
    x = np.linspace(0, 10, 300)
    data = pd.DataFrame({"x": x, "z": np.cos(x), "y": np.cos(x) + np.interp(x, [0, 2, 5, 10], [3, 2, 9, 6])})
    fit = rf.mars("y ~ x + offset(z)", data, monotone={"x": "increasing"})
    case = Case(fit, pd.DataFrame({"x": [-5, 1, 3, 4.5, 8, 50, np.nan, 3], "z": [0, -9, 1, 0, -20, 0, 0, np.nan]}))
    assert "pmin" in fit.formula and (case.expected == 0).any()
    return case


def two_factors():
    data = DATA.assign(y=DATA.y + 40 * (DATA.a == "hi") * (DATA.cyl == 4) + 9 * (DATA.a == "hi") + 9 * (DATA.cyl == 4))
    fit = rf.mars("y ~ a + factor(cyl)", data, degree=2)
    assert ":" in fit.formula
    return Case(fit, strange_rows())


def generalised_mars(formula, family):
    """Level hi has no visits, so a fit to them is separated."""
    data = counted_data()
    data = data.assign(event=data.event | (data.z > 0.5), visits=data.visits * (data.a != "hi"))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        return Case(rf.mars(formula, data, family=family), strange_rows())


def strange_rows():
    """Rows far outside the fit; with new, respelt and blank levels; and with gaps and undefined steps."""
    rows = DATA.dropna().head(8)[["x", "z", "w", "flag"]]
    a, ana = ["hi", "hi", "other", "HI", " lo ", " ", None, "lo"], ["p", "p", "new", "p", "p", "p", "p", None]
    return pd.concat(
        [
            rows.assign(a=a, ana=ana, xna=5.0, cyl=[4, 6, 5, 6, 6, 6, 6, 6], z=[900.0, -900, 1, 1, 1, 1, 1, 1]),
            rows.assign(a=a, ana="new", xna=5.0, cyl=[5, np.nan] * 4, flag=None, x=[np.nan, 2] * 4, z=[np.nan, 1] * 4),
            rows.assign(a="hi", ana=["P", *"ppppppp"], xna=[5, np.nan, -1, 0, 1e9, 1e-9, np.nan, 5], cyl=6),
        ],
        ignore_index=True,
    )


def counted_data():
    rng = np.random.default_rng(4)
    chance, mean = 0.2 + 0.3 * DATA.u, 3 + 4 * DATA.u + (DATA.a == "hi")
    return DATA.assign(event=rng.random(len(DATA)) < chance, wins=rng.binomial(20, chance), visits=rng.poisson(mean))


def generalised(family, link, formula, rows, **options):
    return Case(rf.glm(formula, counted_data(), family, link=link, **options), rows)


def separated(family, link, terms):
    """Levels hi and lo have one outcome each. Or the outcome changes at z = 0, which has rows of both kinds."""
    data = counted_data().assign(z=lambda frame: frame.z.mask(frame.index < 12, 0))
    if "z" in terms:
        data["event"] = np.where(data.z == 0, data.index % 2 == 0, data.z > 0)
    else:
        data["event"] = (data.event | (data.a == "hi")) & (data.a != "lo")
        data["visits"] *= data.a != "hi"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        fit = rf.glm(f"{'event' if family == 'binomial' else 'visits'} ~ {terms}", data, family, link=link)
    case = Case(fit, pd.concat([NEW, data[NEW.columns].head(3)], ignore_index=True))
    assert (case.expected == 0).any()
    return case


def many_columns(terms):
    data = pd.DataFrame(np.random.default_rng(3).normal(size=(40, 15)), columns=["y", *"abcdefghijklmn"])
    return on_own_rows(terms.format(", ".join(data.columns[1:])), data.mask(np.eye(40, 15, dtype=bool)))


def empty_cell():
    fit = rf.ols("y ~ a * b + x + twice", DATA[(DATA.a != "hi") | (DATA.b != "no")])
    return Case(fit, DATA.iloc[:3].assign(a=["hi", "lo", "lo"], b="no", x=2.0, twice=[4, 4.001, 4]))


def collinear_spline(terms):
    """Level A has k at its least only, where every column of the basis is zero; level B has two values."""
    k = np.where(DATA.g == "A", 1, np.where(DATA.g == "B", np.where(DATA.k > 4, 8, 1), DATA.k))
    case = on_own_rows(terms, DATA[["y", "g", "w"]].assign(k=k))
    assert np.isfinite(case.expected).all()
    return Case(case.fit, pd.concat([case.rows, case.rows.head(12).assign(k=3)], ignore_index=True))


AWKWARD = ['it\'s "so"', "back\\slash\\", "\\' OR 1 = 1 --", "two\nlines", "a -- b # c", "{0} %s {", "é 日本", '"""']
AWKWARD += ["[a]", "row", "math", "lambda", "data", "fit", "eta", "column_1", "x); DROP TABLE scored; --"]


def awkward(names=AWKWARD, levels=("😀", "a`b", "${spark.app.id}", "slash\\\nline", "ROW", "row ", "ŕow")):
    rng = np.random.default_rng(1)
    data = pd.DataFrame({name: rng.normal(size=60) for name in ["y", *names]})
    data[names[0]] = pd.Categorical(np.resize([*names, *levels], len(data)))
    return on_own_rows(" + ".join("`" + name.replace("\\", "\\\\") + "`" for name in names), data)


def named_as_a_level(terms="smoker"):
    return on_own_rows(terms, DATA[["y"]].assign(smoker=np.where(DATA.flag, "smoker", "never")))


ALIASES = ["eta", "ETA", "linear_predictor", "Linear_Predictor", "quoting"]


def named_as_an_alias(name, in_model):
    """Separation tests a column again after the linear predictor, where the export's own names are in scope."""
    z = DATA.z.mask(DATA.index < 12, 0)
    data = DATA[["u"]].assign(event=np.where(z == 0, DATA.index % 2 == 0, z > 0), z=z)
    data[name] = z if in_model else DATA.w
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        fit = rf.glm(f"event ~ {name if in_model else 'z'} + u", data, "binomial", link="cloglog")
    return Case(fit, data.head(24))


def dated():
    data = DATA[["y"]].assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(DATA.k * 30, unit="h"))
    data.loc[3, "day"] = pd.NaT
    return on_own_rows("day + I(day > '2024-01-04') + I(as.Date(day) %in% c('2024-01-02', '2024-01-07'))", data)


# Each maps a cell to what it means. Text that means nothing stays text, which predict refuses or takes for a new level.
NO_NUMBERS = ["2-3", "4-6", "6+", "6e", "6e-", "6.0.1", "6..1", "2024-01-02", "6 kg", "6,5", "0x6", "e6", "-", "."]
NUMBERS_AS_TEXT = {"4": 4.0, "6": 6.0, " 6 ": 6.0, "+6.": 6.0, ".6E1": 6.0, "60e-1": 6.0, "0": 0.0, "-2.5": -2.5}
NUMBERS_AS_TEXT |= {"": np.nan, "NA": np.nan, None: np.nan} | {text: text for text in NO_NUMBERS}
FLAGS_AS_TEXT = {"true": True, " TRUE": True, "1": True, "1.0": True, "False": False, "0": False}
FLAGS_AS_TEXT |= {"": np.nan, "NA": np.nan, None: np.nan} | {text: text for text in ("1-2", "0-1", "2", "yes", "trúe")}
NUMBER_TERMS = ["cyl", "factor(cyl)", "I(cyl > 5)", "coalesce(cyl, 3) + is.na(cyl)", "I(cyl %in% c(0, 6))"]
FLAG_TERMS = ["flag", "I(flag %in% TRUE)", "coalesce(flag, TRUE)", "I(flag | z > 0)"]


def held_as(terms, name, sql_type, meanings, categorical=False):
    """Return a model of a column that the table holds in another type. "mars" stands for a MARS model of it."""
    data = DATA[["z", name]].assign(y=DATA.y + 30 * DATA[name].isin([1, 6]))
    if categorical:
        data[name] = pd.Categorical(data[name])
    if terms == "mars":
        fit = rf.mars(f"y ~ {name} + z", data.assign(**{name: data[name].mask(data.index < 5)}))
    else:
        fit = rf.ols(f"y ~ {terms}", data)
    rows = pd.DataFrame({name: pd.Series(list(meanings.values()), dtype=object), "z": 1.0})
    return Case(fit, rows, stored={name: (sql_type, list(meanings))})


def several(name, build, terms, *arguments, **options):
    return {f"{name}: {each}": functools.partial(build, each, *arguments, **options) for each in terms}


FAR = [-1e5, -800.0, -744.5, -720, -690, -400, -30, 0, 1e-200, 30, 400, 690, 720, 800, 1e5]
MARS_TERMS = ["log(x) + z + a + flag + xna", "log(xna) + ana + factor(cyl) + a + z", "z + a + offset(10 * w)"]
MARS_GAPS = ["I(x * z) + pmax(x, z, na.rm = TRUE) + a", "ifelse(z > -100, z, NA) + I(x > 5) + a"]
RESPONSES = {"binomial": "cbind(wins, 20 - wins)", "poisson": "visits", "negative_binomial": "visits"}
EXTREME_ROWS = pd.DataFrame({"u": [*FAR, *np.linspace(-60, 60, 41), 1e100, np.nan], "a": "hi"})
TRANSFORMED = ["log(y)", "log(y / 1000 + 1)", "log2(y)", "log(y, 0.5)", "sqrt(y)", "I(y^3)", "I(1 / y)", "I(-y^2)"]
TRANSFORMED += ["log1p(y)", "exp(u)", "asinh(y)", "asin(sqrt(u))", "atanh(u)", "qlogis(u)", "np.cbrt(y)", "y"]
GENERALISED = {
    f"glm: {name}, {link}, {which} rows": functools.partial(
        generalised, name, link, f"{RESPONSES.get(name.removeprefix('quasi'), 'y')} ~ u + a", rows
    )
    for name, family in FAMILIES.items()
    for link in family.links
    for which, rows in (("new", NEW), ("extreme", EXTREME_ROWS))
}
BUILDERS = {
    **GENERALISED,
    "glm: factors only": functools.partial(generalised, "binomial", "probit", "event ~ a + flag", NEW),
    "glm: offset": functools.partial(generalised, "poisson", None, "visits ~ log(x) + offset(log(w))", NEW),
    "glm: Firth": functools.partial(generalised, "binomial", None, "event ~ u * a + twice + x", NEW, method="firth"),
    **{
        f"separated: {family}, {link}, {terms}": functools.partial(separated, family, link, terms)
        for family, link in [("binomial", "logit"), ("binomial", "probit"), ("binomial", "cloglog"), ("poisson", "log")]
        for terms in ("a + u", "C(a, contr.poly) * u + twice + x", "a + bs(u)", "z + u")
        if family == "binomial" or "z" not in terms
    },
    **{formula: functools.partial(on_new_rows, formula) for formula in FORMULAS},
    **several("far", on_values, ["exp(z)", "exp(-z)", "expm1(z)", "sinh(z) + cosh(z)", "tanh(z)"], z=FAR),
    **several("far", on_values, ["plogis(z)", "pnorm(z)", "I(2^z)", "I(z^2)", "ifelse(z < 5, exp(z), 1)"], z=FAR),
    **several("far", on_values, ["exp(z):exp(x)", "I(exp(z) / exp(-x))"], z=[-400.0, 0, 400, 1], x=[-400.0, 1, 400, 2]),
    **several("far", on_values, ["I(x^z)", "I(z^-2)"], x=[1e-5, 1e-5, 1e5, 0, 2], z=[80.0, -80, 80, 3, 1e-200]),
    **several("infinite", on_values, ["z", "I(z^2)", "sin(z)", "ifelse(is.finite(z), z, 0)"], z=[np.inf, -np.inf, 1]),
    **several("infinite", on_values, ["coalesce(z, 1)", "poly(z, 3)"], z=[np.inf, -np.inf, 1]),
    **several("huge", on_values, ["I(z^2)", "z:x", "poly(z, 3)"], z=[1e200, 1e20, 1], x=[1e200, 1e20, 1]),
    **several("integers", on_values, ["I(k / cyl) + I(k * big * big)"], k=[7, 2], cyl=[4, 6], big=[2**31 - 1, 5]),
    **several("NaN", stored_nan, ["xna", "I(xna > 5)", "h(xna - 5)", "is.na(xna) + coalesce(xna, 3) + z"]),
    **several("unseen", on_values, ["a", "factor(a)", "C(a, Sum)", "x:a"], a=["other", "HI", "hi ", "hi"], x=1.0),
    **several("unseen", on_values, ["factor(cyl)", "interaction(cyl, b)"], cyl=[5, 4.5, 4], b="no"),
    **several("float32", single_precision, ["drat + I(drat <= 3.92) + I(3.07 < drat) + I(drat == 4.05)"]),
    **several("float32", single_precision, ["cut(drat, c(0, 3.07, 3.92, 5))", "I(drat %in% c(3.92, 0.7))"]),
    **several("float32", single_precision, ["factor(drat)"]),
    **several("numbered", categories, ["dose", "I(dose == 2.4):x"], [0.5, 1, 2.4], [2, 1, 0]),
    **several("numbered, stored with a fraction", categories, ["dose"], [0, 1, 2], [2.0, 1.5, 0.0, np.nan]),
    **several("numerals", categories, ["dose", "I(dose == '1')"], ["1", "2", "A"], ["1", "01", "A", "B"]),
    **several("boolean", categories, ["dose", "I(dose == TRUE):x"], [True, False], [True, False, None]),
    **several("wide", many_columns, ["pmax({})", "pmin({}, na.rm = TRUE)"]),
    **several("collinear", collinear_spline, ["g:bs(k)", "g:ns(k, 3):w", "g * bs(k, df = 5)", "g * poly(k, 3)"]),
    **several("mars", mars, MARS_TERMS),
    **several("mars, strange rows", mars, MARS_TERMS, strange_rows()),
    **several("mars, gaps in expressions", mars, MARS_GAPS, strange_rows()),
    **several("mars, gaps dropped", mars, MARS_TERMS[:2], strange_rows(), missing="drop"),
    **several("mars, monotone", mars, MARS_TERMS[:1], strange_rows(), monotone={"z": "increasing"}, prune="none"),
    "mars, a ramp that levels off": levelling_off,
    **several("mars", generalised_mars, ["visits ~ z + a + offset(log(w))"], "tweedie"),
    **several("mars", generalised_mars, ["w ~ z + x + a"], "gamma"),
    "mars, two factors in a product": two_factors,
    **several("mars, own bounds", mars, MARS_TERMS[2:], strange_rows(), bounds=(50, 70)),
    **several("mars, one bound", mars, MARS_TERMS[:1], strange_rows(), bounds=(60, np.inf)),
    **several("mars, no bounds", mars, MARS_TERMS[:1], strange_rows(), bounds=None),
    **several("mars", generalised_mars, ["event ~ z + a + xna", "event ~ z + offset(w)"], "binomial"),
    **several("mars", generalised_mars, ["visits ~ z + a", "visits ~ z + a + offset(log(w))"], "poisson"),
    **several("original scale", undone, TRANSFORMED),
    **several("original scale, mars", undone, ["log(y)", "sqrt(y)"], rf.mars),
    **several("original scale, log link", undone, ["sqrt(y)"], rf.glm, family="gaussian", link="log"),
    "mars, NaN": lambda: replace(mars("xna + z", DATA[["xna", "z"]].head(12)), stores_nan=True),
    "logical as numbers": functools.partial(on_values, "flag * z", flag=[1, 0], z=2.0),
    "many levels": lambda: on_own_rows("n", DATA[["y"]].assign(n=DATA.a + '"' + DATA.g)),
    "empty cell": empty_cell,
    "awkward text": awkward,
    **several("an alias in the model", named_as_an_alias, ALIASES, in_model=True),
    **several("an alias in the table", named_as_an_alias, ALIASES, in_model=False),
    "a column named as its level": named_as_a_level,
    "a column named as another level": functools.partial(named_as_a_level, "I(smoker == 'never')"),
}
# These need the column's type, which only some programs have.
BY_TYPE = several("float32 by type", single_precision, ["floor(drat * 100) + I(drat - 1 > 2.92) + round(drat, 1)"])
ONLY_IN_SQL = several("flags as text", held_as, [*FLAG_TERMS, "mars"], "flag", "TEXT", FLAGS_AS_TEXT)
# Other databases stop the query at text that is no number.
LEVEL_TERMS = ["cyl", "I(cyl == 6)", "I(cyl %in% c(0, 6))", "addNA(cyl)", "mars"]
AS_TEXT = {
    **several("numbers as text", held_as, [*NUMBER_TERMS, "mars"], "cyl", "TEXT", NUMBERS_AS_TEXT),
    **several("levels as text", held_as, LEVEL_TERMS, "cyl", "TEXT", NUMBERS_AS_TEXT, categorical=True),
}
# MySQL casts an ENUM to the position of its value, and a BIT to a control character.
ENUM = ("ENUM('8', '6', '4', '4-6')", {"8": 8.0, "6": 6.0, "4": 4.0, "4-6": "4-6", None: np.nan})
BIT_FLAGS = ("BIT(1)", {1: True, 0: False, None: np.nan})
IN_MYSQL_TYPES = {
    **several("numbers as ENUM", held_as, NUMBER_TERMS, "cyl", *ENUM),
    **several("levels as ENUM", held_as, LEVEL_TERMS, "cyl", *ENUM, categorical=True),
    **several("numbers as BIT", held_as, NUMBER_TERMS, "cyl", "BIT(8)", {0: 0, 1: 1, 6: 6, 200: 200, None: np.nan}),
    **several("flags as BIT", held_as, [*FLAG_TERMS, "mars"], "flag", *BIT_FLAGS),
    **several("logical levels as BIT", held_as, ["flag"], "flag", *BIT_FLAGS, categorical=True),
    **several("flags as DECIMAL", held_as, FLAG_TERMS, "flag", "DECIMAL(5, 2)", {1: True, 0: False, 0.5: 0.5}),
}
NOT_IN_SQL = {
    "dates": dated,
    "original scale: qnorm(u)": functools.partial(undone, "qnorm(u)"),
    "special functions": functools.partial(on_new_rows, "y ~ gamma(z) + lgamma(z + 0.5) + pnorm(z) + qnorm(u)"),
}
IN_SQL, NAMES = [*BUILDERS, *ONLY_IN_SQL], [*BUILDERS, *NOT_IN_SQL]


@functools.cache
def case_named(name):
    return (BUILDERS | ONLY_IN_SQL | BY_TYPE | AS_TEXT | IN_MYSQL_TYPES | NOT_IN_SQL)[name]()
