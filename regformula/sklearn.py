"""scikit-learn estimators (the ``sklearn`` extra). The one home of scikit-learn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import expit

from regformula.data.columns import library
from regformula.data.frame import as_frame
from regformula.errors import DataError, FormulaError, counted, require, warn
from regformula.formula.from_formulaic import FormulaLike, with_tilde
from regformula.formula.parser import parse_expression, parse_formula
from regformula.formula.tree import quote_name
from regformula.results.earth_calls import EARTH_KEYWORDS
from regformula.results.keywords import refuse_keywords
from regformula.results.mars import mars
from regformula.results.ols import ols
from regformula.results.result import without_rows

require("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin  # noqa: E402
from sklearn.utils import check_array, check_consistent_length, column_or_1d  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402

_UNSCORED = "a missing value that the model has no rule for, or an empty cell. Impute or drop those rows."


def _is_table(X: Any) -> bool:
    return library(X) in ("pandas", "polars", "pyarrow") and hasattr(X, "columns")


def _announced(values: np.ndarray) -> np.ndarray:
    """Warn of rows without a value, which scikit-learn would report only as NaN in some later step."""
    if count := int(np.isnan(values).reshape(len(values), -1).any(axis=1).sum()):
        warn(f"the result is NaN for {counted(count, 'row')} of X: {_UNSCORED}")
    return values


def _as_frequencies(sample_weight: Any) -> np.ndarray | None:
    """Return whole weights as they are, and scale others to a mean of 1 over the rows that have any weight.

    A likelihood takes its weights for amounts of data, so weights that sum to 1 would be a single row's worth.
    """
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, float)
    usable = weights[np.isfinite(weights) & (weights > 0)]  # mars drops or refuses the others
    if (np.floor(usable) == usable).all():
        return weights
    return weights / usable.mean()


def _renamed(term: str, names: Mapping[str, str]) -> str:
    """Return a term with other names for its columns."""
    columns = [node for node in parse_expression(term).walk() if node.kind == "name" and node.value in names]
    for node in sorted(columns, key=lambda node: node.start, reverse=True):
        term = term[: node.start] + quote_name(names[node.value]) + term[node.end :]
    return term


class _Estimator(BaseEstimator):
    """scikit-learn's X and y as named columns. A table keeps its names and its text; an array has x0, x1, ..."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """Leave the training rows out of a pickle, which is what gets deployed."""
        state = dict(super().__getstate__())
        if "result_" in state:
            state["result_"] = without_rows(self.result_)
        return state

    def _names(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", (f"x{number}" for number in range(self.n_features_in_))))

    def _columns(self, X: Any, reset: bool) -> dict[str, Any]:
        if _is_table(X):
            table = validate_data(self, as_frame(X).to_pandas(), reset=reset, skip_check_array=True)
            columns = [column for _, column in table.reset_index(drop=True).items()]
        else:
            columns = list(validate_data(self, X, reset=reset, dtype=float, order="F", ensure_all_finite="allow-nan").T)
        return dict(zip(self._names(), columns, strict=True))

    def _new_rows(self, X: Any) -> Any:
        check_is_fitted(self)
        return self._columns(X, reset=False)

    def _training(self, X: Any, y: Any, sample_weight: Any, response: str | None) -> tuple[str, dict[str, Any], Any]:
        """Return the response's name in a formula, the data with the response, and the weights."""
        columns = self._columns(X, reset=True)
        if response is None:
            response = "y"
            while response in columns:
                response += "_"
        if y is None and response not in columns:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        if y is not None:
            columns[response] = column_or_1d(check_array(y, ensure_2d=False, dtype=float, input_name="y"), warn=True)
            check_consistent_length(X, columns[response])
        return quote_name(response), columns, None if sample_weight is None else np.asarray(sample_weight, float)


class _Regressor(RegressorMixin, _Estimator):
    def predict(self, X: Any) -> np.ndarray:
        """Predict the rows of X."""
        rows = self._new_rows(X)
        return _announced(self.result_.predict(rows).to_numpy(copy=True))


class _NamesOurArguments(_Estimator):
    """An argument of earth or py-earth gets an error that names ours, which scikit-learn's own would not."""

    def __new__(cls, *_: Any, **given: Any) -> Self:
        refuse_keywords((name for name in given if name in EARTH_KEYWORDS), cls, EARTH_KEYWORDS)
        return super().__new__(cls)

    def set_params(self, **given: Any) -> Self:
        """Set parameters, as for any estimator."""
        refuse_keywords((name for name in given if name in EARTH_KEYWORDS), self.set_params, EARTH_KEYWORDS)
        return super().set_params(**given)


@dataclass(kw_only=True, repr=False, eq=False)
class _MARS(TransformerMixin, _NamesOurArguments):
    """The search, the importances and the basis, which the regressor and the classifier share."""

    degree: int = 1
    n_terms: int | None = None
    keep: FormulaLike | Sequence[str] | None = None
    monotone: Mapping[str, str] | None = None
    max_terms: int | None = None
    max_knots: int = 256
    penalty: float | None = None
    prune: str = "gcv"
    linear: Sequence[str] = ()
    interactions: Sequence[str | Sequence[str]] | None = None
    folds: int = 10
    seed: int = 0
    bounds: str | tuple[float | None, float | None] | None = "auto"

    def _search(self, X: Any, y: Any, sample_weight: Any, **options: Any) -> Self:
        response, data, weights = self._training(X, y, sample_weight, None)
        variables = list(map(quote_name, self._names()))
        formula = f"{response} ~ {' + '.join(variables)}"
        self.result_ = mars(formula, data, weights=weights, **self.get_params(), **options)
        self.basis_coef_ = self.result_.params.to_numpy(copy=True)
        return self

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each input's share of what the model loses when that is shuffled. It is found when first wanted."""
        check_is_fitted(self)
        return self.result_.importance()["share"].reindex(map(quote_name, self._names()), fill_value=0.0).to_numpy()

    def transform(self, X: Any) -> np.ndarray:
        """Return the basis: a column of ones, then one for each term."""
        rows = self._new_rows(X)
        return _announced(self.result_.basis(rows).to_numpy(copy=True))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the basis' columns, in terms of ``input_features`` if those are given."""
        check_is_fitted(self)
        given = self._names() if input_features is None else list(map(str, input_features))
        if hasattr(self, "feature_names_in_") and given != self._names():
            raise ValueError("input_features is not equal to feature_names_in_.")
        if len(given) != self.n_features_in_:
            raise ValueError(f"input_features should have length equal to number of features ({self.n_features_in_}).")
        names = dict(zip(self._names(), given, strict=True))
        intercept, *terms = self.result_.params.index
        return np.array([intercept, *(_renamed(term, names) for term in terms)], object)


@dataclass(kw_only=True, repr=False, eq=False)
class MARSRegressor(_Regressor, _MARS):
    """MARS as a regressor, and as a transformer to its basis. The parameters are those of ``regformula.mars``.

    Attributes
    ----------
    result_
        The ``MARSResult``, with the formula, the summary, plots and export. A pickle leaves out its rows.
    basis_coef_
        The coefficient of each column of ``transform``, the intercept first.
    feature_importances_
        The ``share`` of ``result_.importance()`` for each column of X; 0 for one that is not used.

    Examples
    --------
    >>> import regformula as rf
    >>> from regformula.sklearn import MARSRegressor
    >>> trees = rf.datasets.load("trees")
    >>> model = MARSRegressor(max_knots=1, prune="none").fit(trees[["Girth"]], trees["Volume"])
    >>> model.get_feature_names_out().tolist()
    ['Intercept', 'h(Girth - 12.9)', 'h(12.9 - Girth)']
    """

    family: str = "gaussian"
    power: float | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Search for the terms. ``sample_weight`` holds precisions, or for counts is as in ``MARSClassifier``."""
        counts_rows = self.family in ("binomial", "poisson")
        return self._search(X, y, _as_frequencies(sample_weight) if counts_rows else sample_weight)


class MARSClassifier(ClassifierMixin, _MARS):
    """MARS for two classes, by ``regformula.mars`` with ``family="binomial"``, and a transformer to its basis.

    Attributes
    ----------
    classes_
        The two labels, sorted. The formula gives the log odds of the second.
    result_, basis_coef_, feature_importances_
        As for ``MARSRegressor``.

    Examples
    --------
    >>> import regformula as rf
    >>> from regformula.sklearn import MARSClassifier
    >>> ozone = rf.datasets.load("ozone")
    >>> X, y = ozone[["temp", "ibh"]], (ozone["O3"] > 12).map({True: "smog", False: "clear"})
    >>> MARSClassifier().fit(X, y).predict(X.iloc[[0, 200]]).tolist()
    ['clear', 'smog']
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Search for the terms. A ``sample_weight`` of whole numbers counts rows, and any other is relative."""
        if y is None:
            raise ValueError("MARSClassifier requires y to be passed, but the target y is None.")
        labels = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
        check_classification_targets(labels)
        classes, codes = np.unique(labels, return_inverse=True)
        if classes.size < 2:
            raise ValueError(f"y has only one class, {classes.tolist()[0]!r}. Fit on rows of both classes.")
        if classes.size > 2:
            raise ValueError(
                f"Only binary classification is supported, and y has {classes.size:,} classes. "
                "Wrap the estimator in sklearn.multiclass.OneVsRestClassifier."
            )
        self.classes_ = classes
        return self._search(X, codes, _as_frequencies(sample_weight), family="binomial")

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the log odds of the second class."""
        rows = self._new_rows(X)
        return _announced(self.result_.predict(rows, scale="link").to_numpy(copy=True))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each class, in the order of ``classes_``."""
        log_odds = self.decision_function(X)
        return expit(np.column_stack([-log_odds, log_odds]))

    def predict(self, X: Any) -> np.ndarray:
        """Return the likelier class of each row."""
        rows = self._new_rows(X)
        log_odds = self.result_.predict(rows, scale="link").to_numpy()
        if count := int(np.isnan(log_odds).sum()):  # no label stands for "unknown"
            raise DataError(f"no class can be given for {counted(count, 'row')} of X: {_UNSCORED}")
        return self.classes_[(log_odds > 0).astype(int)]


class FormulaRegressor(_Regressor):
    """A linear model whose terms are a formula over the columns of X.

    Parameters
    ----------
    formula
        The right side, as in ``"~ a * b + log(c)"``. A left side can only be a name for y.
    env
        Your own values and functions, by name.

    Attributes
    ----------
    result_
        The ``OLSResult``. A pickle leaves out its rows.

    Examples
    --------
    >>> import regformula as rf
    >>> from regformula.sklearn import FormulaRegressor
    >>> cars = rf.datasets.load("cars")
    >>> FormulaRegressor("~ speed + I(speed^2)").fit(cars[["speed"]], cars["dist"]).result_.terms
    ['speed', 'I(speed^2)']
    """

    def __init__(self, formula: FormulaLike = "~ .", *, env: Mapping[str, Any] | None = None) -> None:
        self.formula = formula
        self.env = env

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the complete rows by least squares. Without ``y``, the formula's response must be a column of X."""
        text = with_tilde(self.formula)
        left, right = parse_formula(text)
        if left is not None and left.kind != "name":
            raise FormulaError(
                f"the response {left.text} would put predictions on another scale than the y that scores them. "
                "Name y plainly, and wrap the estimator in sklearn.compose.TransformedTargetRegressor."
            )
        response, data, weights = self._training(X, y, sample_weight, left.value if left else None)
        self.result_ = ols(f"{response} ~ {text[right.start :]}", data, weights=weights, env=self.env)
        return self

    def _new_rows(self, X: Any) -> Any:
        """The formula finds its columns by name, so a table may lack the others and come in any order."""
        return X if _is_table(X) and hasattr(self, "feature_names_in_") else super()._new_rows(X)
