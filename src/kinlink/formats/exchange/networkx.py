"""Tracks as a networkx graph, and back."""

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from kinlink.core.errors import MissingColumn
from kinlink.core.extras import needs_extra
from kinlink.core.tracks import Tracks
from kinlink.formats.exchange.plain import (
    as_saved,
    forward_tracks,
    plain_points,
    plain_record,
    series_of,
    with_derived,
    without_derived,
)

if TYPE_CHECKING:
    import networkx  # type: ignore[import-untyped, unused-ignore]


def to_networkx(tracks: Tracks) -> "networkx.DiGraph[int]":
    """Return a graph of the rows, with the columns as attributes and links from earlier to later."""
    with needs_extra("networkx"):
        import networkx

    table = with_derived(tracks)
    graph: networkx.DiGraph[int] = networkx.DiGraph(kinlink=plain_record(tracks, table))
    graph.add_nodes_from(enumerate(table.iter_rows(named=True)))
    links = tracks.edges.T.tolist()
    if tracks.confidence is None:
        graph.add_edges_from(zip(*links, strict=True))
    else:
        graph.add_weighted_edges_from(zip(*links, tracks.confidence.tolist(), strict=True), "confidence")
    return graph


def from_networkx(graph: "networkx.Graph[Any]") -> Tracks:
    """Return the tracks of a graph whose nodes have ``frame`` (or ``t``, ``time``), (``z``,) ``y``, ``x``.

    Rows are in the order of the nodes. Unless they are the rows' numbers, a column ``node`` names them.
    """
    nodes = [values for _, values in graph.nodes(data=True)]
    names = dict.fromkeys(name for values in nodes for name in values) if nodes else ("frame", "y", "x")
    time = next((name for name in ("frame", "t", "time") if name in names), None)
    if time is None or "x" not in names or "y" not in names:
        raise MissingColumn(f"The nodes have only: {', '.join(map(str, names))}. Give them frame, y and x.")
    cells = {name: [values.get(name) for values in nodes] for name in names}
    rows = {node: row for row, node in enumerate(graph)}
    if any(node != row for node, row in rows.items()):
        cells.setdefault("node", list(graph))
    table = pl.DataFrame([series_of(str(name), np.fromiter(each, object)) for name, each in cells.items()])
    record = graph.graph.get("kinlink", {})
    points = plain_points(without_derived(table.rename({time: "frame"})))
    # Going by each node's predecessors keeps the main link of a merge first.
    links = list(getattr(graph, "in_edges", graph.edges)(data="confidence", default=np.nan))
    edges = np.array([(rows[source], rows[target]) for source, target, _ in links], np.int64).reshape(-1, 2)
    confidence = np.array([value for _, _, value in links], np.float64)
    return forward_tracks(
        as_saved(points, record),
        edges,
        None if np.isnan(confidence).all() else confidence,
        record.get("settings"),
    )
