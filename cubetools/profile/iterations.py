"""Lists clustered iterations one by one, as CubeLib does.

Score-P keeps one subtree for each cluster of similar iterations, and records which cluster each
iteration of each process went to. An iteration gets the mean of its cluster.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from cubetools.arrays import Floats, Ints, Mask
from cubetools.errors import InputError
from cubetools.profile.calltree import CallTree
from cubetools.profile.metric import Metric, Rows
from cubetools.profile.profile import Profile
from cubetools.profile.region import Region

_MOST_NODES = 5_000_000


def list_iterations(profile: Profile) -> Profile:
    """The profile with a node `iteration=N`, from 0, in place of each cluster."""
    loop, cluster_of = _read_mapping(profile)
    tree = profile.tree
    source = _merged_paths(profile, loop)
    is_on_path = [(source[np.unique(clusters)] >= 0).any(axis=0) for clusters in cluster_of]
    _check_size(profile, sum(map(np.count_nonzero, is_on_path)))
    iteration, path = np.nonzero(is_on_path)
    # For each node of the new tree, the stored one that it copies.
    model = np.r_[: loop + 1, source.max(axis=0)[path], tree.end[loop] : len(tree)]
    number = np.arange(len(model)) - (loop + 1)
    is_new = (number >= 0) & (number < len(path))

    _, process = np.unique(profile.locations.rank, return_inverse=True)
    # How many iterations went to each cluster on each process.
    members = np.zeros((len(source), cluster_of.shape[1]))
    np.add.at(members, (cluster_of, np.arange(cluster_of.shape[1])), 1)

    def read(stored: Rows, metric: Metric, nodes: Ints) -> Floats:
        new = number[nodes[is_new[nodes]]]
        cluster = cluster_of[iteration[new]][:, process]
        origin = np.repeat(model[nodes, None], len(process), axis=1)
        origin[is_new[nodes]] = source[cluster, path[new, None]]
        needed, row = np.unique(np.maximum(origin, 0), return_inverse=True)
        block = np.take_along_axis(stored.read(needed), row.reshape(origin.shape), axis=0)
        block[origin < 0] = metric.neutral
        if metric.combines_by == "sum":
            block[is_new[nodes]] /= members[cluster, process]
        return block

    def rows(metric: Metric) -> Rows:
        everywhere = np.ones(len(model), bool)
        return Rows(everywhere, len(process), partial(read, profile.rows(metric), metric))

    listed = _listed_tree(tree, model, is_new, loop + 1 + np.flatnonzero(path == 0))
    attributes = {**profile.attributes, "CLUSTERING": "LISTED"}
    return replace(profile, tree=listed, rows=rows, attributes=attributes)


def _read_mapping(profile: Profile) -> tuple[int, Ints]:
    """The loop's node, and as iterations × processes the number of each one's cluster."""
    attributes, tree = profile.attributes, profile.tree
    if attributes.get("CLUSTERING") != "ON":
        raise InputError(f"{profile.path} has no clustered iterations to list.")
    try:
        (loop,) = np.flatnonzero(tree.ids == int(attributes["CLUSTER ROOT CNODE ID"])).tolist()
        number = {each: at for at, each in enumerate(tree.ids[tree.children(loop)].tolist())}
        cluster_of = np.array(
            [
                [number[int(each)] for each in attributes[f"CLUSTER MAPPING {at}"].split(",")]
                for at in range(int(attributes["CLUSTER ITERATION COUNT"]))
            ],
            np.int64,
        )
        if cluster_of.shape[1:] != np.unique(profile.locations.rank).shape:
            raise ValueError("it does not have one entry for each process")
    except (KeyError, ValueError, OverflowError) as error:
        raise InputError(
            f"{profile.path}: the mapping from iterations to clusters is damaged ({error}). "
            "The clusters themselves can be shown."
        ) from error
    return loop, cluster_of


def _merged_paths(profile: Profile, loop: int) -> Ints:
    """Each cluster's node, or -1, on each call path that any cluster has, depth first."""
    tree = profile.tree
    clusters = tree.children(loop)
    callees: list[dict[str, int]] = [{}]
    path_of = dict.fromkeys(clusters.tolist(), 0)
    for node in range(loop + 1, tree.end[loop]):
        if node not in path_of:
            key = f"{tree.region[node]} {tree.names[node]}"
            path_of[node] = callees[path_of[int(tree.parent[node])]].setdefault(key, len(callees))
            if path_of[node] == len(callees):
                callees.append({})
    order, pending = [], [0]
    while pending:
        order.append(pending.pop())
        pending += reversed(callees[order[-1]].values())
    _check_size(profile, len(clusters) * len(order))
    source = np.full((len(clusters), len(order)), -1)
    nodes = np.array(list(path_of))
    source[clusters.searchsorted(nodes, "right") - 1, list(path_of.values())] = nodes
    return source[:, order]


def _check_size(profile: Profile, nodes: int) -> None:
    if nodes > _MOST_NODES:
        raise InputError(
            f"{profile.path} would have over {_MOST_NODES:,} call paths with its iterations "
            "listed. The clusters themselves can be shown."
        )


def _listed_tree(tree: CallTree, model: Ints, is_new: Mask, iterations: Ints) -> CallTree:
    listed = tree.take(model, tree.level[model])
    listed.region[iterations] = len(tree.regions) + np.arange(len(iterations))
    listed.ids[is_new] = tree.ids.max() + 1 + np.arange(np.count_nonzero(is_new))
    named = (Region(f"iteration={at}", "user", "iteration") for at in range(len(iterations)))
    noted = sorted(listed.parameters.keys() - iterations.tolist())
    parameters = {node: listed.parameters[node] for node in noted}
    return replace(listed, regions=[*tree.regions, *named], parameters=parameters)
