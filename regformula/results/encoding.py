"""Records to JSON values and back. Decoding follows the records' annotations, and refuses any other shape."""

import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np
import pandas as pd

from regformula.design.design import Design
from regformula.fitting.fit import Fit
from regformula.fitting.searches import MarsSearch
from regformula.formula.learnt import Learnt
from regformula.formula.parser import parse_expression
from regformula.formula.terms import Formula
from regformula.formula.tree import Node
from regformula.formula.value import has_long_numbers
from regformula.numerics.families import FAMILIES, Family, Totals
from regformula.numerics.links import LINKS, Link

_NOT_FINITE = ("nan", "inf", "-inf")
# Fields that serve only a fit which still has its rows. A loaded record has their defaults.
_UNSAVED = {
    MarsSearch: ("candidate_of",),
    Totals: ("log_precisions",),
    Fit: ("within",),
    Design: ("env", "coded"),
    Formula: ("removed", "dot_columns"),
    Learnt: ("left_out",),
}
_ARRAY_TYPES = {"f": "float", "b": "bool", "i": "int"}


def encode(item: Any) -> Any:
    """Return strict JSON. A mapping becomes a list of pairs, whose order no other tool will change."""
    if isinstance(item, Node):
        return item.text
    if isinstance(item, Link):
        return item.name
    if isinstance(item, np.ndarray):
        return {"type": _ARRAY_TYPES[item.dtype.kind], "shape": list(item.shape), "values": plain(item.ravel())}
    if isinstance(item, pd.Index):
        return [_encode_labels(item.get_level_values(part)) for part in range(item.nlevels)]
    record: Any = type(item)
    if names := _field_names(record):
        named = {"name": item.name} if isinstance(item, Family) else {}
        return named | {name: encode(getattr(item, name)) for name in names}
    if isinstance(item, Mapping):
        return [[encode(key), encode(value)] for key, value in item.items()]
    if isinstance(item, list | tuple | frozenset):
        return list(map(encode, item))
    return plain(item)


def _encode_labels(labels: pd.Index) -> list[Any]:
    """Whole numbers too long for other readers of JSON are written as text, which stands for the same level."""
    long = labels.dtype.kind == "i" and has_long_numbers(labels.to_numpy())
    return (labels.astype(str) if long else labels).tolist()


def _decode_labels(labels: list[Any]) -> pd.Index:
    kind = str if isinstance(labels[0], str) else int
    return pd.Index([_scalar(kind, label) for label in labels], object if kind is str else np.int64)


def plain(item: Any) -> Any:
    """Return JSON values in which a number that is not finite is the text that ``float`` reads."""
    if isinstance(item, np.ndarray | np.generic):
        return item.tolist() if np.isfinite(item).all() else plain(item.tolist())
    if isinstance(item, dict):
        return {key: plain(value) for key, value in item.items()}
    if isinstance(item, list | tuple):
        return list(map(plain, item))
    return str(item) if isinstance(item, float) and not math.isfinite(item) else item


def decode(kind: Any, item: Any) -> Any:
    """Return the value of type ``kind`` that some JSON stands for, or raise TypeError or ValueError."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return decode(_alternative(arguments, item), item)
    if origin is Literal:
        return arguments[arguments.index(item)]
    if origin in (dict, Mapping):
        return {decode(arguments[0], key): decode(arguments[1], value) for key, value in _expect(list, item)}
    if origin is tuple and ... not in arguments:
        return tuple(decode(*pair) for pair in zip(arguments, _expect(list, item), strict=True))
    if origin is not None:
        return origin(decode(arguments[0], part) for part in _expect(list, item))
    if kind is Node:
        return parse_expression(_expect(str, item))
    if kind is Link:
        return LINKS[item]
    if kind is Family:
        return decode(FAMILIES[item["name"]], {key: value for key, value in item.items() if key != "name"})
    if kind is pd.Index:
        parts = [_decode_labels(_expect(list, labels)) for labels in _expect(list, item)]
        return parts[0] if len(parts) == 1 else pd.MultiIndex.from_arrays(parts)
    if kind is np.ndarray:
        dtype = {name: name for name in _ARRAY_TYPES.values()}[item["type"]]
        if None in _expect(list, item["values"]):
            raise TypeError("null stands where a number belongs")
        return np.array(item["values"], dtype).reshape(decode(list[int], item["shape"]))
    if _field_names(kind):
        return kind(**{name: decode(_annotations(kind)[name], value) for name, value in _expect(dict, item).items()})
    return _scalar(kind, item)


def _scalar(kind: Any, item: Any) -> Any:
    if kind is float and (type(item) in (int, float) or item in _NOT_FINITE):
        return float(item)
    if kind is int and type(item) is float and item.is_integer():
        return int(item)
    return item if kind is Any else _expect(kind, item)


def _expect(kind: type, item: Any) -> Any:
    if type(item) is not kind:
        raise TypeError(f"{item!r:.40} stands where a value of type {kind.__name__} belongs")
    return item


def _alternative(kinds: tuple[Any, ...], item: Any) -> Any:
    """Choose among the types of a union. Records are told apart by the names of their fields."""
    if item is None and NoneType in kinds:
        return NoneType
    records = (kind for kind in kinds if isinstance(item, dict) and item.keys() <= set(_field_names(kind)))
    return next(records, kinds[0])


@cache
def _field_names(kind: Any) -> tuple[str, ...]:
    """Return the saved fields of a record, or nothing for any other type."""
    names = [field.name for field in fields(kind)] if is_dataclass(kind) else getattr(kind, "_fields", ())
    return tuple(name for name in names if name not in _UNSAVED.get(kind, ()))


@cache
def _annotations(record: type) -> dict[str, Any]:
    hints = get_type_hints(record)
    return {name: hints[name] for name in _field_names(record)}
