"""The MARS search on arrays: against brute force, under changes that must not matter, and on awkward data."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest

from regformula import datasets
from regformula.numerics.mars import (
    Hinge,
    Problem,
    Settings,
    fit_error_model,
    importance,
    out_of_fold,
    search,
)
from regformula.numerics.mars.basis import Basis
from regformula.numerics.mars.folds import splits
from regformula.numerics.mars.forward import MAX_PARENTS
from regformula.numerics.mars.knot_grid import KnotGrid
from regformula.numerics.mars.knots import end_span, knot_ranks, tail_rows


def problem_of(X, y, weights=None, **fields):
    count = X.shape[1]
    plain = Problem(list(np.array(X.T, float)), np.array(y, float), weights, np.arange(count), np.zeros(count, bool))
    return replace(plain, **fields)


def bundled(name, response):
    data = datasets.load(name).dropna()
    return problem_of(data.drop(columns=response).to_numpy(float), data[response])


def mixed(seed, rows=150, weighted=True):
    """A continuous, a tied and a skewed column, and a factor of three levels, with bends and an interaction."""
    rng = np.random.default_rng(seed)
    x, tied, skewed = rng.normal(size=rows), rng.integers(0, 9, rows), rng.lognormal(size=rows)
    level = rng.integers(0, 3, rows)
    y = 2 * abs(x) + np.maximum(x, 0) * np.maximum(tied - 3, 0) + 2 * np.log(skewed) + (level == 1) * (2 + x)
    X = np.column_stack([x, tied, skewed, *(level == k for k in range(3))])
    weights = rng.uniform(0.2, 3, rows) if weighted else None
    variable = np.array([0, 1, 2, 3, 3, 3])
    return problem_of(X, y + rng.normal(0, 0.5, rows), weights, variable=variable, linear=variable == 3)


def noisier_at_one_level(problem):
    noise = np.random.default_rng(0).normal(0, 3, len(problem.y))
    return replace(problem, y=problem.y + noise * problem.columns[4])


def values(term, problem):
    product = np.ones(len(problem.y))
    for column, sign, knot, group, _ in term:
        x = sum(problem.columns[level] for level in group or [column])
        product = product * (np.maximum(0, sign * (x - knot)) if sign else x - knot)
    return product


def matrix(terms, problem):
    return np.column_stack([values(term, problem) for term in [(), *terms]])


def refit(terms, problem):
    """Return the coefficients, the residual sum of squares and the rank."""
    root = np.ones(len(problem.y)) if problem.weights is None else np.sqrt(problem.weights)
    X = matrix(terms, problem) * root[:, None]
    lengths = np.linalg.norm(X, axis=0) + 1e-300
    coefficients, _, rank, _ = np.linalg.lstsq(X / lengths, problem.y * root, rcond=1e-9)
    return coefficients / lengths, np.sum((problem.y * root - X / lengths @ coefficients) ** 2), rank


def complexity(terms, problem, penalty, pruning=False):
    """The manual's formula, counted afresh."""
    if penalty is not None:
        return len(terms) + 1 + penalty * len(terms) / 2
    knots = {(hinge.column, hinge.knot) for term in terms for hinge in term if hinge.sign}
    groups = [sorted(problem.variable[hinge.column] for hinge in term) for term in terms]
    pairs = {pair for group in groups for pair in itertools.combinations(group, 2)}
    choice = sum(max(0, math.log(problem.variables / (k + 1) ** 1.5)) for k in range(len(set().union(*groups))))
    factor = max(1, math.log(len(problem.y), 200)) if pruning else 1
    tails = 0
    for column, sign, *_ in (hinge for term in terms if len(term) > 1 for hinge in term):
        x = problem.columns[column] - problem.columns[column].mean()
        tails += 10 * ((sign >= 0) * x.max() ** 2 + (sign <= 0) * x.min() ** 2) / (x @ x)
    if problem.variables == 4:  # the factor of mixed()
        levels = {hinge.column for term in terms for hinge in term if problem.variable[hinge.column] == 3}
        choice += sum(max(0, math.log(3 / (k + 1) ** 2)) for k in range(len(levels)))
    return 1 + choice + tails + factor * (len(terms) + 3 * len(knots) + 6 * len(pairs))


def gcv(terms, problem, penalty, pruning=False):
    rows = len(problem.y)
    return refit(terms, problem)[1] / rows / (1 - complexity(terms, problem, penalty, pruning) / rows) ** 2


def leverage_factor(terms, problem):
    root = np.sqrt(problem.weights)
    Q = np.linalg.qr(matrix(terms, problem) * root[:, None])[0]
    resid = problem.y * root - Q @ (Q.T @ (problem.y * root))
    press = np.sum((resid / (1 - np.minimum((Q**2).sum(axis=1), 0.9))) ** 2)
    return press / np.sum((resid / (1 - Q.shape[1] / len(Q))) ** 2)


def weighted_resid(terms, problem):
    root = np.ones(len(problem.y)) if problem.weights is None else np.sqrt(problem.weights)
    return root * (problem.y - matrix(terms, problem) @ refit(terms, problem)[0])


def gcv_of_step(terms, new, problem, penalty):
    """The GCV after a step, with its gain divided by the variance that it leaves under its parent."""
    rss, after = refit(terms, problem)[1], refit(terms + new, problem)[1]
    if penalty is not None or len(new[0]) == 1:
        return gcv(terms + new, problem, penalty)
    squares, shares = weighted_resid(terms, problem) ** 2, problem.weights * values(new[0][:-1], problem) ** 2
    shares /= shares.sum()
    left = shares @ squares - (rss - after) * shares @ shares
    ratio = left / np.average(squares, weights=problem.weights)
    discount = ratio if ratio > 2 else 1
    return gcv(terms + new, problem, penalty) / after * (rss - (rss - after) / discount)


def chance_gain(term, model, grown, problem):
    """What a product in a model may gain from noise above twice the mean, by the residuals of the largest model."""
    if len(term) == 1:
        return 0.0
    root, others = np.sqrt(problem.weights), [other for other in model if other != term]
    leverage = np.sum(np.linalg.qr(matrix(grown, problem) * root[:, None])[0] ** 2, axis=1)
    squares = weighted_resid(grown, problem) ** 2 / (1 - np.minimum(leverage, 0.9))
    own = weighted_resid(others, replace(problem, y=values(term, problem)))
    excess = max(0, np.average(squares, weights=own**2) - 2 * squares.mean())
    return 2 * excess * (complexity(model, problem, None, True) - complexity(others, problem, None, True))


def possible_steps(terms, problem, degree):
    """Yield every linear term, hinge and mirrored pair that could come next, but for knots in a tail."""
    ranks = knot_ranks(len(problem.y), problem.variables, 256)
    for parent in [(), *(term for term in terms if len(term) < degree)]:
        parent = tuple(h if h.sign else h._replace(knot=problem.columns[h.column].min()) for h in parent)
        acts = values(parent, problem) != 0
        end = max(end_span(len(acts), problem.variables, bool(parent)), tail_rows(acts.sum(), bool(parent)))
        for column, x in enumerate(problem.columns):
            if problem.variable[column] in [problem.variable[hinge.column] for hinge in parent]:
                continue
            yield [(*parent, Hinge(column, 0, x.min() if parent else 0.0))]
            for knot in () if problem.linear[column] else np.unique(np.sort(x)[ranks]):
                if min(np.sum(x[acts] < knot), np.sum(x[acts] > knot)) > end:
                    pair = [(*parent, Hinge(column, sign, knot)) for sign in (1, -1)]
                    yield from (pair[:1], pair[1:], pair)


def shape(found, problem):
    """Describe the grown terms and their path without units, by the number of rows below each knot."""
    terms = [
        [(j, sign, sign and int(np.sum(problem.columns[j] < knot))) for j, sign, knot, *_ in t] for t in found.grown
    ]
    return terms, found.subsets, len(found.terms)


@pytest.mark.parametrize(
    ("problem", "degree", "penalty"),
    [
        (mixed(0, weighted=False), 1, None),
        (mixed(1), 2, None),
        (noisier_at_one_level(mixed(1)), 2, None),
        (mixed(2), 3, 0.0),
        (mixed(3), 2, 3),
    ],
)
def test_each_forward_step_beats_every_candidate_by_brute_force(problem, degree, penalty):
    grown = list(search(problem, Settings(degree, penalty=penalty, prune="none")).grown)
    assert len(grown) >= 7
    size = 0
    while size < 7:
        steps = [
            (gcv_of_step(grown[:size], new, problem, penalty), new)
            for new in possible_steps(grown[:size], problem, degree)
        ]
        steps = [(score, new) for score, new in steps if refit(grown[:size] + new, problem)[2] == 1 + size + len(new)]
        lowest = min(score for score, _ in steps)
        count = 1 + (grown[size + 1] == (*grown[size][:-1], grown[size][-1]._replace(sign=-1)))
        taken = gcv_of_step(grown[:size], grown[size : size + count], problem, penalty)
        assert taken < lowest * (1 + 1e-8), f"after {size} terms"
        size += count


@pytest.mark.parametrize(("rows", "max_knots"), [(60, 256), (9000, 8), (9000, 100)])
def test_binned_sums_equal_direct_ones_beside_far_outliers(rows, max_knots):
    problem = mixed(4, rows)
    problem.columns[0][0], problem.columns[2][1] = -1e7, 1e7
    rng = np.random.default_rng(5)
    parents, vectors = np.maximum(0, rng.normal(size=(2, rows))), rng.normal(size=(3, rows))
    slots = KnotGrid(problem, knot_ranks(rows, problem.variables, max_knots))
    hinges = np.array([values([slots.hinge(slot)], problem) for slot in range(len(slots.column))])
    hinges /= np.ptp(problem.columns, axis=1)[slots.column, None]
    direct, size = ((f(vectors)[:, None] * parents) @ hinges.T for f in (np.asarray, np.abs))
    assert np.all(np.abs(slots.products(parents, vectors) - direct) <= 1e-12 * size)
    np.testing.assert_allclose(
        slots.squares(parents, slots.products(parents, parents)[[0, 1], [0, 1]]),
        parents**2 @ hinges.T**2,
        rtol=1e-7,
    )
    low, high = np.quantile(problem.columns, [0, 1], axis=1)[:, slots.column]
    knots = np.flatnonzero((low < slots.knot) & (slots.knot < high))
    counted = np.concatenate(slots.support(parents, True)[:2], axis=1)
    np.testing.assert_array_equal(counted[:, knots], ((parents > 0) * 1.0 @ (hinges > 0).T)[:, knots])


@pytest.mark.parametrize(("rows", "penalty"), [(150, None), (600, None), (150, 2.0)])
def test_pruning_equals_refits(rows, penalty):
    problem = noisier_at_one_level(mixed(6, rows))
    found = search(problem, Settings(2, penalty=penalty))
    models = [[found.grown[position] for position in subset] for subset in found.subsets]
    assert [len(model) for model in models] == list(range(len(found.grown) + 1))
    np.testing.assert_allclose(found.rss, [refit(model, problem)[1] for model in models], rtol=1e-9)
    plain = np.array([gcv(model, problem, penalty, True) for model in models])
    factors = [
        1 if penalty else max(1, leverage_factor(model, problem) / leverage_factor([], problem)) for model in models
    ]
    chances = [0.0]
    for model, smaller in zip(models[1:], models, strict=False):
        chance = {term: 0.0 if penalty else chance_gain(term, model, found.grown, problem) for term in model}
        left = {}
        for gone in model:
            rest = [term for term in model if term != gone]
            left[gone] = gcv(rest, problem, penalty, True) * (1 + sum(map(chance.get, rest)) / refit(rest, problem)[1])
        (dropped,) = set(model) - set(smaller)
        assert left[dropped] == pytest.approx(min(left.values()), rel=1e-9)
        chances.append(chances[-1] + chance[dropped])
    assert (chances[-1] > 0) == (penalty is None)
    np.testing.assert_allclose(found.gcv, plain * factors * (1 + np.array(chances) / found.rss), rtol=1e-9)
    assert list(found.terms) == models[found.gcv.argmin()]
    assert found.gcv.min() == pytest.approx(found.rss[len(found.terms)] * rows / (rows - found.complexity) ** 2)


def test_a_hinge_that_chases_one_wild_response_is_pruned():
    kept = {None: 0, 3.0: 0}
    for rng in map(np.random.default_rng, range(30)):
        x, y = rng.lognormal(size=100), rng.normal(size=100)
        y[x.argmax()] += 12
        for penalty in kept:
            kept[penalty] += bool(search(problem_of(x[:, None], y), Settings(penalty=penalty)).terms)
    assert kept[None] < kept[3.0] - 5


def test_trees_give_the_textbook_pair():
    trees = datasets.load("trees")
    problem = problem_of(trees[["Girth"]].to_numpy(), trees["Volume"])
    terms = search(problem, Settings(max_knots=1, prune="none")).terms
    assert terms == ((Hinge(0, 1, 12.9),), (Hinge(0, -1, 12.9),))
    np.testing.assert_allclose(refit(terms, problem)[0], [24.753140, 6.145976, -3.131848], atol=1e-6)


def test_a_hinge_beside_a_spanned_line_is_the_shorter_one():
    x = np.arange(401.0)
    for flip in (1, -1):
        y = 3 * abs(x - 200) + np.maximum(0, flip * (x - 200) - 100)
        grown = search(problem_of(x[:, None], y), Settings(max_knots=3)).grown
        assert len(grown) == 3
        assert np.count_nonzero(values(grown[2], problem_of(x[:, None], y))) < 110


CHANGES = {
    "nothing": lambda p: p,
    "row order": lambda p: p.take(np.random.default_rng(0).permutation(len(p.y))),
    "timestamps": lambda p: replace(p, columns=[1e9 + 3600 * p.columns[0], 1e9 + p.columns[1], *p.columns[2:]]),
    "tiny units": lambda p: replace(p, columns=[1e-9 * x for x in p.columns[:3]] + p.columns[3:]),
    "large response": lambda p: replace(p, y=1e12 + 1e9 * p.y),
    "tiny response": lambda p: replace(p, y=1e-12 * p.y),
    "weights": lambda p: replace(p, weights=1e-7 * p.weights),
}


@pytest.mark.parametrize("change", CHANGES)
def test_the_search_is_invariant(change):
    for seed, settings in enumerate([Settings(1), Settings(2), Settings(3), Settings(2, prune="cv", folds=3)] * 3):
        problem = mixed(seed)
        changed = CHANGES[change](problem)
        assert shape(search(changed, settings), changed) == shape(search(problem, settings), problem)


def test_equal_weights_are_no_weights():
    problem = mixed(7, weighted=False)
    plain, weighted = (search(replace(problem, weights=w), Settings(2)) for w in (None, np.full(150, 4.0)))
    assert weighted.terms == plain.terms
    np.testing.assert_allclose(weighted.rss, 4 * plain.rss)


def test_folds_follow_the_rows_when_the_response_is_tied():
    problem, order = bundled("ozone", "O3"), np.random.default_rng(1).permutation(330)
    predictions = out_of_fold(problem, Settings(folds=4))
    np.testing.assert_allclose(out_of_fold(problem.take(order), Settings(folds=4)), predictions[order], atol=1e-8)
    assert not np.allclose(out_of_fold(problem, Settings(folds=4, seed=1)), predictions)


def test_cross_validation_repeats_the_whole_search():
    problem, settings = mixed(8), Settings(2, folds=3)
    predictions, found = out_of_fold(problem, settings), search(problem, replace(settings, prune="cv"))
    errors, seen = np.zeros(len(found.subsets)), []
    for training, held_out, rows in splits(problem, 3, 0):
        fold = search(training, replace(settings, prune="none"))
        models = [[fold.grown[position] for position in subset] for subset in fold.subsets]
        path = [
            matrix(model, held_out) @ refit(model, training)[0] for model in [*models, search(training, settings).terms]
        ]
        mean, sd, margin = training.y.mean(), training.y.std(), np.ptp(training.y) / 2
        low, high = (training.y.min() - margin - mean) / sd, (training.y.max() + margin - mean) / sd
        *path, chosen = np.clip(path, mean + sd * np.floor(low), mean + sd * np.ceil(high))
        np.testing.assert_allclose(predictions[rows], chosen, atol=1e-8)
        errors += [held_out.weights @ (held_out.y - path[min(k, len(path) - 1)]) ** 2 for k in range(len(errors))]
        seen.extend(rows)
        assert not set(training.y) & set(held_out.y)
    assert sorted(seen) == list(range(150))
    np.testing.assert_allclose(found.cv_error, errors / 150)
    assert len(found.terms) == errors.argmin()


def test_constant_and_duplicate_columns_are_never_used():
    problem = mixed(9, 300)
    x, tied = problem.columns[:2]
    X = np.column_stack([x, tied, np.full(300, 0.1), x, 32 + 1.8 * tied])
    for degree in (1, 2):
        found = search(problem_of(X, problem.y), Settings(degree))
        used = [hinge.column for term in found.grown for hinge in term]
        assert set(used) == {0, 1}
        assert refit(found.grown, problem_of(X, problem.y))[2] == len(found.grown) + 1


def test_a_constant_response_gives_the_intercept():
    problem = replace(mixed(10), y=np.full(150, 0.1))
    for prune in ("gcv", "cv", "none"):
        found = search(problem, Settings(2, prune=prune))
        assert (found.terms, found.stop_reason) == ((), "the response is constant")
    assert not importance(found, problem.variable).any()
    predictions = out_of_fold(problem, Settings())
    np.testing.assert_array_equal(fit_error_model(problem.y, predictions, None).limits(predictions, None, 1e-3), 0.1)


@pytest.mark.parametrize(("rows", "count"), [(10, 1), (10, 3), (15, 60)])
def test_few_rows_find_a_plain_signal(rows, count):
    rng = np.random.default_rng(11)
    X = rng.normal(size=(rows, count))
    found = search(problem_of(X, 3 * X[:, 0] + rng.normal(0, 0.05, rows)), Settings(2))
    assert found.terms == ((Hinge(0, 0, 0.0),),)


def test_awkward_data_give_independent_terms_and_finite_numbers():
    rng = np.random.default_rng(12)
    draws = [rng.standard_cauchy, rng.random, lambda n: rng.integers(0, 3, n), lambda n: rng.poisson(0.1, n)]
    for trial in range(150):
        rows, count = rng.choice([1, 2, 3, 5, 10, 30, 120]), rng.integers(0, 7)
        X = np.array([draws[rng.integers(4)](rows) for _ in range(count)]).reshape(count, rows).T
        y = X[:, :2].prod(axis=1) + draws[trial % 4](rows) * (trial % 5 > 0)
        problem = problem_of(X, y, rng.lognormal(0, 2, rows) if trial % 2 else None)
        penalty, prune = rng.choice([None, 0.0, 3.0]), rng.choice(["gcv", "cv", "none"])
        settings = Settings(rng.integers(1, 5), penalty=penalty, prune=prune, folds=3)
        found = search(problem, settings)
        assert refit(found.grown, problem)[2] == len(found.grown) + 1
        assert np.isfinite(importance(found, problem.variable)).all()
        if rows > 1:
            predictions = out_of_fold(problem, replace(settings, prune="gcv"))
            lower, upper = fit_error_model(y, predictions, problem.weights).limits(predictions, problem.weights, 0.05)
            assert np.all(np.isfinite(upper - lower) & (lower <= upper))


def test_products_respect_the_degree_and_the_allowed_pairs():
    rng = np.random.default_rng(13)
    X = rng.random((600, 5))
    problem = problem_of(X, 20 * X[:, :4].prod(axis=1) + rng.normal(0, 0.05, 600))
    for degree in (1, 2, 3, 4):
        terms = search(problem, Settings(degree)).terms
        assert max(map(len, terms)) == degree
        assert all(len({hinge.column for hinge in term}) == len(term) for term in terms)
    allowed = np.zeros((5, 5), bool)
    allowed[0, 1:] = allowed[1:, 0] = True
    grown = search(replace(problem, may_interact=allowed), Settings(3)).grown
    products = [{hinge.column for hinge in term} for term in grown if len(term) > 1]
    assert products
    assert all(len(product) == 2 and 0 in product for product in products)


def test_a_factor_with_many_levels_gets_the_terms_it_needs():
    rng = np.random.default_rng(21)
    level, x = rng.integers(0, 60, 3000), rng.normal(size=3000)
    y = rng.normal(size=60)[level] + 3 * x * (level == 7) + rng.normal(0, 0.1, 3000)
    variable = np.array([0] + [1] * 60)
    problem = problem_of(
        np.column_stack([x, level[:, None] == np.arange(60)]), y, variable=variable, linear=variable == 1
    )
    found = search(problem, Settings(2))
    assert len(found.terms) < 20
    assert found.rss[len(found.terms)] == pytest.approx(refit(found.terms, problem)[1])
    assert found.rss[len(found.terms)] / 3000 < 0.12**2


def grouped(seed, rows=1500):
    """Thirty levels of unequal size, of which the first eight share an effect and a slope."""
    rng = np.random.default_rng(seed)
    level, x = (30 * rng.random(rows) ** 1.5).astype(int), rng.normal(size=rows)
    variable, y = np.array([0] + [1] * 30), (level < 8) * (3 + x) + rng.normal(0, 0.5, rows)
    X = np.column_stack([x, level[:, None] == np.arange(30)])
    return problem_of(X, y, rng.uniform(0.5, 2, rows), variable=variable, linear=variable == 1)


def test_levels_that_share_an_effect_share_a_term():
    problem = grouped(28)
    found = search(problem, Settings(2))
    assert [[hinge.group for hinge in term] for term in found.terms[:2]] == [
        [tuple(range(1, 9))],
        [tuple(range(1, 9)), ()],
    ]
    assert len(found.terms) <= 3
    assert found.rss[len(found.terms)] == pytest.approx(refit(found.terms, problem)[1])
    shuffled = replace(problem, y=-1e6 * problem.y).take(np.random.default_rng(0).permutation(1500))
    assert search(shuffled, Settings(2)).terms == found.terms


@pytest.mark.parametrize("events", [False, True])
def test_idle_levels_are_seldom_grouped(events):
    grouped_fits = 0
    for seed in range(40):
        y = np.random.default_rng([29, seed]).normal(size=600)
        problem = replace(grouped(seed, 600), y=(y > 1.7) * 1.0 if events else y, weights=None)
        grouped_fits += any(term[0].group for term in search(problem, Settings()).terms)
    assert grouped_fits <= 6


def test_a_late_term_can_still_be_a_parent():
    rng = np.random.default_rng(22)
    X = rng.uniform(-1, 1, (1500, 45))
    y = X[:, :43] @ np.linspace(2, 1, 43) + 0.7 * X[:, 43] + X[:, 43] * X[:, 44] + rng.normal(0, 0.3, 1500)
    grown = search(problem_of(X, y, linear=np.ones(45, bool)), Settings(2)).grown
    assert grown.index((Hinge(43, 0, 0.0),)) > MAX_PARENTS
    assert [43, 44] in [[hinge.column for hinge in term] for term in grown]


def test_linear_columns_have_no_knots():
    problem = mixed(14)
    grown = search(replace(problem, linear=problem.variable != 1), Settings(2)).grown
    assert {hinge.column for term in grown for hinge in term if hinge.sign} <= {1}
    assert (Hinge(0, 0, 0.0),) in grown


@pytest.mark.parametrize("max_terms", [1, 2, 3, 4, 5])
def test_max_terms_counts_the_intercept(max_terms):
    ticks = []
    found = search(mixed(15), Settings(2, max_terms), lambda: ticks.append(1))
    assert len(found.grown) == max_terms - 1
    assert f"limit of {max_terms} term" in found.stop_reason
    assert len(found.grown) / 2 <= len(ticks) <= len(found.grown)


def test_the_default_limit_is_raised_while_the_criterion_falls():
    rng = np.random.default_rng(30)
    X = rng.uniform(-1, 1, (4000, 10))
    problem = problem_of(X, np.sin(7 * X).sum(axis=1) + rng.normal(0, 0.1, 4000))
    raised, held = search(problem, Settings()), search(problem, Settings(max_terms=31))
    assert len(held.grown) == 30 < len(raised.terms) <= 60
    assert raised.gcv.min() < 0.5 * held.gcv.min()


@pytest.mark.parametrize(("rows", "count"), [(3000, 3), (500, 10)])
def test_an_interaction_without_main_effects_is_found(rows, count):
    found = 0
    for rng in map(np.random.default_rng, range(20)):
        X = rng.uniform(-1, 1, (rows, count))
        path = search(problem_of(X, X[:, 0] * X[:, 1] + rng.normal(0, 0.1, rows)), Settings(2))
        found += path.rss[len(path.terms)] < 0.2 * path.rss[0]
    assert found >= 18


def test_a_true_product_of_skewed_columns_is_worth_its_charge():
    for rng in map(np.random.default_rng, range(10)):
        X = rng.lognormal(size=(100, 3))
        found = search(problem_of(X, X[:, 0] * X[:, 1] + rng.normal(0, 0.3, 100)), Settings(2))
        assert found.rss[len(found.terms)] < max(100 * 0.4**2, 0.001 * found.rss[0])  # it stops at an R² of 0.999


@pytest.mark.parametrize(("differing_rows", "accepted"), [(2, False), (50, True)])
def test_a_product_that_is_new_on_a_few_rows_only_is_refused(differing_rows, accepted):
    rng = np.random.default_rng(23)
    X = rng.random((100, 2))
    basis, product = Basis(problem_of(X, rng.normal(size=100))), X.prod(axis=1)
    nearly = product + 0.01 * (np.arange(100) < differing_rows)
    term = (Hinge(0, 0, 0.0), Hinge(1, 0, 0.0))
    assert basis.add(term, product / np.linalg.norm(product), 1.0)
    assert basis.add(term, nearly / np.linalg.norm(nearly), 1.0) == accepted


TAILS = {
    "long upper tail": (lambda rng, n: rng.lognormal(size=n), 1, 10),
    "long lower tail": (lambda rng, n: -rng.lognormal(size=n), -1, -10),
    "mostly zero": (lambda rng, n: rng.uniform(0, 10, n) * (rng.random(n) < 0.03), 1, 3),
}


@pytest.mark.parametrize("rows", [10_000, 60_000])
@pytest.mark.parametrize(("draw", "sign", "knot"), TAILS.values(), ids=TAILS)
def test_a_clear_bend_is_found_in_a_tail(draw, sign, knot, rows):
    rng = np.random.default_rng(24)
    x = draw(rng, rows)
    problem = problem_of(x[:, None], np.maximum(0, sign * (x - knot)) + rng.normal(0, 0.01, rows))
    found = search(problem, Settings())
    assert {hinge.knot for (hinge,) in found.terms if hinge.sign} <= set(np.sort(x)[np.abs(np.sort(x) - knot) < 0.1])
    assert found.rss[len(found.terms)] / rows < 0.011**2


def test_a_bend_is_found_in_the_tail_of_a_product():
    rng = np.random.default_rng(25)
    x, on = rng.lognormal(size=20_000), rng.random(20_000) < 0.5
    problem = problem_of(np.column_stack([on, x]), on * (1 + np.maximum(0, x - 10)) + rng.normal(0, 0.01, 20_000))
    found = search(problem, Settings(2))
    assert found.rss[len(found.terms)] < 0.001 * found.rss[0]
    assert any(len(term) == 2 and abs(max(hinge.knot for hinge in term) - 10) < 0.1 for term in found.terms)


@pytest.mark.parametrize("rows", [30, 400, 5000, 10**6])
@pytest.mark.parametrize("max_knots", [1, 16, 256])
def test_candidate_knots_are_in_order_and_within_their_number(rows, max_knots):
    ranks = knot_ranks(rows, 3, max_knots)
    assert 1 <= len(ranks) <= max_knots
    assert np.all(np.diff(ranks) > 0)
    assert end_span(rows, 3, False) < ranks[0] <= ranks[-1] < rows - 1 - end_span(rows, 3, False)


@pytest.mark.parametrize(("rows", "odd", "used"), [(200, 4, False), (200, 5, True), (15, 2, False), (15, 3, True)])
def test_no_term_rests_on_under_five_rows_or_a_fifth_of_a_tiny_sample(rows, odd, used):
    rare, noise = np.arange(rows) < odd, np.random.default_rng(26).normal(size=rows)
    for x in (rare, ~rare, 7 + rare * noise):
        found = search(problem_of(x[:, None], 100 * x + noise), Settings())
        assert bool(found.grown) == used


def test_no_product_rests_on_under_five_rows():
    position = np.arange(400)
    first, second = position < 200, position >= 197
    y = 5 * first + 100 * (first & second) + np.random.default_rng(27).normal(size=400)
    for X in (np.column_stack([first, second]), np.column_stack([first, ~second])):
        assert all(len(term) == 1 for term in search(problem_of(X, y), Settings(2)).grown)


def test_a_bend_is_found_beside_a_far_outlier():
    rng = np.random.default_rng(16)
    x = np.append(rng.uniform(0, 10, 299), 999_999_999)
    (hinge,), *_ = search(problem_of(x[:, None], np.maximum(0, 5 - x) + rng.normal(0, 0.1, 300)), Settings()).terms
    assert hinge.sign == -1
    assert hinge.knot == pytest.approx(5, abs=0.3)


@pytest.mark.parametrize("degree", [1, 2])
def test_noise_gives_the_intercept_alone(degree):
    draws = np.random.default_rng(17).normal(size=(150, 500, 6))
    assert np.mean([not search(problem_of(draw[:, 1:], draw[:, 0]), Settings(degree)).terms for draw in draws]) >= 0.8


def test_importance_sums_the_falls_along_the_path():
    rng = np.random.default_rng(18)
    X = rng.normal(size=(400, 3))
    problem = problem_of(X, X @ [1, 0, 4] + rng.normal(0, 0.1, 400))
    found = search(problem, Settings())
    assert [term[0].column for term in found.terms] == [2, 0]
    expected = [[1, 0, 2], *([100 * np.sqrt((c[1] - c[2]) / (c[0] - c[2])), 0, 100] for c in (found.gcv, found.rss))]
    np.testing.assert_allclose(importance(found, problem.variable).T, expected)


def test_intervals_follow_skewed_noise_that_grows():
    rng = np.random.default_rng(19)
    fitted, weights = rng.uniform(1, 10, 40000), rng.uniform(0.25, 4, 40000)
    y = fitted + fitted * (rng.exponential(size=40000) - 1) / np.sqrt(weights)
    errors = fit_error_model(y[:5000], fitted[:5000], weights[:5000])
    assert len(errors.quantiles) < 250
    lower, upper = errors.limits(fitted, weights, 0.2)
    for part in (fitted < 4, fitted > 7, weights < 1, weights > 3):
        assert np.mean((y > upper)[part]) == pytest.approx(0.1, abs=0.02)
        assert np.mean((y < lower)[part]) == pytest.approx(0.1, abs=0.03)


def test_intervals_keep_widening_beyond_the_observed_residuals():
    y = np.random.default_rng(20).normal(size=12)
    errors = fit_error_model(y, np.zeros(12), None)
    lower, upper = np.array([errors.limits(np.zeros(1), None, alpha) for alpha in (0.5, 2 / 13, 0.05, 1e-3)])[..., 0].T
    assert lower[2] < y.min() < lower[0] and upper[0] < y.max() < upper[2]
    assert np.all(np.diff(lower) < 0)
    assert np.all(np.diff(upper) > 0)


@pytest.mark.parametrize(("name", "response"), [("ozone", "O3"), ("airquality", "Ozone")])
def test_intervals_cover_held_out_days_and_widen_with_ozone(name, response):
    problem, settings, days = bundled(name, response), Settings(2), []
    for training, held_out, _ in splits(problem, 5, 0):
        terms = search(training, settings).terms
        fitted = matrix(terms, held_out) @ refit(terms, training)[0]
        errors = fit_error_model(training.y, out_of_fold(training, settings), None)
        days.append([fitted, held_out.y, *errors.limits(fitted, None, 0.1)])
    fitted, y, lower, upper = np.concatenate(days, axis=1)
    assert np.mean((lower <= y) & (y <= upper)) == pytest.approx(0.9, abs=2.5 * math.sqrt(0.9 * 0.1 / len(y)))
    low, high = np.quantile(fitted, [0.25, 0.75])
    assert np.mean((upper - lower)[fitted > high]) > 1.3 * np.mean((upper - lower)[fitted < low])
