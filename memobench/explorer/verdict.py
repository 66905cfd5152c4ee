"""What the magic shows: the answer, the figures, and a small chart."""

import pandas as pd
from IPython.display import display

from .. import columns, schema
from ..display.api import compare, summarize
from ..display.styled import Table, paragraphs
from ..display.words import headline
from ..errors import MemobenchError
from .details import error_counts


def show_verdict(samples: pd.DataFrame, labels: dict[str, str], *, kept_as: str, with_chart: bool) -> None:
    samples = samples.assign(**{schema.CANDIDATE: samples[schema.CANDIDATE].map(labels)})
    answer: list[str] = []
    notes: list[str] = []
    if samples[schema.CANDIDATE].nunique() > 1:
        try:
            comparison = compare(samples)
        except MemobenchError as error:
            answer = [str(error)]
        else:
            answer = headline(comparison.assign(**{schema.CASE: ""}))
            notes = [f"Note: {note}" for note in dict.fromkeys(comparison[columns.NOTE]) if note]
    notes += [f"{label} is {name}" for name, label in labels.items() if label != name]
    notes.append(f"The samples are kept as {kept_as}.")
    tables = [Table(summarize(samples).assign(**{schema.CASE: ""}))]
    if not samples[schema.OK].all():
        tables.append(Table(error_counts(samples).drop(columns=schema.CASE)))

    html = f'<div style="font-weight:600">{paragraphs(answer)}</div>'
    html += "".join(table.to_html() for table in tables) + paragraphs(notes, small=True)
    text = "\n\n".join(filter(None, ("\n".join(answer), *map(str, tables), "\n".join(notes))))
    display({"text/html": html, "text/plain": text}, raw=True)
    if with_chart and samples[schema.OK].any():
        from ..plot.charts.distribution import distribution
        from ..plot.figures import offscreen, show

        with offscreen():
            show(distribution(samples), pixels_per_inch=88)
