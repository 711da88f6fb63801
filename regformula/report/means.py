"""The words of the tables of means, pairs and slopes: what each row is, and what was averaged or held."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from regformula.design.inputs import Inputs, Setting, input_name
from regformula.errors import counted, listing
from regformula.fitting.fit import Fit
from regformula.formula.terms import term_label
from regformula.formula.tree import Node
from regformula.formula.value import LOGICAL_LEVELS
from regformula.inference.linear_combinations import IntervalEstimates
from regformula.inference.means import Means, Pairs
from regformula.inference.slopes import Slopes
from regformula.numerics.multiplicity import Adjustment
from regformula.report.summary import dropped_rows
from regformula.report.table import Advice
from regformula.report.table.keyed import key_text
from regformula.report.table.numbers import confidence_level

_OPERATOR = re.compile(r"[-+*/]")


def response_name(fit: Fit, on_link: bool = False) -> str:
    """Say what a mean is of: the response, its probability, or either under the link."""
    name, link = fit.design.formula.response.text, fit.family.link.name
    if fit.design.outcomes not in ((), LOGICAL_LEVELS):
        name = f"P({name} = {fit.design.outcomes[1]})"
    elif fit.family.support == "successes":
        name = "P(success)" if name.startswith("cbind(") else f"P({name})"
    return f"{link}({name})" if on_link and link != "identity" else name


def values_of(settings: Iterable[Setting]) -> str:
    return listing(f"{setting.name} = {key_text(setting.keys()[0])}" for setting in settings)


def grid_notes(means: Means) -> list[str]:
    """Say what was done with the inputs that the rows do not show."""
    grid, shown = means.grid, {*means.of, *means.by}
    others = [setting for node, setting in grid.settings.items() if node not in shown]
    averaged = [setting.name for setting in others if setting.size > 1]
    at_means = [setting for setting in others if setting.source == "mean"]
    chosen = [setting for setting in others if setting.size == 1 and setting.source != "mean"]
    notes = [
        f"Averaged with equal weights over {listing(averaged)}." if averaged else "",
        f"Held at the mean: {values_of(at_means)}." if at_means else "",
        f"Held at {values_of(chosen)}." if chosen else "",
        *(
            f"{input_name(inner)} is nested in {listing(map(input_name, outers))}."
            for inner, outers in grid.nests.items()
        ),
        offset_note(means),
    ]
    return [note for note in notes if note]


def offset_note(means: Means) -> str:
    left_out = [offset.text for offset in means.fit.design.formula.offsets if offset not in means.grid.offsets]
    rates = ", so these are rates per unit of exposure" if means.fit.family.link.name == "log" else ""
    return f"At {listing(left_out)} = 0{rates}." if left_out else ""


def _interaction_notes(means: Means) -> list[str]:
    grid, shown = means.grid, {*means.of, *means.by}
    averaged: dict[str, None] = {}
    held: dict[str, None] = {}
    crossings = []
    for term in means.fit.design.formula.terms:
        inputs = grid.inputs_of(term)
        if not set(inputs) & set(means.of):
            continue
        for setting in (grid.settings[node] for node in inputs if node not in shown and node not in grid.nests):
            if setting.size > 1:
                averaged[setting.name] = None
                crossings.append(term_label(term))
            elif setting.source == "mean":
                held[setting.name] = None
    notes = []
    if averaged:
        notes.append(f"These average over the interaction {listing(dict.fromkeys(crossings))}, and may hide it.")
        notes.append(Advice(f"To see it, name {listing(averaged)} in by=."))
    if held:
        notes.append(f"Through an interaction, the differences change with {listing(held)}.")
        notes.append(Advice("Choose values with at=."))
    return notes


def _number_notes(means: Means) -> list[str]:
    settings = (means.grid.settings[node] for node in (*means.of, *means.by))
    return [
        Advice(f"{name} is a number, so it is at its mean. Choose values with at=, or fit factor({name}).")
        for name in (setting.name for setting in settings if setting.source == "mean")
    ]


def _confounded_notes(fit: Fit, nodes: Iterable[Node]) -> list[str]:
    if not (names := [input_name(node) for node in nodes if fit.is_confounded(node)]):
        return []
    others = "other terms" if fit.absorbed is None else "the absorbed effects or other terms"
    return [
        f"NaN: {others} determine {listing(names)} on every row, so the data cannot tell its own effect from theirs. "
        "Read its interaction in the summary instead."
    ]


def _gap_notes(means: Means, estimates: IntervalEstimates) -> list[str]:
    """Explain what is missing among estimates on the scale of the link."""
    fit, estimate = means.fit, estimates.estimate
    covariance = fit.estimates.covariance
    notes = [f"Standard errors {covariance.description}."] if covariance.robust else []
    if np.isnan(estimate).any():
        notes += _confounded_notes(fit, means.of) or [
            "NaN: the data cannot determine it, as it takes in an empty cell, or the formula has no value there."
        ]
    if np.isinf(estimate).any():
        notes.append("Separation takes some estimates to their limit, where they have no standard error.")
        notes.append(Advice("One separated level takes any average over it there too. Leave it out with at=."))
    if covariance.robust and (np.isfinite(estimate) & np.isnan(estimates.std_error)).any():
        notes.append(f"Some estimates have no standard error: {covariance.why_undefined(1)}")
    return notes + dropped_rows(fit)


def _level(fit: Fit, alpha: float) -> str:
    df = fit.estimates.df
    return f"{confidence_level(alpha)} intervals" + ("" if df == np.inf else f" on {df:,.0f} df")


def means_notes(means: Means, on_link: IntervalEstimates, alpha: float, back_transformed: bool) -> list[str]:
    fit = means.fit
    origin = f", found for {response_name(fit, on_link=True)} and transformed back" if back_transformed else ""
    return [
        f"{_level(fit, alpha)}{origin}.",
        *grid_notes(means),
        *_number_notes(means),
        *_interaction_notes(means),
        *_gap_notes(means, on_link),
    ]


def pairs_notes(means: Means, pairs: Pairs, adjust: Adjustment, alpha: float, ratios: bool) -> list[str]:
    fit, sizes = means.fit, sorted(set(pairs.families) - {0})
    family = counted(sizes[0], "comparison") if len(sizes) == 1 else "the comparisons"
    family += f" within each {' and '.join(map(input_name, means.by))}" if len(pairs.families) > 1 else ""
    if not sizes or sizes == [1]:
        method = "A lone comparison needs no adjustment" + " within its group" * (len(pairs.families) > 1)
    elif adjust == "none":
        method = f"Not adjusted for {family}"
    else:
        method = f"Adjusted by {adjust.title()}'s method for {family}"
        method += "; the intervals by Bonferroni's" * (adjust == "holm")
    return [
        f"{_level(fit, alpha)}. {method}.",
        *([f"Tested as differences in {response_name(fit, on_link=True)}."] if ratios else []),
        *(note for note in grid_notes(means) if note != offset_note(means)),
        *_number_notes(means),
        *_interaction_notes(means),
        *_gap_notes(means, pairs.differences),
    ]


def level_names(*keys: Sequence[Any]) -> list[str]:
    """Name each combination of some variables' values so that it can stand on one side of a minus sign."""
    names = (" ".join(map(key_text, values)) for values in zip(*keys, strict=True))
    return [f"({name})" if _OPERATOR.search(name) else name for name in names]


def slope_labels(slopes: Slopes) -> list[str]:
    levels = {each.node: level_names(each.levels.keys()) for each in slopes.focals if each.levels is not None}
    return [
        input_name(node) + (f": {levels[node][level]} - {levels[node][0]}" if node in levels else "")
        for (node, *_), level in slopes.effects
    ]


def _lacks_variances(fit: Fit) -> bool:
    covariance = fit.estimates.covariance
    return bool(covariance.clusters or covariance.gaps)


def slopes_notes(fit: Fit, inputs: Inputs, slopes: Slopes, by: Sequence[Node], alpha: float) -> list[str]:
    design = fit.design
    numbers = [focal.node for focal in slopes.focals if focal.levels is None]
    given = [setting.name for setting in slopes.settings if setting.source == "given"]
    groups = [input_name(node) for node in by if input_name(node) not in given]
    dates = [node.value for node in numbers if design.inputs[node.value] == "date"]
    factors = (each.node for each in (*design.variables.values(), *design.sources) if each.kind == "factor")
    jumps = [factor.text for factor in factors if set(inputs.columns_of([factor])) & set(numbers)]
    sloping = {focal.node for (focal, _), slope in zip(slopes.effects, slopes.estimate, strict=True) if slope}
    flat = [input_name(node) for node in numbers if node not in sloping]
    kinds = ["per unit of a number"] * bool(numbers)
    kinds += ["from a factor's baseline to each level"] * (len(numbers) < len(slopes.focals))
    notes = [
        f"The change in {response_name(fit)} {', and '.join(kinds)}, averaged over the rows of "
        + (f"each {' and '.join(groups)}" if groups else "the fit")
        + (f", with {' and '.join(given)} set as shown." if given else "."),
        f"{listing(dates)}: per day." if dates else "",
        f"The fit is flat along {listing(flat)}, between any jumps." if flat else "",
        f"Slopes leave out the jumps of {listing(jumps)}." if jumps else "",
    ]
    if not fit.testable:
        notes.append("There are no standard errors, as they would ignore the search for knots.")
    else:
        notes.append(f"{_level(fit, alpha)}, by the delta method.")
        covariance = fit.estimates.covariance
        notes.append(f"Standard errors {covariance.description}." if covariance.robust else "")
        if (np.isfinite(slopes.estimate) & np.isnan(slopes.std_error)).any() and fit.df_resid:
            cause = covariance.why_undefined(1) if _lacks_variances(fit) else "separation takes them to their limit."
            notes.append(f"Some estimates have no standard error: {cause}")
    notes += _confounded_notes(fit, (focal.node for focal in slopes.focals))
    explained = [fit.is_confounded(focal.node) for focal, _ in slopes.effects]
    if np.isnan(slopes.estimate[np.logical_not(explained)]).any():
        notes.append("NaN: the data cannot determine it, as with an empty cell, or it is infinite on some row.")
    return [note for note in notes if note] + dropped_rows(fit)
