"""The greatest likelihood that one start leads to, whether some coefficients attain it or it is only a limit."""

from collections.abc import Callable

import numpy as np

from regformula.design.chunks import Chunk
from regformula.fitting.cross_products import Regressand, Times
from regformula.fitting.edge import clear_of_edge, follow_barrier
from regformula.fitting.newton import Ending, Maximum, Newton
from regformula.fitting.separation import complete_eta
from regformula.numerics.solution import solve

_DISTINCT = 1e-7  # the share of the deviance by which two maxima differ
_MOST_CROSSINGS = 5
_VANISHING = 1e-4  # of the largest response


def nearby_supremum(
    newton: Newton, start: np.ndarray | None, ceiling: float, precise: bool, fixed: np.ndarray | None = None
) -> Maximum:
    """Return the supremum that a start leads to. The arguments are those of ``Newton.maximise``."""
    return completed(newton, newton.maximise(start, ceiling, precise, fixed), precise)


def resumed_supremum(newton: Newton, earlier: Maximum, start: np.ndarray, precise: bool) -> Maximum:
    """Return the supremum that a start leads to, given an ``earlier`` one of the same columns."""
    found = newton.resume(earlier, start, precise)
    if found.ending is Ending.IMPOSSIBLE or (found.ending is Ending.STALLED and not newton.family.edges):
        found = newton.afresh(start, precise, earlier.fixed)
    return completed(newton, found, precise)


def completed(newton: Newton, found: Maximum, precise: bool) -> Maximum:
    """Carry on from where Newton's method ended, if that may be short of a limit or on the way to one."""
    family = newton.family
    if family.edges and not clear_of_edge(newton, found):
        return follow_barrier(newton, found, precise)
    if family.support != "real" or family.concave:
        return found
    if _runs_off(found) and not precise:  # a last step that is merely rough looks like one that recedes
        found = newton.resume(found, found.point.coefficients, precise=True)
    for _ in range(_MOST_CROSSINGS):
        if not (family.link.falls and _runs_off(found)):
            break
        if not is_better(beyond := newton.resume(found, _past_infinity(newton, found), precise=True), found):
            break
        found = beyond
    return found.at(found.point, Ending.EDGE) if _runs_off(found) else found


def _runs_off(found: Maximum) -> bool:
    """Tell whether a search for a real response ended because some means, and so their weights, were vanishing."""
    return found.ending is Ending.STALLED or found.receding


def is_better(one: Maximum, other: Maximum) -> bool:
    """Tell whether one search ended at a clearly lower deviance than another, or as low while only it converged."""
    deviance, rival = one.point.objective, other.point.objective
    if other.ending is Ending.STALLED and one.ending is not Ending.STALLED:
        return deviance <= rival + _DISTINCT * abs(rival)
    return deviance + _DISTINCT * abs(deviance) < rival


def coefficients_near(
    newton: Newton, found: Maximum, target: Callable[[Chunk], tuple[np.ndarray, np.ndarray]]
) -> np.ndarray:
    """Regress the linear predictors that ``target`` gives, with its weights, on the columns that a search left free."""

    def respond(chunk: Chunk, times: Times) -> Regressand:
        eta, weights = target(chunk)
        return Regressand(eta if chunk.offset is None else eta - chunk.offset, weights, 0.0)

    products = newton.layout.read(respond)
    X, precision = products.take(newton.blocks)
    held = np.where(found.columns, 0, found.coefficients)
    return held + solve(X * found.columns, products.y - X @ held, products.ones, precision).coefficients


def _past_infinity(newton: Newton, found: Maximum) -> np.ndarray:
    """Return a start at which the vanishing means have changed sign, as 1 / eta does where eta passes infinity."""
    blocks, coefficients = newton.blocks, found.point.coefficients
    largest = newton.model_frame.reduce(lambda chunk: float(np.abs(chunk.observed).max()), max, 16) or 1.0
    far = 1 / (_VANISHING * largest)

    def target(chunk: Chunk) -> tuple[np.ndarray, np.ndarray]:
        eta = complete_eta(chunk.combine(blocks, coefficients), chunk, blocks, None)
        vanishing = np.abs(eta) > far
        return np.where(vanishing, -np.sign(eta) * far, eta), np.where(vanishing, _VANISHING**3, 1)

    return coefficients_near(newton, found, target)
