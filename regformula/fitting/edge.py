"""Maxima on or near the edge of the possible means, such as a mean count of zero under the identity link.

Nothing in the likelihood keeps a mean off the edge if its response is there, so Newton's steps run into it and jam.
Moving those responses a little way inside adds a logarithmic barrier. As that move shrinks, the maximum either settles
inside the range, or closes in on the edge while its deviance tends to the least that is possible.
"""

from dataclasses import replace

import numpy as np

from regformula.design.chunks import Chunk
from regformula.fitting.newton import Ending, Maximum, Newton
from regformula.fitting.separation import complete_eta

_SHRINK = 100
_MOVES = 1 / _SHRINK ** np.arange(1.0, 6)  # as shares of the way to a typical mean
_FEWEST_MOVES = 3  # after which rounding may end the path
_CLOSE = 1e-6  # of the way to a typical mean


def clear_of_edge(newton: Newton, found: Maximum) -> bool:
    """Tell whether a search converged with every mean well away from the edge."""
    return found.ending is Ending.MAXIMUM and _clearance(newton, found) > _CLOSE


def follow_barrier(newton: Newton, found: Maximum, precise: bool) -> Maximum:
    """Go on from a search that met the edge, or that found no mean strictly within it."""
    widened = found.ending is Ending.IMPOSSIBLE
    path, start = [found], found.point.coefficients
    if not widened:  # from a jam, each step would only double the distance from the edge
        start = start + (newton.begin(start, found.fixed).coefficients - start) / 10
    for move in _MOVES:
        inner = _moved_inside(newton, move, widened)
        last = inner.resume(path[-1], start, precise=True)
        if last.ending is not Ending.MAXIMUM and len(path) > 2:  # the start was extrapolated, and may have overshot
            last = inner.resume(path[-1], path[-1].point.coefficients, precise=True)
        if last.ending is not Ending.MAXIMUM:
            last = inner.afresh(start, precise=True, fixed=found.fixed)
        if last.ending is Ending.STALLED and len(path) > _FEWEST_MOVES:
            break
        if last.ending is not Ending.MAXIMUM:
            return replace(found, ending=last.ending)
        start = last.coefficients
        if len(path) > 1:  # the path is nearly straight
            start = start + (start - path[-1].coefficients) / _SHRINK
        path.append(last)
    previous, last = path[-2:]
    if widened:
        return replace(last, ending=Ending.EDGE)
    if _clearance(newton, last) >= _clearance(newton, previous) / 2:
        inside = newton.resume(last, last.point.coefficients, precise)
        if inside.ending is Ending.MAXIMUM:
            return inside
    return last.at(newton.read(last.point.coefficients, last.direction), Ending.EDGE)


def _moved_inside(newton: Newton, share: float, widened: bool) -> Newton:
    """Return the same model with the responses on the edge moved inside, and if ``widened`` their means as well.

    That gives room to a model in which some mean can only be exactly on the edge, as at the origin of a line.
    """
    link, edges, typical_eta = newton.family.link, newton.family.edges, newton.typical_eta

    def move(chunk: Chunk) -> Chunk:
        y, on_edge = chunk.observed, np.isin(chunk.observed, edges)
        moved = replace(chunk, response=np.where(on_edge, y + share * (link.inverse(np.array(typical_eta)) - y), y))
        if not widened:
            return moved
        offset = np.zeros(chunk.size) if chunk.offset is None else chunk.offset.copy()
        offset[on_edge] += share * (typical_eta - link.apply(y[on_edge]))
        return replace(moved, offset=offset)

    model_frame = newton.model_frame
    held = None if model_frame.held is None else move(model_frame.held)
    inner = Newton(
        replace(model_frame.transformed(move), held=held), newton.blocks, newton.family, newton.mean_response
    )
    inner.most_blocked = inner.most_steps
    return inner


def _clearance(newton: Newton, found: Maximum) -> float:
    """Return the least distance of a mean from its response on the edge, as a share of a typical mean's."""
    link, edges, blocks = newton.family.link, newton.family.edges, newton.blocks
    typical, coefficients, direction = link.inverse(np.array(newton.typical_eta)), found.coefficients, found.direction

    def least(chunk: Chunk) -> float:
        eta = complete_eta(chunk.combine(blocks, coefficients), chunk, blocks, direction)
        on_edge = np.isin(chunk.observed, edges)
        y = chunk.observed[on_edge]
        return float(np.min((link.inverse(eta[on_edge]) - y) / (typical - y), initial=np.inf))

    return newton.model_frame.reduce(least, min, 16)
