"""Expression trees, and how they print."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from regformula.errors import FormulaError, underline

NAME = r"(?:[^\W\d]|\.(?!\d))[\w.\u0300-\u036f\u0900-\u0dff\u0e31-\u0e4e]*"  # \w lacks the combining marks
RESERVED = frozenset({"TRUE", "FALSE", "NA", "NaN", "Inf", "NULL", "."})
_PLAIN_NAME = re.compile(NAME)
_UNSPACED = frozenset({"^", ":", "/"})

NodeKind = Literal["number", "string", "name", "reserved", "call", "unary", "chain", "group"]


@dataclass(frozen=True, eq=False)
class Node:
    """One node of an expression. Two nodes are equal when they differ only in spelling.

    ``value`` is a name, a function, a unary operator or a literal's value. A chain is a run of binary operators
    of one precedence, such as ``a + b - c``, so that a sum of a thousand terms is wide and not deep.
    """

    kind: NodeKind
    value: str = ""
    args: tuple["Node", ...] = ()
    joints: tuple[str, ...] = ()  # a chain's operators; for a call, each argument's "keyword = " as typed, or ""
    typed: str = ""  # a literal as it was written
    source: str = ""
    start: int = 0
    end: int = 0

    @cached_property
    def text(self) -> str:
        """The expression as a label: the user's spelling with regular spacing."""
        return self._print([arg.text for arg in self.args], self.joints, self.typed)

    @cached_property
    def key(self) -> str:
        """The expression's identity: one spelling for quotes, numbers, keywords and powers."""
        joints = tuple(joint.replace("**", "^").replace(" ", "") for joint in self.joints)
        literal = json.dumps(self.value, ensure_ascii=False) if self.kind == "string" else self.value
        return self._print([arg.key for arg in self.args], joints, literal)

    @property
    def keywords(self) -> tuple[str, ...]:
        """Each argument's keyword, or "" where it is positional."""
        return tuple(joint.rstrip("= ") for joint in self.joints)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The names that the expression refers to, in order."""
        return tuple(dict.fromkeys(node.value for node in self.walk() if node.kind == "name"))

    @property
    def mentions_na(self) -> bool:
        """Whether the expression can be missing because it says so, as ``ifelse(x > 0, x, NA)`` does."""
        return any(part.key in ("NA", "NaN", "np.nan") for part in self.walk())

    def _print(self, args: list[str], joints: tuple[str, ...], literal: str) -> str:
        match self.kind:
            case "name":
                return self.typed if literal == self.typed and literal else quote_name(self.value)
            case "call":
                inside = ", ".join(map(str.__add__, joints, args))
                return f"[{inside}]" if literal == "[" else f"{self.value}({inside})"
            case "unary":
                return self.value + args[0]
            case "group":
                return f"({args[0]})"
            case "chain":
                spaced = (joint if joint in _UNSPACED else f" {joint} " for joint in joints)
                return args[0] + "".join(map(str.__add__, spaced, args[1:]))
        return literal or self.value

    def calls(self, function: str) -> bool:
        return self.kind == "call" and self.value == function

    def walk(self) -> Iterator["Node"]:
        """Yield this node and all below it, left to right."""
        yield self
        for arg in self.args:
            yield from arg.walk()

    def error(self, message: str) -> FormulaError:
        """Return an error that points at this node."""
        place = underline(self.source, self.start, self.end) if self.source else f"\n    {self.text}"
        return FormulaError(message + place)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __repr__(self) -> str:
        return self.text


Term = tuple[Node, ...]  # a variable, or the variables of an interaction


def quote_name(name: str) -> str:
    """Return a column's name as a formula spells it, in backticks if it needs them."""
    if _PLAIN_NAME.fullmatch(name) and name not in RESERVED:
        return name
    return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"


def quote_text(text: str) -> str:
    """Return text as a string literal."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def column_node(name: str) -> Node:
    """Return the expression that is just one column."""
    return Node("name", name)
