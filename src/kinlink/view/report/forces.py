"""The report's part on forces: their figure and totals, ahead of the displacements that they came from."""

from base64 import b64encode
from io import BytesIO
from typing import Any

from kinlink.mechanics.tractions import Forces, ForceSeries
from kinlink.mechanics.tractions.forces import FIELD
from kinlink.view.forces import forces_figure

_MOST_ROWS = 500


def with_forces(content: dict[str, Any], result: Forces | ForceSeries) -> dict[str, Any]:
    """Return the ``content`` of the page for ``result.matches``, with the forces added."""
    frames = list(result) if isinstance(result, ForceSeries) else [result]
    shown = result.strongest if isinstance(result, ForceSeries) else result
    picture = BytesIO()
    forces_figure(result).savefig(picture, format="png", dpi=150)
    figure = {
        "title": "Forces",
        "caption": _caption(shown, len(frames)),
        "src": f"data:image/png;base64,{b64encode(picture.getvalue()).decode()}",
        "table": _table(frames),
    }
    gel = {
        "young_modulus (Pa)": shown.gel.young_modulus,
        "poisson_ratio": shown.gel.poisson_ratio,
        "thickness (µm)": shown.gel.thickness,
    }
    return content | {
        "figures": [figure],
        "tiles": [*list(shown.described().items())[:2], *content["tiles"]],
        "alert": " ".join(filter(None, (content.get("alert"), shown.doubt))),
        "summary": [*shown.summary(), *content["summary"]],
        "settings": [
            *((name, f"{value:g}") for name, value in gel.items() if value is not None),
            *content["settings"],
        ],
    }


def _caption(shown: Forces, n_frames: int) -> str:
    where = "of the cell on the gel" if shown.shape else "of the cell inside the gel, seen along z"
    which = (
        f" The rest of this page shows frame {shown.matches.frame}, the strongest." if n_frames > 1 else ""
    )
    errors = "Each ± is one standard deviation, and leaves out any error in the gel's stiffness."
    return f"The forces {where}. {errors}{which}"


def _table(frames: list[Forces]) -> dict[str, Any]:
    parts = [(each, label) for each in frames for label in (FIELD, *each.cells)]
    rows = [
        ({} if each.matches.frame is None else {"frame": str(each.matches.frame)})
        | ({"cell": "whole field" if label == FIELD else str(label)} if each.mask else {})
        | each.described(label)
        for each, label in parts[:: -(-len(parts) // _MOST_ROWS)]
    ]
    return {"head": list(rows[0]), "rows": [list(row.values()) for row in rows]}
