"""The section on how each system behaves in use."""

from collections.abc import Iterator

from ... import schema
from ...display.behaviour import MEANINGS, behaviour_layout, behaviours_in
from ...display.grid import Layout
from ...plot.charts.behaviours import behaviours as draw_behaviours
from .. import outputs
from ..data import ReportData
from ..outputs import Output


def behaviours(data: ReportData) -> Iterator[Output]:
    if not data.samples[schema.CASE].eq(schema.EVALUATE_BEHAVIOUR).any():
        return
    if not (names := behaviours_in(data.summary)):
        return
    table = behaviour_layout(data.summary)
    yield outputs.heading("Behaviour")
    yield from map(outputs.paragraph, table.lead)
    yield from outputs.chart_or_reason("behaviours", lambda: draw_behaviours(data.samples))
    yield outputs.folded(
        "What passes each behaviour", [outputs.facts((name, MEANINGS[name]) for name in names)]
    )
    yield outputs.folded("The same as a table", [outputs.layout(Layout(table.grids, table.notes))])
