"""A model as a textbook writes it: a term a line, in plain text or LaTeX."""

import re
from collections.abc import Collection, Iterator
from itertools import compress, groupby, product
from typing import NamedTuple

import numpy as np

from regformula.design.coding import Coding
from regformula.errors import check_choice
from regformula.fitting.fit import Fit
from regformula.formula.functions.registry import canonical, function_of, only_recodes
from regformula.formula.parser import PRECEDENCE, Precedence, gives_truth
from regformula.formula.tree import Node, quote_text
from regformula.formula.value import LOGICAL_LEVELS
from regformula.report.table import number, printable
from regformula.report.table.latex_text import characters, declarations, in_math
from regformula.report.table.numbers import check_digits, held_within


class Equation(str):
    """Text that shows without quotes at a prompt, and as mathematics in a notebook."""

    _latex: str

    def __new__(cls, text: str, latex: str = "") -> "Equation":
        equation = super().__new__(cls, text)
        equation._latex = latex
        return equation

    def __repr__(self) -> str:
        return str(self)

    def _repr_latex_(self) -> str:
        return f"$$\n{self._latex}\n$$"


def equation(fit: Fit, style: str, digits: int) -> Equation:
    """Return the model with its coefficients to ``digits`` significant digits. Knots are never rounded."""
    check_choice("style", style, ("text", "latex"))
    check_digits(digits)
    own = fit.design.learnt.functions
    latex = _Latex(own).write(fit, digits)
    text = "\n".join([*declarations(latex), latex]) if style == "latex" else _Text(own).write(fit, digits)
    return Equation(text, latex)


class _Piece(NamedTuple):
    text: str
    binding: int = Precedence.ATOM
    truth: bool = False  # a condition, which counts as 1 or 0 inside square brackets


class _Text:
    """Writes an equation as plain text."""

    infinity = "inf"  # times zero, it is zero

    def __init__(self, own_functions: Collection[str]) -> None:
        self.own_functions = own_functions

    def write(self, fit: Fit, digits: int) -> str:
        (sign, first), *rest = list(self.terms(fit, digits)) or [("+", "0")]
        return self.layout(self.left_side(fit), sign.strip("+") + first, [*rest, *self.bounds(fit, digits)])

    def left_side(self, fit: Fit) -> str:
        """Return the response, or for a generalised linear model the link of its mean."""
        response, link = fit.design.formula.response, fit.family.link.name
        piece = self.piece(response)
        if fit.least_squares:
            return self.operand(piece, Precedence.SUM)
        if response.calls("cbind"):
            mean = self.call("P", [self.piece(response.args[0]).text])
        elif fit.family.support != "successes":
            mean = self.call("E", [piece.text])
        elif piece.truth or fit.design.outcomes == LOGICAL_LEVELS:
            mean = self.call("P", [piece.text])
        else:
            success = self.string(fit.design.outcomes[1]) if fit.design.outcomes else "1"
            mean = self.call("P", [self.operand(piece, Precedence.SUM) + self.operator("==") + success])
        return {"identity": mean, "inverse": f"1/{mean}"}.get(link) or self.call(link, [mean])

    def bounds(self, fit: Fit, digits: int) -> Iterator[tuple[str, str]]:
        """Yield a last line, with no sign, if the sum is held within bounds."""
        if (bounds := fit.stated_bounds) is not None:
            words = held_within(bounds.low, bounds.high, digits)
            if not bounds.with_offset:
                words += ", before the offset"
            if bounds.floor > -np.inf:
                words += f", and at or above {bounds.floor:g} with it"
            yield "", self.word(f"({words})")

    def terms(self, fit: Fit, digits: int) -> Iterator[tuple[str, str]]:
        """Yield the sign and the rest of each line. A collinear column has no coefficient, and so no line."""
        cells = (cell[::-1] for block in fit.design.blocks for cell in product(*map(self.columns, block[::-1])))
        columns = list(cells)
        yield from self.multiples(columns, fit.solution.coefficients, fit.solution.kept, digits)
        for direction in () if fit.separation is None else fit.separation.summary:
            lines = list(self.multiples(columns, direction / np.abs(direction).max(), direction != 0, digits))
            if len(lines) == 1:
                yield lines[0][0], self.product([self.infinity, *columns[int(np.abs(direction).argmax())]])
            else:
                inside = " ".join(f"{sign} {term}" for sign, term in lines).removeprefix("+ ")
                yield "+", self.product([self.infinity, self.group(inside)])
        for offset in fit.design.formula.offsets:
            yield "+", self.multiplier(self.piece(offset))
        for effect in fit.design.formula.absorbed:
            yield "+", self.call("effect", [self.piece(node).text for node in effect])

    def multiples(
        self, columns: list[tuple[str, ...]], values: np.ndarray, shown: np.ndarray, digits: int
    ) -> Iterator[tuple[str, str]]:
        for cell, value in compress(zip(columns, values, strict=True), shown):
            size = f"{abs(value):.{digits - 1}e}" if 0 < abs(value) < 1e-3 else number(abs(value), digits)
            yield "-" if value < 0 else "+", self.product([self.number(size), *cell])

    def columns(self, coding: Coding) -> list[str]:
        node, kind, levels, contrast = coding.variable
        if kind == "number":
            return [self.multiplier(self.piece(node))]
        if kind == "factor" and coding.indicators:
            return [
                self.level(node, name) for code, name in enumerate(levels) if coding.full or code != coding.baseline
            ]
        if kind == "factor" and contrast.name == "sum":
            return [self.group(f"{self.level(node, name)} - {self.level(node, levels[-1])}") for name in levels[:-1]]
        if self.function(node) == "poly" and "." not in levels[0] and not node.keywords[0] and _is_raw(node):
            x = self.piece(node.args[0])
            return [self.multiplier(x if power == "1" else self.power(x, _Piece(power))) for power in levels]
        names = [label[len(node.text) + 1 : -1] for label in coding.labels()]
        return [self.subscript(self.operand(self.piece(node), Precedence.ATOM), name) for name in names]

    def level(self, node: Node, level: str) -> str:
        """Return the indicator of one level, about the plain variable if the calls around it only code it."""
        while (
            only_recodes(node, self.own_functions)
            and not any(keyword.startswith("la") for keyword in node.keywords)
            and node.keywords.count("") < 3  # a third argument gives labels
        ):
            node = node.args[0]
        subject = self.piece(node)
        if level in LOGICAL_LEVELS:
            return self.indicator((subject if level == "True" else self.negation(subject)).text)
        value = self.number(level) if re.fullmatch(r"-?\d+(\.\d+)?", level) else self.string(level)
        return self.indicator(self.operand(subject, Precedence.SUM) + self.operator("==") + value)

    def function(self, node: Node) -> str:
        return canonical(node.value) if node.kind == "call" and node.value not in self.own_functions else ""

    def piece(self, node: Node) -> _Piece:
        args = list(map(self.piece, node.args))
        match node.kind:
            case "number":
                return _Piece(self.number(node.value), Precedence.PRODUCT if "e" in node.value else Precedence.ATOM)
            case "string":
                return _Piece(self.string(node.value))
            case "name" | "reserved":
                return _Piece(self.name(node))
            case "group":
                return args[0]
            case "unary" if node.value == "!":
                return self.negation(args[0])
            case "unary":
                return _Piece(node.value + self.operand(args[0], Precedence.POWER), Precedence.SIGN)
            case "chain" if node.joints == ("%in%",) and node.args[1].kind == "string":
                return self.chain(("==",), args)
            case "chain":
                return self.chain(node.joints, args)
        function = self.function(node)
        if function in ("I", "offset") or (function == "as.numeric" and args[0].truth):
            return args[0]
        if function == "h":
            return _Piece(self.call("max", ["0", self.operand(args[0], Precedence.SUM)]))
        texts = [
            self.word(keyword) + " = " + arg.text if keyword else arg.text
            for keyword, arg in zip(node.keywords, args, strict=True)
        ]
        name = {"pmax": "max", "pmin": "min"}.get(function, function or node.value)
        record = function_of(node, self.own_functions)
        return _Piece(self.call(name, texts), truth=record is not None and record.gives_truth)

    def chain(self, operators: tuple[str, ...], args: list[_Piece]) -> _Piece:
        binding = PRECEDENCE[operators[0]]
        if binding == Precedence.POWER:
            return self.power(*args)
        text = self.operand(args[0], binding)
        for operator, arg in zip(operators, args[1:], strict=True):
            text += self.operator(operator) + self.operand(arg, binding + 1)
        truth = gives_truth(operators)
        return _Piece(text, min(binding, Precedence.COMPARISON) if truth else binding, truth)

    def negation(self, piece: _Piece) -> _Piece:
        inner = piece.text if piece.binding == Precedence.ATOM else self.group(piece.text)
        return _Piece(self.operator("!").lstrip() + inner, Precedence.NOT, True)

    def operand(self, piece: _Piece, binding: int) -> str:
        """Return a piece, enclosed if its place needs something that holds together more tightly."""
        if piece.truth and binding > Precedence.NOT:
            return self.indicator(piece.text)
        return piece.text if piece.binding >= binding else self.group(piece.text)

    def multiplier(self, piece: _Piece) -> str:
        return self.operand(piece, Precedence.POWER)

    def layout(self, response: str, first: str, rest: list[tuple[str, str]]) -> str:
        lines = [f"{response} = {first}", *(f"{' ' * len(printable(response))} {sign:1} {term}" for sign, term in rest)]
        return "\n".join(map(printable, lines))

    def product(self, factors: list[str]) -> str:
        return " * ".join(factors)

    def operator(self, symbol: str) -> str:
        words = {"==": "=", "&": "and", "&&": "and", "|": "or", "||": "or", "!": "not", "%in%": "in", "%%": "mod"}
        return symbol if symbol in ("/", ":") else f" {words.get(symbol, symbol)} "

    def number(self, text: str) -> str:
        return text

    def string(self, text: str) -> str:
        return quote_text(text)

    def word(self, text: str) -> str:
        return text

    def name(self, node: Node) -> str:
        return node.text

    def group(self, text: str) -> str:
        return f"({text})"

    def indicator(self, condition: str) -> str:
        return f"[{condition}]"

    def subscript(self, text: str, name: str) -> str:
        return f"{text}[{name}]"

    def power(self, base: _Piece, exponent: _Piece) -> _Piece:
        return _Piece(
            f"{self.operand(base, Precedence.ATOM)}^{self.operand(exponent, Precedence.ATOM)}", Precedence.POWER
        )

    def call(self, name: str, args: list[str]) -> str:
        return f"{name}({', '.join(args)})"


def _is_raw(poly: Node) -> bool:
    options = zip(poly.keywords, poly.args, strict=True)
    return any(keyword == "raw" and arg.key in ("TRUE", "T", "True") for keyword, arg in options)


_LATEX_OPERATORS = {
    "==": "=", "!=": r"\neq", "<=": r"\leq", ">=": r"\geq", "*": r"\cdot", "&": r"\wedge", "&&": r"\wedge",
    "|": r"\vee", "||": r"\vee", "!": r"\neg", "%in%": r"\in", "%%": r"\;\mathrm{mod}\;", "%/%": r"\;\mathrm{div}\;",
}  # fmt: skip
# Spelt in math mode, because a notebook's renderer does not read the escapes of text mode.
_LATEX_SYMBOLS = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\backslash ", "~": r"{\sim}", "^": r"{\wedge}", "<": "{<}", ">": "{>}", "|": "{|}", "`": "{}'",
}  # fmt: skip
_LINE_GLYPHS = 50


def _glyphs(latex: str) -> int:
    """Count roughly the characters that some LaTeX prints."""
    return len(re.sub(r"\\(text|mathbf|times)|[\\{}^_ ]", "", latex))


def _symbol(character: str) -> str | None:
    """Return the math-mode spelling of a character that cannot stand in text."""
    if character[0] in _LATEX_SYMBOLS:
        return _LATEX_SYMBOLS[character[0]]
    spelling = in_math(character)
    return spelling and f"{{{spelling}}}"


class _Latex(_Text):
    """Writes an equation as an ``aligned`` environment of amsmath."""

    infinity = r"\infty"

    def layout(self, response: str, first: str, rest: list[tuple[str, str]]) -> str:
        lines = [f"{response} ={{}} & {first}", *(f"& {{}} {sign} {term}" for sign, term in rest)]
        return "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"

    def product(self, factors: list[str]) -> str:
        """Go on to a new line before a factor that would run off the page."""
        text, used = factors[0], _glyphs(factors[0])
        for position, factor in enumerate(factors[1:]):
            used += _glyphs(factor)
            if used > _LINE_GLYPHS and position:
                text, used = text + " \\\\\n& \\qquad {}", _glyphs(factor)
            text += rf" \cdot {factor}"
        return text

    def operator(self, symbol: str) -> str:
        return f" {_LATEX_OPERATORS.get(symbol, symbol)} "

    def number(self, text: str) -> str:
        mantissa, _, exponent = text.partition("e")
        return rf"{mantissa} \times 10^{{{int(exponent)}}}" if exponent else text

    def string(self, text: str) -> str:
        pieces = []
        for symbol, run in groupby(characters(text), _symbol):
            if symbol:
                pieces += [symbol for _ in run]
            else:  # a pair of hyphens or quotes is set apart, or it would become one glyph
                pieces += [rf"\text{{{words}}}" for words in re.split(r"(?<=[-',])(?=[-',])", "".join(run))]
        return "".join(pieces) or r"\text{ }"

    word = string

    def name(self, node: Node) -> str:
        return self.string(node.value)

    def indicator(self, condition: str) -> str:
        return rf"\mathbf{{1}}[{condition}]"

    def subscript(self, text: str, name: str) -> str:
        return f"{text}_{{{self.string(name)}}}"

    def power(self, base: _Piece, exponent: _Piece) -> _Piece:
        return _Piece(
            f"{self.operand(base, Precedence.ATOM)}^{{{self.operand(exponent, Precedence.SUM)}}}", Precedence.POWER
        )

    def call(self, name: str, args: list[str]) -> str:
        if name == "sqrt":
            return rf"\sqrt{{{args[0]}}}"
        known = name in ("max", "min", "log", "exp", "sin", "cos", "tan", "sinh", "cosh", "tanh")
        return super().call("\\" + name if known else self.string(name), args)
