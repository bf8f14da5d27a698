"""The solver against independent routes to the same answers: dense algebra, a full LP and a QP."""

from itertools import combinations

import h5py
import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.optimize import LinearConstraint, linprog, minimize

from actloc.errors import UserError
from actloc.solver import HISTORY_COLUMNS, Bag, Constraints, Ridge, feasible, oracle, projection, ridge, solve
from actloc.solver.constraints import tabulate

TIGHT = {"tolerance": 1e-10, "relative_tolerance": np.inf}


def linear_constraints(videos):
    """Row sums, bag totals and bounds, over the flattened assignments of all videos."""
    allowed = np.concatenate([video.allowed for video in videos])
    totals = []
    for video in videos:
        cells = np.zeros((len(video.bags), *video.allowed.shape))
        for index, bag in enumerate(video.bags):
            cells[index, list(bag.rows), bag.label] = 1
        totals.append(cells.reshape(len(video.bags), video.allowed.size))
    sums = np.kron(np.eye(len(allowed)), np.ones(allowed.shape[1]))
    return sums, block_diag(*totals), [(0, int(cell)) for cell in allowed.ravel()]


def linear_program(costs, videos):
    sums, totals, bounds = linear_constraints(videos)
    scale = np.abs(costs).max() or 1
    options = {"dual_feasibility_tolerance": 1e-10}
    result = linprog(
        costs.ravel() / scale,
        -totals,
        -np.ones(len(totals)),
        sums,
        np.ones(len(sums)),
        bounds,
        options=options,
    )
    return result.fun * scale if result.success else None


def holds(video):
    return linear_program(np.zeros(video.allowed.shape), [video]) is not None


def residual_matrix(features, regularization):
    """B such that the objective is trace(YᵀBY) / 2M."""
    count = len(features)
    left, singular, _ = np.linalg.svd(features - features.mean(axis=0), full_matrices=False)
    return np.eye(count) - 1 / count - left * (singular**2 / (singular**2 + count * regularization)) @ left.T


def quadratic_program(features, videos, regularization):
    sums, totals, bounds = linear_constraints(videos)
    live = np.array([upper > 0 for _, upper in bounds])
    hessian = np.kron(residual_matrix(features, regularization), np.eye(videos[0].allowed.shape[1]))
    hessian = hessian[live][:, live]
    constraints = [LinearConstraint(sums[:, live], 1, 1)]
    if len(totals):
        constraints.append(LinearConstraint(totals[:, live], 1 - 1e-10))  # SLSQP stalls without any room
    result = minimize(
        lambda y: (y @ hessian @ y / 2, hessian @ y),
        np.full(live.sum(), 0.5),
        jac=True,
        method="SLSQP",
        bounds=[(0, None)] * live.sum(),
        constraints=constraints,
        options={"ftol": 1e-13, "maxiter": 2000},
    )
    return result.fun / len(features)


def assert_truthful(solution, features, videos, regularization, error=1e-10):
    """The point is feasible, and the classifier, objective and gap reported are those of that point."""
    features, point = np.asarray(features, dtype=float), solution.assignments
    sums, totals, bounds = linear_constraints(videos)
    assert np.abs(sums @ point.ravel() - 1).max() < 1e-9
    assert (totals @ point.ravel() > 1 - 1e-9).all()
    assert point.min() >= 0
    assert not point.ravel()[[upper == 0 for _, upper in bounds]].any()

    gradient = residual_matrix(features, regularization) @ point / len(point)
    residuals = features @ solution.weights + solution.bias - point
    direct = (
        np.square(residuals).sum() / (2 * len(point)) + regularization * np.square(solution.weights).sum() / 2
    )
    assert solution.objective == pytest.approx(direct, abs=error)
    assert solution.objective == pytest.approx(np.sum(gradient * point) / 2, abs=error)
    assert solution.gap == pytest.approx(
        np.sum(gradient * point) - linear_program(gradient, videos), abs=error
    )


def random_video(random, labels, bag_count, tracklets=None):
    """Forced rows, rows without background, and bags that overlap, compete or are empty."""
    tracklets = tracklets or random.integers(2, 8)
    allowed = random.random((tracklets, labels)) < 0.7
    allowed[~allowed.any(axis=1), -1] = True
    bags = [
        Bag(random.integers(labels), random.integers(tracklets, size=random.integers(1, tracklets + 2)))
        for _ in range(bag_count)
    ]
    return Constraints(allowed, bags)


def random_problem(seed):
    random = np.random.default_rng(seed)
    labels = 2 + seed % 3
    videos = [feasible(random_video(random, labels, random.integers(7)))[0] for _ in range(3)]
    videos.insert(seed % 4, Constraints(np.zeros((0, labels), dtype=bool), []))
    count = sum(len(video.allowed) for video in videos)
    features = random.normal(size=(count, [2, 5, 40, 3][seed % 4])) + 3
    if seed % 2:
        features = np.column_stack([features, features[:, 0], np.full(count, 7.0)])
    return features, videos, [1e-4, 1e-2, 1, 0.1, 1e-2][seed % 5]


def everything_allowed(tracklets, labels, bags, name=""):
    return Constraints(np.ones((tracklets, labels), dtype=bool), bags, name)


@pytest.mark.parametrize("seed", range(60))
def test_reaches_the_optimum_of_a_qp_solver(seed):
    features, videos, regularization = random_problem(seed)
    solution = solve(features, videos, regularization, **TIGHT)
    assert solution.converged
    assert_truthful(solution, features, videos, regularization)
    assert solution.objective == pytest.approx(quadratic_program(features, videos, regularization), abs=1e-8)


@pytest.mark.parametrize("method", ["corrective", "bcfw"])
@pytest.mark.parametrize("seed", range(20))
def test_a_run_cut_short_is_feasible_and_reports_its_true_gap(seed, method):
    features, videos, regularization = random_problem(seed)
    solution = solve(features, videos, regularization, method=method, tolerance=0, max_steps=seed % 7)
    assert solution.history[-1, HISTORY_COLUMNS.index("steps")] <= seed % 7
    assert solution.converged == (solution.gap == 0)
    assert_truthful(solution, features, videos, regularization)


@pytest.mark.parametrize("seed", [1, 3, 4, 7, 8])
def test_bcfw_descends_to_the_same_optimum(seed):
    features, videos, regularization = random_problem(seed)
    solution = solve(
        features, videos, regularization, method="bcfw", tolerance=1e-3, relative_tolerance=np.inf
    )
    assert solution.converged
    assert (np.diff(solution.history[:, HISTORY_COLUMNS.index("objective")]) < 1e-14).all()
    assert (
        -1e-8 < solution.objective - quadratic_program(features, videos, regularization) < solution.gap + 1e-8
    )


def test_a_bcfw_step_stops_at_the_lowest_point_of_its_line():
    features = np.random.default_rng(0).normal(size=(12, 3))
    videos = [everything_allowed(12, 3, [Bag(0, range(4)), Bag(1, range(2, 9))])]
    before, after = (solve(features, videos, method="bcfw", max_steps=steps).assignments for steps in (0, 1))
    gradient = residual_matrix(features, 1e-4) @ after
    assert np.abs(after - before).max() > 1e-3
    assert np.sum(gradient * (after - before)) == pytest.approx(0, abs=1e-12)


def test_bags_that_only_fractions_can_fill():
    pairs = [[0, 1], [1, 2], [0, 2]]
    video = everything_allowed(3, 3, [Bag(label, rows) for label in (0, 1) for rows in pairs])
    assert feasible(video)[1] == []
    assert solve(np.eye(3), [video]).assignments == pytest.approx(np.tile([0.5, 0.5, 0], (3, 1)), abs=1e-9)


@pytest.mark.parametrize("largest_matching", [oracle.LARGEST_MATCHING, 0])
@pytest.mark.parametrize("seed", range(8))
def test_labels_compete_for_the_rows_of_time_units(seed, largest_matching, monkeypatch):
    monkeypatch.setattr(oracle, "LARGEST_MATCHING", largest_matching)
    random = np.random.default_rng(seed)
    bags = [Bag(label, rows) for label in range(3) for rows in random.permutation(12).reshape(4, 3)]
    videos = [everything_allowed(12, 4, [*bags, Bag(0, range(12))]), random_video(random, 4, 0, tracklets=9)]
    features = random.normal(size=(21, 4))
    for max_steps in (0, 4, None):
        assert_truthful(solve(features, videos, max_steps=max_steps), features, videos, 1e-4)


def test_stays_feasible_when_projections_run_out_of_sweeps():
    # Each bag can only take from its neighbour, so a shortfall travels slowly down the chain.
    length = int(3 * projection.MOST_SWEEPS**0.5)
    videos = [everything_allowed(length + 1, 2, [Bag(row % 2, [row, row + 1]) for row in range(length)])]
    videos[0].bags.append(Bag(1, [0]))
    allowed, bags = tabulate(videos[0], "chain")
    assert (
        projection.project(np.tile([0.0, 1.0], (length + 1, 1)), allowed, bags, np.zeros(len(bags))) is None
    )
    features = np.random.default_rng(0).normal(size=(length + 1, 3))
    assert_truthful(solve(features, videos, max_steps=3), features, videos, 1e-4)


def test_the_default_rule_is_both_absolute_and_relative():
    features = np.random.default_rng(0).normal(size=(6000, 60))
    videos = [
        Constraints(np.tile([i % 2, 1 - i % 2, 1], (1000, 1)), [Bag(1 - i % 2, range(1000))])
        for i in range(6)
    ]
    seen = []
    solution = solve(features, videos, callback=seen.append)
    met = [step.gap <= min(1e-5, 0.05 * step.objective) for step in seen]
    assert met == [False] * (len(seen) - 1) + [True]
    assert seen[-2].gap < 1e-5
    assert np.array_equal(solution.history, seen)
    assert seen[-1][1:] == (solution.objective, solution.gap)


def test_more_features_than_tracklets_need_few_passes():
    features = 10 * np.random.default_rng(0).normal(size=(20, 100))
    videos = [
        everything_allowed(12, 3, [Bag(0, [0, 1]), Bag(1, [1, 2])]),
        Constraints(np.eye(3)[[2] * 8], []),
    ]
    solution = solve(features, videos, max_steps=100)
    assert solution.converged
    assert_truthful(solution, features, videos, 1e-4, error=1e-13)


def test_an_optimum_of_zero_ends_the_run():
    features = np.random.default_rng(0).normal(size=(30, 3))
    solution = solve(features, [everything_allowed(30, 3, [Bag(0, range(4)), Bag(1, range(9))])], 1.0)
    assert solution.converged
    assert solution.objective < 1e-11


@pytest.mark.parametrize("labels", [1, 3])
@pytest.mark.parametrize("method", ["corrective", "bcfw"])
def test_forced_labels_alone_are_ridge_regression(method, labels):
    random = np.random.default_rng(0)
    features, targets = random.normal(size=(20, 4)), np.eye(labels)[random.integers(labels, size=20)]
    videos = [Constraints(targets > 0, [Bag(0, range(20))])]
    solution = solve(features, videos, 0.1, method=method)
    assert solution.converged
    assert_truthful(solution, features, videos, 0.1)


def test_the_seed_decides_the_answer():
    features, videos, _ = random_problem(4)
    first, again, other = (
        solve(features, videos, method="bcfw", max_steps=40, seed=seed) for seed in (1, 1, 2)
    )
    assert np.array_equal(first.assignments, again.assignments)
    assert np.array_equal(first.history, again.history)
    assert not np.array_equal(first.assignments, other.assignments)


@pytest.fixture
def as_if_large(monkeypatch):
    monkeypatch.setattr(ridge, "CHUNK_VALUES", 50)
    monkeypatch.setattr(ridge, "KEPT_BYTES", 0)
    monkeypatch.setattr(ridge, "CHEAP_GRAM", 0)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_streams_from_hdf5_and_leaves_arrays_alone(dtype, tmp_path, as_if_large):
    random = np.random.default_rng(0)
    videos = [feasible(random_video(random, 6, 5, tracklets=20))[0] for _ in range(4)]
    features = random.random((80, 7)).astype(dtype)
    features.flags.writeable = False
    with h5py.File(tmp_path / "features.h5", "w") as file:
        streamed = solve(file.create_dataset("features", data=features), videos)
    assert_truthful(streamed, features, videos, 1e-4, error=1e-10 if dtype is np.float64 else 1e-6)
    assert streamed.assignments == pytest.approx(solve(Ridge(features), videos).assignments, abs=1e-6)


@pytest.mark.parametrize(
    ("scale", "offset", "dtype"), [(1, 1, np.float32), (1, 1e4, np.float64), (1e3, 0, np.float64)]
)
def test_ridge_matches_least_squares_in_the_precision_it_needs(scale, offset, dtype, as_if_large):
    random = np.random.default_rng(0)
    features = (random.normal(size=(200, 5)) * scale + offset).astype(np.float32)[:, [0, 1, 2, 3, 4, 4]]
    targets = random.normal(size=(200, 4))
    design = np.block([[features, np.ones((200, 1))], [np.sqrt(200 * 0.01) * np.eye(6), np.zeros((6, 1))]])
    expected = np.linalg.lstsq(design, np.vstack([targets, np.zeros((6, 4))]))[0]
    model = Ridge(features, 0.01)
    weights, bias = model.fit(targets)
    assert model.dtype == dtype
    assert weights == pytest.approx(expected[:-1], abs=1e-5)
    assert model.predict(weights, bias) == pytest.approx(design[:200] @ expected, abs=1e-5)


def test_a_ridge_brings_its_own_regularization():
    features, videos, _ = random_problem(1)
    assert_truthful(solve(Ridge(features, 0.5), videos), features, videos, 0.5)
    with pytest.raises(ValueError, match="regularization"):
        solve(Ridge(features, 0.5), videos, 0.1)


@pytest.mark.parametrize("seed", range(40))
def test_feasible_gives_up_the_fewest_bags(seed):
    video = random_video(np.random.default_rng(seed), 4, 6, tracklets=2 + seed % 3)
    repaired, given_up = feasible(video)
    assert [id(bag) for bag in repaired.bags] == [
        id(b) for i, b in enumerate(video.bags) if i not in given_up
    ]
    assert holds(repaired)
    if given_up:
        larger = combinations(video.bags, len(repaired.bags) + 1)
        assert not any(holds(Constraints(video.allowed, bags)) for bags in larger)
        with pytest.raises(UserError, match="Video 0"):
            solve(np.eye(len(video.allowed)), [video])


def test_feasible_gives_up_empty_bags_and_keeps_the_name():
    repaired, given_up = feasible(everything_allowed(0, 2, [Bag(0, [])], "nobody"))
    assert (repaired.bags, repaired.name, given_up) == ([], "nobody", [0])


@pytest.mark.parametrize(
    ("video", "message"),
    [
        (everything_allowed(1, 3, [Bag(0, [0]), Bag(1, [0])], "crowded"), "'crowded'.*more than"),
        (everything_allowed(1, 3, [Bag(0, [])]), "Video 1: bag 0 has no tracklet"),
        (everything_allowed(1, 3, [Bag(0, [-1])]), "Video 1: bag 0 names row -1"),
        (everything_allowed(1, 3, [Bag(3, [0])]), "Video 1: bag 0 has the label 3"),
        (everything_allowed(1, 3, [Bag(0, [True])]), "Video 1.*integer indices"),
        (everything_allowed(1, 2, []), "Video 1.*2 columns"),
        (everything_allowed(2, 3, []), "cover 4 tracklets.*3 rows"),
        (Constraints(np.zeros((1, 3), dtype=bool), []), "Video 1: tracklet 0 is allowed no label"),
    ],
)
def test_bad_constraints_are_named(video, message):
    with pytest.raises(UserError, match=message):
        solve(np.eye(3), [everything_allowed(2, 3, []), video])


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize(("row", "message"), [(3, "'a'.*tracklet 3 "), (30, "'c'.*tracklet 0 ")])
def test_non_finite_features_are_named(value, row, message, as_if_large):
    features = np.ones((40, 4), dtype=np.float32)
    features[row, 2] = value
    videos = [everything_allowed(count, 2, [], name) for count, name in [(30, "a"), (0, "b"), (10, "c")]]
    with pytest.raises(UserError, match=message):
        solve(features, videos)


def test_a_few_bags_over_many_rows_are_matched_among_their_best_rows(monkeypatch):
    random = np.random.default_rng(0)
    costs = np.pad(random.random((200, 1)) + 0.01 * random.random((200, 4)), [(0, 0), (0, 1)])
    video = tabulate(Constraints(np.ones((200, 5), bool), [Bag(label, range(200)) for label in range(4)]), "")
    among_all = oracle.cheapest_vertex(costs, *video)
    monkeypatch.setattr(oracle, "LARGEST_MATCHING", 64)
    monkeypatch.delattr(oracle, "_fill_by_linear_program")
    assert np.array_equal(oracle.cheapest_vertex(costs, *video), among_all)
