"""Coefficients that keep every mean possible, under a link of limited range. A linear programme finds them."""

from collections.abc import Sequence

import numpy as np

from regformula.design.chunks import Chunk
from regformula.design.coding import Block
from regformula.design.model_frame import ModelFrame
from regformula.fitting.separation import complete_eta
from regformula.numerics.families import Family

_ROWS_AT_A_TIME = 200  # that join the programme after each pass, or more if it has many columns
_LEAST_MARGIN = 1e-13
_MOST_ROUNDS = 100


def feasible_coefficients(
    model_frame: ModelFrame,
    blocks: Sequence[Block],
    family: Family,
    origin: np.ndarray,
    directions: np.ndarray,
    typical_eta: float,
) -> np.ndarray | None:
    """Move from ``origin`` along the columns of ``directions`` until every mean is possible; None if no move does so.

    Each direction should change a typical row's eta by about 1. A row's margin is its distance from the end of the
    range, as a share of that of ``typical_eta``. The programme sees only the rows whose margins have been smallest.
    """
    ends = [(end, typical_eta - end) for end in family.eta_range if np.isfinite(end)]
    if not ends:
        return None
    directions = directions * min(abs(distance) for _, distance in ends)
    count = max(_ROWS_AT_A_TIME, 4 * directions.shape[1])

    def narrowest(rows: np.ndarray) -> np.ndarray:
        return rows[np.argsort(rows[:, 0])[:count]]

    def constraints(chunk: Chunk) -> np.ndarray:
        """Return the margins of the narrowest rows, each followed by its slopes in the directions."""
        eta = complete_eta(chunk.combine(blocks, coefficients), chunk, blocks, None)
        slopes = chunk.columns(blocks).T @ directions
        rows = np.vstack([np.column_stack([eta - end, slopes]) / distance for end, distance in ends])
        return narrowest(rows[np.unique(rows[:, 0], return_index=True)[1]])

    move, promised, known = np.zeros(directions.shape[1]), 1.0, np.empty((0, 1 + directions.shape[1]))
    for _ in range(_MOST_ROUNDS):
        coefficients = origin + directions @ move
        rows = model_frame.reduce(constraints, lambda a, b: narrowest(np.vstack([a, b])), origin.size)
        if rows[0, 0] > promised / 2:
            return coefficients
        rows[:, 0] -= rows[:, 1:] @ move
        known = np.vstack([known, rows])
        if (found := _shortest_move(known[:, 0], known[:, 1:])) is None:
            break
        move, promised = found
    return None


def _shortest_move(margins: np.ndarray, slopes: np.ndarray) -> tuple[np.ndarray, float] | None:
    """Return the shortest move that gives every row half the widest margin that all can have, and that margin."""
    from scipy.optimize import linprog  # slow to import, and few fits need it

    width, options = slopes.shape[1], {"primal_feasibility_tolerance": 1e-10}
    bounds = [(None, None)] * width + [(None, 1)]
    with_margin = np.column_stack([-slopes, np.ones(margins.size)])
    widest = linprog(np.append(np.zeros(width), -1), with_margin, margins, bounds=bounds, options=options).x
    if widest is None or (margin := float((margins + slopes @ widest[:-1]).min()) / 2) < _LEAST_MARGIN:
        return None
    margin = min(margin, 0.5)
    if width:  # the move is split into its positive and negative parts, whose sum is its length
        parts = linprog(np.ones(2 * width), np.hstack([-slopes, slopes]), margins - margin, options=options).x
        if parts is not None and (margins + slopes @ (move := parts[:width] - parts[width:])).min() > 0.9 * margin:
            return move, margin
    return widest[:-1], margin
