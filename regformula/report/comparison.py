"""Models side by side, as a paper reports them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from regformula.design.coding import has_factor
from regformula.errors import counted, listing
from regformula.fitting.fit import Fit
from regformula.formula.terms import term_label
from regformula.numerics.families import Binomial, NegativeBinomial, Poisson
from regformula.report import comparison_rows
from regformula.report.comparison_rows import Coefficient, Labels, Names
from regformula.report.glm_summary import outcome
from regformula.report.summary import shortened, undetermined, weighting
from regformula.report.table import Advice, Table, number
from regformula.report.table.numbers import Form, criterion, share, star_legend, whole
from regformula.selection.cross_validation import CrossValidation

_OTHER_CONTROLS = "other controls"
_MOST_CONTROLS = 20  # that the note names


class TableOptions(NamedTuple):
    """What the user asked of the table."""

    names: Sequence[str]
    star_levels: Sequence[float]  # from the laxest to the strictest
    keep: Names | None
    drop: Names
    labels: Mapping[str, str]
    digits: int | None


class _Row(NamedTuple):
    key: str
    label: str
    values: Sequence[float]
    form: Form
    shown: Sequence[bool]  # whether each cell is printed
    marks: Sequence[str] = ()


class _Coefficients(NamedTuple):
    """A fit's coefficients, ready for the table."""

    params: list[float]
    errors: list[float]
    marks: list[str]


def comparison_table(
    fits: Sequence[Fit], options: TableOptions, incomparable: str | None, validation: CrossValidation | None
) -> Table:
    """Return the coefficients over their standard errors, then the factors controlled for, then the statistics.

    ``incomparable`` is the reason why the fits' criteria cannot be compared, if there is one.
    """
    if incomparable is None and len({isinstance(fit.family, Binomial | Poisson) for fit in fits}) > 1:
        incomparable = "some likelihoods are probabilities of counts, and others are densities."
    labels, every = Labels(options.labels), comparison_rows.coefficients(fits, options.names)
    chosen = _chosen(fits, every, options)
    printed = [row for row in chosen if options.keep is not None or not row.collapsed]
    by_fit = [_coefficients(fit, options.star_levels) for fit in fits]
    visible = set(printed)
    above = [line for row in chosen for line in _coefficient_rows(row, fits, by_fit, labels, row in visible)]
    effects = [
        _Row(term_label(term), labels.term(term), present, _yes_or_no, [True] * len(fits))
        for term, present in comparison_rows.effects(fits, every, printed)
    ]
    if hidden := comparison_rows.other_controls(every, printed):
        present = [any(row.columns[position] is not None for row in hidden) for position in range(len(fits))]
        label = options.labels.get(_OTHER_CONTROLS, _OTHER_CONTROLS)
        effects.append(_Row(_OTHER_CONTROLS, label, present, _yes_or_no, [True] * len(fits)))
    statistics = [
        _Row(key, options.labels.get(key, key), values, form, [not np.isnan(value) for value in values])
        for key, values, form in _statistics(fits, incomparable, validation)
    ]
    taken = {row.key for row in above}
    effects = [_renamed(row, " (effects)", taken) for row in effects]
    statistics = [_renamed(row, " (fit)", taken | {row.key for row in effects}) for row in statistics]
    sections = [[row for row in section if any(row.shown)] for section in (above, effects, statistics)]
    rows, lines = [*above, *effects, *statistics], [row for section in sections for row in section]
    return Table(
        dict(zip(options.names, np.array([row.values for row in rows], float).T, strict=True)),
        [row.key for row in rows],
        heading=[
            f"{name}{':' * (name[-1:] != ')')} {shortened(fit.design.formula.text)}"
            for name, fit in zip(options.names, fits, strict=True)
        ],
        title_lines=len(fits),
        subheaders=[labels.term((fit.design.formula.response,)) for fit in fits],
        labels=[row.label for row in lines],
        shown=partial(_columns, lines, options.names),
        rules=[len(sections[0]), len(sections[0]) + len(sections[1])],
        notes=_notes(fits, options, printed, incomparable, validation) + _hidden_notes(hidden, labels),
        digits=options.digits,
    )


def _chosen(fits: Sequence[Fit], rows: list[Coefficient], options: TableOptions) -> list[Coefficient]:
    absorbed = [term for fit in fits for term in fit.design.formula.absorbed]
    dropped = set(comparison_rows.named(rows, options.drop, "drop", absorbed))
    kept = rows if options.keep is None else comparison_rows.named(rows, options.keep, "keep", absorbed)
    return [row for row in kept if row not in dropped]


def _coefficients(fit: Fit, star_levels: Sequence[float]) -> _Coefficients:
    estimates = fit.estimates
    errors, counts = np.full(estimates.params.size, np.nan), np.zeros(estimates.params.size, int)
    if fit.testable:
        errors, counts = estimates.bse, np.less.outer(estimates.pvalues, star_levels).sum(axis=1)
        counts[undetermined(fit)] = 0
    return _Coefficients(estimates.params.tolist(), errors.tolist(), ["*" * count for count in counts])


def _coefficient_rows(
    row: Coefficient, fits: Sequence[Fit], by_fit: list[_Coefficients], labels: Labels, printed: bool
) -> Iterator[_Row]:
    """Yield the row of estimates and, unless only a search found them, that of their standard errors."""
    cells = [
        (np.nan, np.nan, "") if column is None else (own.params[column], own.errors[column], own.marks[column])
        for own, column in zip(by_fit, row.columns, strict=True)
    ]
    params, errors, marks = zip(*cells, strict=True)
    held = [column is not None for column in row.columns]
    yield _Row(row.key, labels.coefficient(row), params, number, held if printed else (), marks)
    if any(is_held and fit.testable for is_held, fit in zip(held, fits, strict=True)):
        yield _Row(
            f"se({row.key})",
            "",
            errors,
            _in_parentheses,
            [not np.isnan(error) for error in errors] if printed else (),
        )


def _in_parentheses(value: float, digits: int | None) -> str:
    return f"({number(value, digits)})"


def _yes_or_no(value: float, digits: int | None) -> str:
    return "Yes" if value else "No"


def _renamed(row: _Row, suffix: str, taken: set[str]) -> _Row:
    """Keep the keys apart, as a predictor may be called n."""
    return row._replace(key=row.key + suffix, label=row.label + suffix) if row.key in taken else row


def _columns(rows: Sequence[_Row], names: Sequence[str], digits: int | None) -> dict[str, list[str]]:
    return {name: _cells(rows, position, digits) for position, name in enumerate(names)}


def _cells(rows: Sequence[_Row], position: int, digits: int | None) -> list[str]:
    return [
        row.form(row.values[position], digits) + (row.marks[position] if row.marks else "")
        if row.shown[position]
        else ""
        for row in rows
    ]


def _statistics(
    fits: Sequence[Fit], incomparable: str | None, validation: CrossValidation | None
) -> Iterator[tuple[str, list[float], Form]]:
    def each(statistic: Callable[[Fit], float], applies: Callable[[Fit], bool]) -> list[float]:
        return [statistic(fit) if applies(fit) else np.nan for fit in fits]

    yield "n", [fit.nobs for fit in fits], whole
    if any(fit.least_squares for fit in fits):
        yield "R²", each(lambda fit: fit.rsquared, lambda fit: fit.least_squares), share
        yield "adjusted R²", each(lambda fit: fit.rsquared_adj, lambda fit: fit.least_squares and fit.testable), share
    if any(fit.absorbed is not None for fit in fits):
        yield "within R²", [fit.rsquared_within for fit in fits], share
    if not all(fit.least_squares for fit in fits):
        yield "pseudo-R²", each(lambda fit: fit.rsquared, lambda fit: not fit.least_squares), share
        in_units = any(fit.family.estimates_dispersion and not fit.least_squares for fit in fits)
        deviances = each(lambda fit: fit.deviance, lambda fit: not fit.least_squares)
        yield "deviance", deviances, number if in_units else criterion
        yield "log-likelihood", each(lambda fit: fit.llf, lambda fit: not fit.least_squares), criterion
    thetas = [fit.family.theta if isinstance(fit.family, NegativeBinomial) else np.nan for fit in fits]
    if not np.isnan(thetas).all():
        yield "theta", thetas, number
    yield "AIC", each(lambda fit: fit.aic, lambda fit: fit.testable and not incomparable), criterion
    yield "BIC", each(lambda fit: fit.bic, lambda fit: fit.testable and not incomparable), criterion
    if validation is not None:
        errors = np.sqrt(validation.deviances).tolist() if validation.squared else validation.deviances
        yield _validation_name(validation), errors, number


def _validation_name(validation: CrossValidation) -> str:
    return "CV RMSE" if validation.squared else "CV deviance"


def _notes(
    fits: Sequence[Fit],
    options: TableOptions,
    printed: Sequence[Coefficient],
    incomparable: str | None,
    validation: CrossValidation | None,
) -> list[str]:
    named = dict(zip(options.names, fits, strict=True))
    notes = []
    if errors := _grouped((name, fit.estimates.covariance.description) for name, fit in named.items() if fit.testable):
        notes.append(_errors_note(errors))
        if options.star_levels:
            notes.append(star_legend(options.star_levels))
    labels = Labels(options.labels)
    for describe in (_kind, partial(_success, labels), partial(_weights, labels), _offsets):
        if groups := _grouped((name, description) for name, fit in named.items() if (description := describe(fit))):
            notes.append("; ".join(f"{names}: {description}" for description, names in groups.items()) + ".")
    if incomparable and any(fit.testable for fit in fits):
        notes.append(Advice(f"AIC and BIC are left out, as they cannot be compared: {incomparable}"))
    for position, (name, fit) in enumerate(named.items()):
        if not fit.testable:
            notes.append(f"{name} searched for its knots, so it has no standard errors, AIC or BIC.")
        if fit.least_squares and not fit.centered:
            notes.append(f"{name} has no intercept, so its R² is uncentred.")
        if fit.separation is not None:
            notes.append(f"{name} predicts some rows exactly, so some estimates are not finite: see its summary.")
        notes += _undefined_errors(name, fit, position, printed, labels)
        columns = set(undetermined(fit))
        if loose := [labels.coefficient(row) for row in printed if row.columns[position] in columns]:
            notes.append(f"{name} has collinear terms, so the data do not determine {listing(loose)}.")
    if validation is not None:
        measure = f"{_validation_name(validation)} is the {'error' if validation.squared else 'mean'} out of fold"
        notes.append(f"{measure} in {validation.folds} folds, with any search repeated in each.")
        if np.isinf(validation.deviances).any():
            notes.append("It is infinite for a model whose prediction for some row rules out what was observed.")
        if validation.original:
            notes.append(f"It is on the scale of {validation.original}: a transformed response predicts its median.")
        if validation.unscored:
            rows = counted(validation.unscored, "row")
            notes.append(f"It leaves out {rows} that some model could not predict from the others.")
    return notes


def _undefined_errors(name: str, fit: Fit, position: int, printed: Sequence[Coefficient], labels: Labels) -> list[str]:
    estimates = fit.estimates
    if not estimates.covariance.robust:
        return []
    undefined = set(np.flatnonzero(np.isnan(estimates.bse) & np.isfinite(estimates.params)).tolist())
    if not (lacking := [labels.coefficient(row) for row in printed if row.columns[position] in undefined]):
        return []
    return [f"{name} has no standard error for {listing(lacking)}: {estimates.covariance.why_undefined(1)}"]


def _hidden_notes(hidden: Sequence[Coefficient], labels: Labels) -> list[str]:
    names = dict.fromkeys(labels.coefficient(row) if has_factor(row.block) else labels.term(row.term) for row in hidden)
    return [f"Other controls: {listing(names, _MOST_CONTROLS)}."] if names else []


def _kind(fit: Fit) -> str:
    if fit.least_squares:
        return ""
    return f"{fit.family.label}, {fit.family.link.name} link" + ", by Firth's method" * (fit.method == "firth")


def _success(labels: Labels, fit: Fit) -> str:
    return "".join(line[0].lower() + line[1:] for line in outcome(fit, labels.name))


def _weights(labels: Labels, fit: Fit) -> str:
    return weighting(fit, labels.name)


def _offsets(fit: Fit) -> str:
    offsets = fit.design.formula.offsets
    return f"with {listing(offset.text for offset in offsets)}" if offsets else ""


def _grouped(descriptions: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Return each description with the list of the models' names that have it."""
    groups: dict[str, list[str]] = {}
    for name, description in descriptions:
        groups.setdefault(description, []).append(name)
    return {description: ", ".join(names) for description, names in groups.items()}


def _errors_note(errors: dict[str, str]) -> str:
    if len(errors) > 1:
        kinds = "; ".join(f"{description} in {names}" for description, names in errors.items())
        return f"Standard errors are in parentheses: {kinds}."
    (description,) = errors
    return "Standard errors are in parentheses" + ("." if description == "classical" else f", {description}.")
