"""What may leave with a model, in a file or a pickled estimator: nothing that gives back a row."""

from dataclasses import replace

from regformula.data.selector import used_entries
from regformula.design.design import Design
from regformula.design.model_frame import ModelFrame
from regformula.fitting.fit import Fit
from regformula.fitting.withheld import withhold_exposed


def shareable(fit: Fit, model_frame: ModelFrame | None) -> Fit:
    """Return the fit as others may have it. One that has no rows went through this when it lost them."""
    if model_frame is not None:
        fit = withhold_exposed(fit, model_frame)
    return replace(fit, design=for_prediction(fit.design), within=None)


def for_prediction(design: Design) -> Design:
    """Keep what predictions need. The subset and the clusters may have learnt about single rows."""
    evaluated = [*design.variables, *design.formula.offsets, *design.formula.absorbed_variables]
    if design.weights is not None:
        evaluated.append(design.weights.node)
    with_response = [*evaluated, design.formula.response]  # whose constants are needed to undo it
    names = {name for node in with_response for name in node.names}
    constants = design.learnt.shareable(with_response).constants
    return replace(
        design,
        inputs={name: kind for name, kind in design.inputs.items() if name in names},
        learnt=replace(design.learnt.shareable(evaluated), constants=constants),
        env={name: item for name, item in used_entries(design.env, with_response).items() if callable(item)},
    )
