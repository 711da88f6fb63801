"""What a printed MARS model says."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from regformula.errors import counted, listing
from regformula.fitting.fit import Fit
from regformula.fitting.mars import gcv, grsq
from regformula.fitting.searches import MarsSearch, PathStep, Validation
from regformula.numerics.families import Tweedie
from regformula.report import glm_summary
from regformula.report.mars_words import TermWords, level_sentences, slope_sentences
from regformula.report.summary import fit_notes, observations, shortened
from regformula.report.table import Table
from regformula.report.table.numbers import held_within, number, share, sum_of_squares

_TITLES = {"gaussian": "MARS", "binomial": "Logistic MARS"}  # any other family gives its own name


def mars_summary(fit: Fit, search: MarsSearch, validation: Validation | None, digits: int | None) -> Table:
    params = fit.estimates.params
    used = {name for node in fit.design.formula.variables for name in node.names}
    pruning = {"gcv": "GCV", "cv": "Cross-validation"}.get(search.prune)
    if search.sized:
        pruning = "n_terms"
    words = TermWords(fit.design)
    notes = [
        *slope_sentences(fit, search.segments or (), digits),
        *level_sentences(fit, digits),
        f"The forward pass stopped at {counted(search.path[0].terms, 'term')}: {search.stop_reason}.",
        (f"{pruning} kept {params.size}" if pruning else "All were kept")
        + f", in {counted(len(used), 'column')} of the data. h(e) is max(0, e).",
        *_control_notes(search),
        *words.notes(),
        *_term_notes(fit, search, digits),
        *_family_notes(fit, search, validation),
    ]
    title = _TITLES.get(fit.family.name, f"{fit.family.label} MARS")
    heading = [
        f"{title}, degree {search.degree}: {shortened(search.searched)}",
        *glm_summary.outcome(fit),
        *observations(fit),
        *_searched(fit, search),
    ]
    return Table(
        {"estimate": params} | ({"rows": search.term_rows} if search.term_rows else {}),
        fit.design.labels,
        labels=words.labels(),
        heading=heading,
        facts=partial(_facts, fit, search, validation),
        notes=notes,
        titles={"estimate": "Coefficient", "rows": "Rows"},
        blank="NaN",
        digits=digits,
    )


def _searched(fit: Fit, search: MarsSearch) -> list[str]:
    """Say so if the search did not use every row."""
    lines = []
    if search.rows != fit.rows or search.incomplete:
        lines.append(
            f'The search used only the {search.rows:,} rows complete for every candidate; missing="keep" uses all.'
        )
    if search.sample is not None:
        lines.append(f"The terms were searched on a sample of {search.sample:,} rows, and fitted on all.")
    return lines


def _control_notes(search: MarsSearch) -> Iterator[str]:
    if search.kept:
        yield f"Held in by keep: {listing(search.kept)}."
    for direction, turn in (("increasing", "falls"), ("decreasing", "rises")):
        if names := [name for name, word in search.monotone.items() if word == direction]:
            yield f"Monotone {direction}: the prediction never {turn} with {', '.join(names)}."
    if search.sample is not None:
        yield "Importance, average slopes, plots and cross-validation come from a sample too."


def _term_notes(fit: Fit, search: MarsSearch, digits: int | None) -> Iterator[str]:
    if search.term_rows:
        unit = "those" if search.term_rows[0] == fit.rows else "the observations"
        if search.term_rows[0] > fit.nobs:
            unit = "the trials"
        yield f"Rows counts {unit} on which a term is not zero."
    if (bounds := fit.stated_bounds) is not None:
        subject, limits = "Log odds", np.array(bounds[:2])  # as a probability, the upper one would print as 1
        if fit.family.name != "binomial":
            subject, limits = "Predictions", fit.family.link.inverse(limits)
        if not bounds.with_offset:
            subject += ", before the offset,"
        low, high = limits.tolist()
        yield f"{subject} are {held_within(low, high, digits or 4)}."
        if bounds.floor > -np.inf:
            yield f"With the offset, they are {held_within(bounds.floor, np.inf, digits or 4)}."


def refit_call(fit: Fit) -> str:
    """Return the call of ``glm`` that gives the same coefficients."""
    weights = "" if fit.design.weights is None else ", weights=..."
    method = ', method="firth"' * (fit.method == "firth")
    link = "" if fit.family.link.name == fit.family.links[0] else f', link="{fit.family.link.name}"'
    power = f", power={float(fit.family.power)}" if isinstance(fit.family, Tweedie) else ""
    return f'glm(fit.formula, data, "{fit.family.name}"{link}{power}{method}{weights})'


def _family_notes(fit: Fit, search: MarsSearch, validation: Validation | None) -> Iterator[str]:
    if fit.least_squares:
        if search.zeros_and_ones:
            yield 'This is least squares on zeros and ones. For probabilities, fit with family="binomial".'
        yield from fit_notes(fit)
        return
    scale = "log odds" if fit.family.name == "binomial" else "log means"
    yield f"Coefficients are {scale}, from {refit_call(fit)}."
    if fit.separation is not None:
        yield "A coefficient is not finite where the terms single out rows whose responses are all zero."
    if validation is None:
        loss = "log loss and AUC" if fit.family.name == "binomial" else "deviance"
        yield f"The search flatters these figures. summary(cv=True) adds the cross-validated {loss}."


def _facts(fit: Fit, search: MarsSearch, validation: Validation | None, digits: int | None) -> list[list[str]]:
    binomial = fit.family.name == "binomial"
    name = "R²" if fit.least_squares else "pseudo-R²"
    own = [f"{name}  {share(fit.rsquared, digits)}"]
    if fit.least_squares:
        own += [f"GCV  {sum_of_squares(gcv(fit, search), digits)}", f"GCV R²  {share(grsq(fit, search), digits)}"]
    else:
        own.append(f"Deviance  {number(fit.deviance, digits)}; null {number(fit.null_deviance, digits)}")
        own.append(f"AUC  {share(fit.auc, digits)}" * binomial)
    if validation is None:
        return [own]
    held_out = [f"Cross-validated {name}  {share(validation.rsquared, digits)}"]
    if binomial:
        held_out += [f"log loss  {share(validation.log_loss, digits)}", f"AUC  {share(validation.auc, digits)}"]
    else:
        loss = "mean squared error" if fit.least_squares else "mean deviance"
        held_out += [f"{loss}  {number(validation.deviance, digits)}", ""]
    return [own, held_out]


def path_table(fit: Fit, search: MarsSearch) -> Table:
    columns = dict(zip(PathStep._fields, zip(*search.path, strict=True), strict=True))
    names = ["terms", "ssr", "gcv", "grsq", *(["cv_error"] if search.prune == "cv" else []), "dropped"]
    heading = [f"Pruning path: the model has {counted(len(fit.design.labels), 'term')}"]
    notes = ["Terms include the intercept. The dropped term is the one that the next row lacks."]
    if not fit.least_squares:
        notes.append("ssr, gcv and grsq are of the weighted least-squares problem that stood for the likelihood.")
    return Table({name: columns[name] for name in names}, range(len(search.path)), heading=heading, notes=notes)
