"""Terms whose plain fit never turns the wrong way along some columns, for any values of any of the columns.

Between two knots of a column, the slope along it is a sum of pieces: one from its own terms, and one for each partner
that multiplies it. The least that the sum can be follows from the ranges of the partners. Where that is negative, the
column's own terms are made flat on the segment, or a product leaves, and the rest are fitted again. No coefficient is
ever constrained, so the result is still a formula.

A partner that grows without limit would outweigh any other piece far enough from the data. So the factors of such a
product level off at the ends of the data, and are let go again wherever the fit stays monotone without that.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from typing import NamedTuple, TypeVar

import numpy as np

from regformula.numerics.mars.basis import Basis, ForwardPass
from regformula.numerics.mars.likelihood import Method, TermFit, fit_terms
from regformula.numerics.mars.problem import NO_STOP, TIE, Controls, Hinge, HingeTerm, Problem

T = TypeVar("T")


class _Piece(NamedTuple):
    """The terms that are hinges of one column times one partner, on one segment. The column's own have no partner."""

    column: int
    lower: float
    upper: float
    partner: HingeTerm
    members: list[int]  # positions among the terms


class Slopes:
    """The slopes of some terms along the monotone columns, signed so that a negative one is wrong."""

    def __init__(self, terms: Sequence[HingeTerm], controls: Controls) -> None:
        self.pieces: list[_Piece] = []
        rows = []
        for column, direction in controls.directions.items():
            for piece, slopes in _pieces(terms, column):
                row = np.zeros(len(terms))
                row[piece.members] = np.multiply(direction, slopes)
                rows.append(row)
                self.pieces.append(piece)
        self.of_terms = np.reshape(rows, (len(rows), len(terms)))  # a row for each piece
        ranges = [_range(piece.partner, controls) for piece in self.pieces]
        self._low, self._high = np.reshape(ranges, (-1, 2)).T
        numbers: dict[tuple[int, float], int] = {}
        places = [(piece.column, piece.lower) for piece in self.pieces]
        self.segment = np.array([numbers.setdefault(place, len(numbers)) for place in places], np.intp)

    def least(self, coefficients: np.ndarray) -> np.ndarray:
        """Return the least that each piece can add to its slope. The intercept's coefficient comes first."""
        with np.errstate(invalid="ignore"):  # a separated fit has infinite coefficients
            slopes = np.where(self.of_terms != 0, self.of_terms * coefficients[1:], 0.0).sum(axis=1)
            least = slopes * np.where(slopes > 0, self._low, self._high)
        least[(slopes == 0) | ((slopes > 0) & (self._low == 0))] = 0.0
        return np.where(np.isnan(least), -np.inf, least)

    def by_segment(self, least: np.ndarray) -> np.ndarray:
        """Return the least slope on each segment, from that of each piece."""
        sums = np.bincount(self.segment, least)
        return np.where(np.isnan(sums), -np.inf, sums)

    def allow(self, coefficients: np.ndarray) -> bool:
        """Tell whether a model with these coefficients is sure to be monotone."""
        return bool((self.by_segment(self.least(coefficients)) >= 0).all())


def _pieces(terms: Sequence[HingeTerm], column: int) -> Iterator[tuple[_Piece, list[int]]]:
    """Yield each piece that is not flat, with the slope of each of its members' hinges."""
    by_partner: dict[HingeTerm, dict[int, Hinge]] = {}
    for position, term in enumerate(terms):
        for hinge in term:
            if hinge.column == column:
                partner = tuple(sorted(other for other in term if other.column != column))
                by_partner.setdefault(partner, {})[position] = hinge
    hinges = [hinge for members in by_partner.values() for hinge in members.values()]
    for lower, upper in _segments(hinges):
        for partner, members in by_partner.items():
            slopes = [hinge.slope(lower, upper) for hinge in members.values()]
            if any(slopes):
                yield _Piece(column, lower, upper, partner, list(members)), slopes


def _segments(hinges: Sequence[Hinge]) -> list[tuple[float, float]]:
    bends = {bend for hinge in hinges for bend in hinge.bends}
    return list(pairwise([-math.inf, *sorted(bends), math.inf]))


def _range(partner: HingeTerm, controls: Controls) -> tuple[float, float]:
    """Return the least and the greatest value that a product of factors can take."""
    if not partner:
        return 1.0, 1.0
    numbers = [hinge for hinge in partner if hinge.column not in controls.indicators]
    if any(hinge.sign == 0 for hinge in numbers):
        return -math.inf, math.inf
    return 0.0, math.prod(abs(hinge.stop - hinge.knot) for hinge in numbers)


def enforced(
    terms: Sequence[HingeTerm], problem: Problem, fit: Callable[[Sequence[HingeTerm]], tuple[T, np.ndarray]]
) -> tuple[Sequence[HingeTerm], T]:
    """Simplify some terms until their fit is monotone, and return both. ``fit`` gives a fit and its coefficients."""
    fitted, coefficients = fit(terms)
    while problem.controls.directions and not (slopes := Slopes(terms, problem.controls)).allow(coefficients):
        terms = _mended(terms, coefficients, slopes, problem)
        fitted, coefficients = fit(terms)
    return terms, fitted


def monotone_fit(terms: Sequence[HingeTerm], problem: Problem, methods: Sequence[Method]) -> TermFit:
    """Return the fit of some terms on arrays, once they are simplified until it is monotone."""

    def fit(terms: Sequence[HingeTerm]) -> tuple[TermFit, np.ndarray]:
        found = fit_terms(problem, terms, methods)
        return found, found.coefficients

    return enforced(terms, problem, fit)[1]


def _mended(terms: Sequence[HingeTerm], coefficients: np.ndarray, slopes: Slopes, problem: Problem) -> list[HingeTerm]:
    """Return the terms without the piece that does most to turn the model the wrong way."""
    least = slopes.least(coefficients)
    lengths = np.array([_length(piece, problem) for piece in slopes.pieces])
    falls = slopes.by_segment(least)[slopes.segment] * lengths
    wrong = np.flatnonzero((slopes.segment == slopes.segment[falls.argmin()]) & (least < 0)).tolist()
    number = min(wrong, key=lambda number: (len(slopes.pieces[number].partner) > 0, least[number]))
    piece = slopes.pieces[number]

    free = [position for position in piece.members if not problem.controls.keeps(terms[position])]
    if not piece.partner and len(free) == len(piece.members):
        others = [term for position, term in enumerate(terms) if position not in free]
        return others + [(hinge,) for hinge in _flattened([terms[position][0] for position in free], piece)]
    finite = np.nan_to_num(coefficients[1:])
    leaving = min(free or piece.members, key=lambda position: slopes.of_terms[number, position] * finite[position])
    return [term for position, term in enumerate(terms) if position != leaving]


def _length(piece: _Piece, problem: Problem) -> float:
    """Return the length of a piece's segment within the data, or a slight one if it lies beyond them."""
    low, high = problem.ranges[piece.column]
    return max(min(piece.upper, high) - max(piece.lower, low), TIE * (high - low))


def _flattened(hinges: Sequence[Hinge], flat: _Piece) -> Iterator[Hinge]:
    """Yield hinges with a free slope on each segment where the given ones have a slope, but for the piece's."""

    def has_slope(segment: tuple[float, float]) -> bool:
        lower, upper = segment
        is_flattened = lower <= flat.lower and flat.upper <= upper
        return not is_flattened and any(hinge.slope(lower, upper) for hinge in hinges)

    for is_sloped, run in groupby(_segments(hinges), has_slope):
        lowers, uppers = zip(*run, strict=True)
        if is_sloped and lowers[0] == -math.inf:
            yield from (Hinge(flat.column, -1, knot) for knot in uppers)
        elif is_sloped:
            yield from (Hinge(flat.column, 1, knot, stop=uppers[-1]) for knot in lowers)


def monotone_pass(forward: ForwardPass, problem: Problem) -> ForwardPass:
    """Return the forward pass of a least-squares problem, with its terms simplified until their fit is monotone."""
    levelled = tuple(_levelled(term, problem) for term in forward.terms)
    terms = monotone_fit(levelled, problem, ["ml"]).terms
    if terms == levelled:
        return replace(forward, terms=levelled)
    basis = Basis(problem)
    for term in terms:
        basis.add_whole(term)
    return basis.forward_pass(len(basis.terms), forward.stop_reason)


def _levelled(term: HingeTerm, problem: Problem) -> HingeTerm:
    """Level off the factors of a product with a monotone column, at the ends of the data. No row's value changes."""
    controls = problem.controls
    if len(term) == 1 or controls.keeps(term) or not any(hinge.column in controls.directions for hinge in term):
        return term
    return tuple(
        hinge if hinge.column in controls.indicators else hinge.levelled(*problem.ranges[hinge.column])
        for hinge in term
    )


def released(terms: Sequence[HingeTerm], coefficients: np.ndarray, problem: Problem) -> list[HingeTerm]:
    """Let the factors of products go on beyond the data, wherever the model stays monotone."""

    def versions(hinge: Hinge) -> list[Hinge]:
        """Return the freer forms of a factor, the freest first."""
        if hinge.stop == NO_STOP:
            return []
        unstopped = hinge._replace(stop=NO_STOP)
        is_line = hinge.knot == problem.ranges[hinge.column][0]
        return [unstopped._replace(sign=0), unstopped] if is_line else [unstopped]

    def is_monotone(trial: Sequence[HingeTerm]) -> bool:
        return Slopes(trial, problem.controls).allow(coefficients)

    terms, freest = list(terms), list(terms)
    products = [position for position, term in enumerate(terms) if len(term) > 1 and not problem.controls.keeps(term)]
    for position in products:
        freest[position] = tuple(next(iter(versions(hinge)), hinge) for hinge in terms[position])
    if freest == terms or is_monotone(freest):
        return freest
    for position in products:
        for place, hinge in enumerate(terms[position]):
            for version in versions(hinge):
                term = (*terms[position][:place], version, *terms[position][place + 1 :])
                if is_monotone([*terms[:position], term, *terms[position + 1 :]]):
                    terms[position] = term
                    break
    return terms
