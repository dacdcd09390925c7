"""The task dependency graph."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

import networkx as nx

_Edge = TypeVar("_Edge", bound=tuple[Hashable, Hashable])


def find_cycle(needs: Mapping[str, Iterable[str]], through: Iterable[str] | None = None) -> list[str]:
    """A path along dependencies that ends where it starts, such as `[a, b, a]`; empty if there is none.

    `needs` maps each task to those that it waits for. `through` limits the search to cycles with one of these tasks.
    """
    graph: nx.DiGraph[str] = nx.DiGraph((task, needed) for task, all_needed in needs.items() for needed in all_needed)
    knots = {task: knot for knot in nx.strongly_connected_components(graph) for task in knot}
    for task in needs if through is None else through:
        for needed in needs.get(task, ()):
            if needed in knots[task]:
                return [task, *nx.shortest_path(graph, needed, task)]
    return []


def edges_in_cycles(edges: Sequence[_Edge]) -> list[_Edge]:
    """Those of the pairs (a task, and one that it waits for) that lie on a cycle."""
    graph: nx.DiGraph[Hashable] = nx.DiGraph(edges)
    knots = {task: knot for knot in nx.strongly_connected_components(graph) for task in knot}
    return [edge for edge in edges if edge[1] in knots[edge[0]]]
