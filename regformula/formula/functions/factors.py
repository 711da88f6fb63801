"""Functions that make factors and choose their contrasts."""

from dataclasses import replace
from itertools import pairwise
from math import prod
from typing import Any, get_args

import numpy as np

from regformula.errors import listing
from regformula.formula.call import (
    Call,
    check_truth_spelling,
    constants,
    numbers,
    recode_known,
    scalar,
    whole,
    words,
)
from regformula.formula.functions.arithmetic import coalesce
from regformula.formula.functions.statistics import limits
from regformula.formula.functions.strings import separator
from regformula.formula.text_checks import check_spelling
from regformula.formula.value import Contrast, ContrastName, Unsuitable, Value, from_codes

CONTRASTS: dict[str, ContrastName] = {
    spelling: name
    for name in get_args(ContrastName)
    for spelling in (name, f"contr.{name}", name[0].upper() + name[1:])
}
MISSING_LEVEL = Value(np.zeros(1, np.int16), "text", ("<NA>",), per_row=False)


def _as_factor(call: Call, x: Value) -> Value:
    coded = call.with_fitted_levels(x)
    if x.undeclared and x.origin and call.state.mode != "predict":
        check_spelling(x.origin, coded.levels)
    return replace(coded, kind="ordered" if x.kind == "ordered" else "factor", accidental=False)


def factor(
    call: Call, x: Value, levels: Value | None = None, labels: Value | None = None, *, ordered: Value | None = None
) -> Value:
    if levels is None:
        coded = _as_factor(call, x)
        read_from_rows = not x.categorical or (x.kind == "text" and x.origin)
        drops = labels is not None or not (read_from_rows or call.node.value in ("C", "as.factor", "as.ordered"))
        if call.knows("levels in use") if call.state.mode == "predict" else drops:
            # Unused levels go now, as in R, since labels and positions count only those that occur.
            in_use = call.learn("levels in use", lambda: np.flatnonzero(coded.occurring()).tolist(), _either)
            coded = recode_known(coded, [coded.levels[int(code)] for code in in_use], call.node.text)
    else:
        wanted = words(levels, "levels")
        check_truth_spelling(x, wanted)
        if len(set(wanted)) < len(wanted):
            raise Unsuitable("a level is listed twice.")
        coded = replace(
            x.categories().recoded(wanted), kind="ordered" if x.kind == "ordered" else "factor", accidental=False
        )
    if labels is not None:
        coded = from_codes(coded.data, _labels(labels, len(coded.levels)), coded.kind)
    if ordered is None:
        return coded
    if scalar(ordered, "ordered"):
        return replace(coded, kind="ordered", contrast=Contrast("poly"))
    return replace(coded, kind="factor", contrast=Contrast())


def _either(first: list[Any], second: list[Any]) -> list[Any]:
    return sorted({*first, *second})


def _labels(labels: Value, count: int) -> list[str]:
    names = words(labels, "labels")
    if len(names) == 1 < count:
        return [f"{names[0]}{position + 1}" for position in range(count)]
    if len(names) != count:
        raise Unsuitable(f"there are {count} levels but {len(names)} labels.")
    return names


def ordered(call: Call, x: Value, levels: Value | None = None, labels: Value | None = None) -> Value:
    return replace(factor(call, x, levels, labels), kind="ordered", contrast=Contrast("poly"))


def _level(coded: Value, given: Value, name: str, first: int, by_name: bool) -> str:
    """Return the level that an argument means: by its name, or by its position counted from ``first``."""
    names = words(given, name)
    if len(names) == 1 and names[0] in coded.levels and (by_name or given.kind != "number"):
        return names[0]
    if given.kind == "number" and (position := scalar(given, name) - first) in range(len(coded.levels)):
        return coded.levels[int(position)]
    raise Unsuitable(f"{name} must name one of the levels, in quotes: {listing(map(repr, coded.levels))}.")


def relevel(call: Call, x: Value, ref: Value) -> Value:
    coded = _as_factor(call, x)
    first = _level(coded, ref, "ref", 1, by_name=False)
    return Value(coded.data, "factor", coded.levels).recoded([first, *(name for name in coded.levels if name != first)])


def add_missing_level(call: Call, x: Value, ifany: Value | None = None) -> Value:
    """R's ``addNA``. A level that no row has is always dropped, so ``ifany`` changes nothing."""
    scalar(ifany, "ifany")
    return coalesce(call, _as_factor(call, x), MISSING_LEVEL)


def contrasted(
    call: Call,
    object: Value,
    contr: Value | None = None,
    *,
    base: Value | None = None,
    reference: Value | None = None,
    levels: Value | None = None,
) -> Value:
    """R's and statsmodels' ``C``. The evaluator passes the contrast as its name, and its options as keywords."""
    coded = factor(call, object, levels)
    if contr is None:
        return coded
    if (name := CONTRASTS.get("".join(words(contr, "the contrast")))) is None:
        raise Unsuitable("the contrast must be contr.treatment, contr.sum, contr.helmert, contr.poly or contr.SAS.")
    if name != "treatment" and (base or reference):
        raise Unsuitable("only treatment contrasts have a baseline.")
    if reference is not None:
        return replace(coded, contrast=Contrast(name, _level(coded, reference, "reference", 0, by_name=True)))
    return replace(coded, contrast=Contrast(name, _level(coded, base, "base", 1, by_name=False) if base else None))


def interaction(call: Call, *factors: Value, sep: Value | None = None, drop: Value | None = None) -> Value:
    """Cross factors, the first varying fastest. Empty cells always vanish, so ``drop`` changes nothing."""
    coded = [_as_factor(call.about(position), value) for position, value in enumerate(factors)]
    shape = [len(value.levels) for value in coded]
    if not coded or not all(value.per_row for value in factors) or prod(shape) > 2**62:
        raise Unsuitable("give one or more columns, and few enough to number their combinations.")
    cells, stride = np.zeros(1, np.int64), 1
    for value in coded:
        cells = np.where((cells < 0) | (value.data < 0), -1, cells + stride * value.data.astype(np.int64))
        stride *= len(value.levels)
    occurring = np.unique(cells[cells >= 0])
    known = np.union1d(np.array(call.learn("cells", occurring.tolist, _either), np.int64), occurring)
    codes = np.where(cells < 0, -1, np.searchsorted(known, cells))
    glue = separator(sep, ".")
    parts = zip(coded, np.unravel_index(known, np.maximum(shape, 1), order="F"), strict=True)
    names = list(map(glue.join, zip(*(np.array(value.levels, object)[at] for value, at in parts), strict=True)))
    if len(set(names)) < len(names):
        raise Unsuitable(f'two combinations get the same name when joined by {glue!r}. Add sep = "|".')
    return from_codes(codes, names, "factor")


def band_edges(call: Call, x: np.ndarray, breaks: Value) -> np.ndarray:
    """Return the edges of ``cut``'s bands, in order."""
    edges = np.sort(constants(breaks, "breaks"))
    if edges.size == 1:  # a count: equal bands, with the outer edges moved out by 0.1% of the range
        low, high = limits(call, x)
        edges = np.linspace(low, high, whole(breaks, "a number of bands", 0, 2, 10_000) + 1)
        edges[[0, -1]] += np.array([-1, 1]) * (high - low) / 1000
    if edges.size < 2 or (edges[1:] == edges[:-1]).any():
        raise Unsuitable("the breaks must all differ.")
    return edges


def cut(
    call: Call,
    x: Value,
    breaks: Value,
    labels: Value | None = None,
    include_lowest: Value | None = None,
    right: Value | None = None,
    dig_lab: Value | None = None,
    ordered_result: Value | None = None,
) -> Value:
    data = numbers(x)
    edges = band_edges(call, data, breaks)
    closed_right, closed_end = bool(scalar(right, "right", 1)), bool(scalar(include_lowest, "include.lowest", 0))
    codes = np.searchsorted(edges, data, side="left" if closed_right else "right") - 1
    codes[codes == edges.size - 1] = -1
    if closed_end:
        codes[data == edges[0 if closed_right else -1]] = 0 if closed_right else edges.size - 2
    if labels is not None and labels.kind == "logical" and words(labels, "labels") == ["False"]:
        # labels = FALSE asks for the band's number
        return Value(np.where(codes < 0, np.nan, codes + 1.0))
    if labels is None:
        names = _band_names(edges, whole(dig_lab, "dig.lab", 3, 1, 17), closed_right, closed_end)
    else:
        names = _labels(labels, edges.size - 1)
    if scalar(ordered_result, "ordered_result", 0):
        return replace(from_codes(codes, names, "ordered"), contrast=Contrast("poly"))
    return from_codes(codes, names, "factor")


def _band_names(edges: np.ndarray, digits: int, closed_right: bool, closed_end: bool) -> list[str]:
    while len(set(marks := [f"{edge + 0:.{digits}g}".replace("inf", "Inf") for edge in edges])) < len(marks):
        digits += 1
    names = [f"({low},{high}]" if closed_right else f"[{low},{high})" for low, high in pairwise(marks)]
    if closed_end:
        end = 0 if closed_right else -1
        names[end] = f"[{names[end][1:-1]}]"
    return names
