"""Plain versions of the trackers on other people's solvers, for the tests and the benchmarks."""

import numpy as np
from ortools.graph.python.min_cost_flow import SimpleMinCostFlow
from scipy.optimize import linear_sum_assignment
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist


def padded_assignment_cost(before, after, gate):
    """The optimum of the dense matrix in which each source has a dummy column at the gate."""
    matrix = np.hstack([cdist(before, after), np.full((len(before), len(before)), float(gate))])
    return matrix[linear_sum_assignment(matrix)].sum()


def circulation_cost(frames, flow, c_det=None):
    """The optimum of the whole node-split graph, from cKDTree and OR-Tools, in rounded units."""
    starts = np.cumsum([0] + [len(frame) for frame in frames])
    n = int(starts[-1])
    inlets, outlets, source, sink = np.arange(n), n + np.arange(n), 2 * n, 2 * n + 1
    solver = SimpleMinCostFlow()

    def add_arcs(tails, heads, costs, capacity=1):
        rounded = np.rint(np.multiply(costs, flow.weight_scale))
        arcs = np.broadcast_arrays(np.atleast_1d(tails), heads, capacity, rounded)
        solver.add_arcs_with_capacity_and_unit_cost(*(each.astype(np.int64) for each in arcs))

    add_arcs(inlets, outlets, flow.c_det if c_det is None else c_det)
    add_arcs(source, inlets, flow.c_app)
    add_arcs(outlets, sink, flow.c_dis)
    add_arcs(source, outlets, flow.c_div)
    add_arcs(sink, source, 0, capacity=2 * n)
    for t in range(len(frames) - 1):
        distances, nearest = cKDTree(frames[t + 1]).query(
            frames[t],
            range(1, flow.n_neighbours + 1),
            distance_upper_bound=flow.max_distance * (1 + 1e-12),
            workers=-1,
        )
        near = distances <= flow.max_distance
        add_arcs(n + starts[t] + np.nonzero(near)[0], starts[t + 1] + nearest[near], distances[near])
    assert solver.solve() == solver.OPTIMAL
    return solver.optimal_cost()
