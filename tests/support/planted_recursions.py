"""Recursions whose every task is known, and a work-stealing replay that gives the true answer."""

import heapq
import random
from collections import deque
from dataclasses import dataclass

import numpy as np

from tests.support.cube_writer import (
    MAX_TIME,
    MIN_TIME,
    TIME,
    VISITS,
    Node,
    omp,
    task_holder,
    write_cube,
)


@dataclass
class Planted:
    """Task 0 is the call outside any task, at depth -1. Parents come before their children."""

    parent: np.ndarray
    depth: np.ndarray
    own: np.ndarray
    size: np.ndarray | None = None

    @property
    def merged(self):
        merged = self.own.copy()
        for depth in range(self.depth.max(), -1, -1):
            np.add.at(merged, self.parent[self.depth == depth], merged[self.depth == depth])
        return merged

    def cut(self, cutoff):
        kept = self.depth < cutoff
        own = np.where(self.depth == cutoff - 1, self.merged, self.own)
        return Planted(self.parent[kept], self.depth[kept], own[kept])

    def cut_by_size(self, threshold):
        is_split = self.size >= threshold
        kept = np.append(True, is_split[self.parent[1:]])
        parent = np.append(-1, (np.cumsum(kept) - 1)[self.parent[kept][1:]])
        own = np.where(is_split, self.own, self.merged)
        return Planted(parent, self.depth[kept], own[kept], self.size[kept])


def grow(start, split, work, total_s=1.0):
    """`split(state)` lists a task's children, and `work(state, is_leaf)` weighs its own work."""
    parent, depth, own, states = [], [], [], []
    pending = deque([(start, -1, -1)])
    while pending:
        state, above, level = pending.popleft()
        children = split(state)
        pending += [(child, len(parent), level + 1) for child in children]
        parent.append(above)
        depth.append(level)
        states.append(state)
        own.append(work(state, not children))
    return Planted(
        np.array(parent), np.array(depth), np.array(own) * total_s / sum(own), np.array(states)
    )


def uneven(shares, leaves=4000, total_s=1.0):
    def split(size):
        return [size * share for share in shares] if size > 1 else []

    return grow(leaves, split, lambda size, is_leaf: size if is_leaf else 0.01, total_s)


def quicksort(seed, leaves=4000, total_s=1.0):
    draw = random.Random(seed).random

    def split(size):
        return [size * (pivot := draw()), size * (1 - pivot)] if size > 1 else []

    return grow(leaves, split, lambda size, is_leaf: size * (6 if is_leaf else 1), total_s)


def search(seed, width=7, levels=8, total_s=1.0):
    """Backtracking: most candidates fail at once, the more of them the deeper it gets."""
    draw = random.Random(seed).random

    def split(level):
        return [level + 1] * width if draw() < (1 - level / levels) ** 1.3 else []

    return grow(0, split, lambda level, is_leaf: 1, total_s)


def replay(planted, threads, cost_s, seed=0):
    """The time on threads that run their newest task first and steal another's oldest."""
    children = [[] for _ in planted.parent]
    for task, above in enumerate(planted.parent[1:].tolist(), 1):
        children[above].append(task)
    own, shuffle = planted.own.tolist(), random.Random(seed).shuffle
    queues, idle = [deque() for _ in range(threads)], list(range(1, threads))
    running, now = [(own[0], 0, 0)], 0.0
    while running:
        now, thread, task = heapq.heappop(running)
        shuffle(children[task])
        queues[thread] += children[task]
        idle.append(thread)
        while idle and (victims := [queue for queue in queues if queue]):
            thread = idle.pop()
            shuffle(victims)
            task = queues[thread].pop() if queues[thread] else victims[0].popleft()
            heapq.heappush(running, (now + cost_s + own[task], thread, task))
    return now


def write_profile(
    path, planted, creation_s, threads=2, ranks=1, rounds=1, first_depth=0, idle=0.0, tag="depth"
):
    """A profile as Score-P writes it, with the work spread evenly over the threads."""
    place, share = "solve.c:10", rounds / threads
    on_master = np.tile([rounds] + [0] * (threads - 1), ranks)

    def spread(count):
        return np.tile([(count * rounds + at) // threads for at in range(threads)], ranks)

    def creating(count):
        return omp("create task", place, count * creation_s * share, spread(count))

    tags, whole = [], 0.0
    values = first_depth + planted.depth * (-1 if tag == "levels left" else 1)
    if tag == "size":
        unit = 2 ** np.maximum(np.frexp(planted.size)[1] - 3, 0)
        values = (planted.size // unit * unit).astype(int)
    children = np.bincount(planted.parent[1:], minlength=len(values))
    for value in np.unique(values[1:]):
        inside = (values == value) & (planted.depth >= 0)
        own, below = planted.own[inside], int(children[inside].sum())
        name = f"{'size' if tag == 'size' else 'depth'}={value}"
        node = Node(name, own.sum() * share, spread(len(own)))
        node.role = node.paradigm = "user"
        node.metrics = {"min_time": own.min(), "max_time": own.max()}
        node.children = [creating(below)] if below else []
        tags.append(node)
        whole += (own.sum() + below * creation_s) * share
    tasks, first = len(planted.own) - 1, int((planted.depth == 0).sum())
    tree = omp("task", place, 0.0, spread(tasks), tags)
    tree.metrics = {"min_time": planted.own[1:].min(), "max_time": planted.own[1:].max()}
    start = omp("create task", place, on_master * first * creation_s, on_master * first)
    stub = omp("task", place, whole, spread(tasks))
    barrier = omp("implicit barrier", "solve.c:30", idle * whole, rounds, [stub])
    single = omp("single sblock", "solve.c:28", 0.0, on_master, [start])
    parallel = omp("parallel", "solve.c:27", 0.0, rounds, [single, barrier])
    root = Node("solver", 0.0, on_master // rounds, [task_holder(tree), parallel])
    return write_cube(path, root, ranks, threads, (VISITS, TIME, MIN_TIME, MAX_TIME))
