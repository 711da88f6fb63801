"""Saved models of earlier formats, rewritten as the JSON of the current one."""

import hashlib
import json
from typing import Any

import numpy as np

from regformula.results.encoding import encode

Json = dict[str, Any]

# Format 1 marked weights that came as an array by this name for their column.
_ARRAY_OF_WEIGHTS = "`(weights)`"


def checksum_1(model: Any) -> str:
    return hashlib.sha256(json.dumps(model, separators=(",", ":")).encode()).hexdigest()


def upgraded(model: Json, version: int) -> Json:
    """Return the JSON of a model of any format, in the current one."""
    return from_1(model) if version == 1 else model  # format 3 only added fields, which have defaults


def from_1(old: Json) -> Json:
    """Format 1 held least-squares fits alone."""
    solution, covariance, rows = _solution(old), old["covariance"], old["rows"]
    rank = len(old["effects"])
    df_resid = rows["used"] - rank
    return {
        "labels": old["labels"],
        "design": _design(old),
        "counts": rows | {"missing": _pairs(rows["missing"])},
        "family": {"name": "gaussian", "link": "identity"},
        "method": "ols",
        "estimates": {
            "solution": solution,
            "dispersion": old["ssr"] / df_resid if df_resid else "nan",
            "df_dispersion": df_resid,
            "covariance": {
                "kind": covariance["kind"],
                "use_t": covariance["use_t"],
                "middle": _array(covariance["middle"], rank, rank),
                "clusters": [{"name": name, "size": size} for name, size in covariance["clusters"]],
            },
        },
        "deviance": old["ssr"],
        "explained": _explained(old),
        "totals": {"rows": rows["used"], "weight": old["total_weight"], "constant": old["log_weights"] / 2},
        "total_weight": old["total_weight"],
        "search": {"ols": _step_search, "mars": _mars_search}[old["kind"]](old),
    }


def _pairs(mapping: Json) -> list[list[Any]]:
    return [[key, value] for key, value in mapping.items()]


def _array(values: Any, *shape: int) -> Json | None:
    return None if values is None else encode(np.array(values, float).reshape(shape))


def _design(old: Json) -> Json:
    variables = {
        variable["expression"]: {
            "node": variable["expression"],
            "kind": variable["kind"],
            "levels": variable["levels"],
            "contrast": {"name": variable["contrast"], "base": variable["baseline"]},
        }
        for variable in old["variables"]
    }
    weights = old["weights"]
    return {
        "formula": {"text": old["formula"]} | {key: old[key] for key in ("response", "terms", "intercept", "offsets")},
        "variables": _pairs(variables),
        "inputs": _pairs(old["inputs"]),
        "learnt": _learnt(old["learnt"]),
        "weights": None if weights is None else {"node": weights, "is_array": weights == _ARRAY_OF_WEIGHTS},
    }


def _learnt(old: Json) -> Json:
    """Format 1 had keys such as "moments of poly(x, z)'", with a prime for each further argument."""
    statistics, constants = [], []
    for key, value in old.items():
        statistic, _, subject = key.partition(" of ")
        if statistic == "value":
            constants.append([subject, value])
        elif subject:
            if statistic == "levels in use":  # names then, and positions now
                names = set(value)
                value = [code for code, level in enumerate(old[f"levels of {subject}"]) if level in names]
            expression = subject.rstrip("'")
            primes = len(subject) - len(expression)
            statistics.append([{"statistic": statistic, "expression": expression, "argument": primes}, value])
    return {"statistics": statistics, "constants": constants, "functions": old.get("functions", [])}


def _solution(old: Json) -> Json:
    width = len(old["labels"])
    coefficients = np.array(old["coefficients"], float).reshape(width)
    kept = ~np.isnan(coefficients)
    rank = int(kept.sum())
    return {
        "coefficients": encode(np.where(kept, coefficients, 0)),
        "kept": encode(kept),
        "doubtful": encode(np.isin(np.arange(width), old["doubtful"])),
        "rounded": encode(np.zeros(width, bool)),
        "dense_root": _array(old["covariance"]["root"], width, rank),
        "aliases": _array(old["aliases"], width, width - rank),
        "sizes": _array(old["sizes"], width),
        "effects": _array(old["effects"], rank),
        "constant": _array(old["constant"], rank),
        "ssr": old["ssr"],
        "centered_tss": old["centered_tss"],
    }


def _explained(old: Json) -> float:
    effects = np.array(old["effects"], float)
    if old["constant"] is None:
        return float(effects @ effects)
    constant = np.array(old["constant"], float)
    about_mean = effects - constant * (constant @ effects)
    return float(about_mean @ about_mean) if old["centered_tss"] and effects.size > 1 else 0.0


def _step_search(old: Json) -> Json | None:
    if (selection := old["selection"]) is None:
        return None
    names = ("move", "df_resid", "deviance", "criterion")
    return selection | {"moves": [dict(zip(names, move, strict=True)) for move in selection["moves"]]}


def _mars_search(old: Json) -> Json:
    search, validation = old["search"], old["validation"]
    errors = {name.replace("spread", "scale"): values for name, values in validation["spread"].items()}
    names = ("terms", "dropped", "ssr", "gcv", "grsq", "cv_error")
    return {
        **{key: search[key] for key in ("searched", "degree", "prune", "stop_reason", "complexity")},
        "rows": search["rows_searched"],
        "path": [dict(zip(names, step, strict=True)) for step in search["path"]],
        "knots": _pairs(search["knots"]),
        "importance": _pairs(search["importance"]),
        "validation": {"rsquared": validation["rsquared"], "errors": errors},
    }
