"""Open a saved model of any kind."""

from collections.abc import Mapping
from typing import Any

from regformula.fitting.model import Model
from regformula.results import storage
from regformula.results.glm import GLMResult
from regformula.results.mars_result import MARSResult
from regformula.results.ols import OLSResult


def load(path: storage.FilePath, env: Mapping[str, Any] | None = None) -> OLSResult | GLMResult | MARSResult:
    """Return the model that ``save`` wrote. It prints and predicts as before, but holds no rows.

    Loading runs no code. If the formula called functions of your own, pass them again in ``env``.

    Examples
    --------
    >>> import regformula as rf
    >>> rf.ols("dist ~ poly(speed, 2)", rf.datasets.load("cars")).save("model.json")
    >>> rf.load("model.json").predict({"speed": 20}).round(2).tolist()
    [60.72]
    """
    model = Model(storage.read(path, env or {}))
    if not model.fit.testable:
        return MARSResult(model)
    return OLSResult(model) if model.fit.least_squares else GLMResult(model)
