"""Printing summaries and verdicts in the chosen format."""

import json

import click
import pandas as pd

from .. import metrics, schema
from ..display import escaping
from ..display.api import compare, leaks, summarize
from ..display.choice import choose, may_have_rivals, with_rivals, without_reference_costs
from ..display.grid import Layout
from ..display.tables import layout_markdown, layout_text, markdown_table, text_table
from ..display.words import headline


def echo_frame(frame: pd.DataFrame, output_format: str) -> None:
    if output_format == "json":
        click.echo(json.dumps(_records(frame), indent=2))
    else:
        click.echo(markdown_table(frame) if output_format == "markdown" else text_table(frame))


def echo_layout(layout: Layout, output_format: str) -> None:
    click.echo(f"{(layout_markdown if output_format == 'markdown' else layout_text)(layout)}\n")


def echo_sentences(sentences: list[str], output_format: str) -> None:
    if sentences:
        lines = (
            [f"- {escaping.markdown(line)}" for line in sentences]
            if output_format == "markdown"
            else sentences
        )
        click.echo("\n".join(["", *lines]), err=output_format == "json")


def echo_comparison(comparison: pd.DataFrame, output_format: str) -> None:
    echo_frame(comparison, output_format)
    if output_format != "json":
        echo_sentences(headline(comparison), output_format)


def has_rivals(samples: pd.DataFrame) -> bool:
    keys = [schema.CASE, schema.PHASE, *schema.param_columns(samples)]
    return bool(samples.groupby(keys, observed=True, dropna=False)[schema.CANDIDATE].nunique().max() > 1)


def echo_run(samples: pd.DataFrame, baseline: str | None, output_format: str) -> None:
    """Print a run's choice or, if it has none or a baseline is named, its summary and any verdicts.

    JSON has them all. A memory pass's leaks are always printed.
    """
    frames = {"summary": summarize(samples)}
    if samples[schema.PHASE].eq(schema.MEMORY).any():
        frames["leaks"] = leaks(samples)
    if has_rivals(samples):
        frames["comparison"] = without_reference_costs(compare(samples, baseline), samples)
    if may_have_rivals(samples) and len(chosen := with_rivals(choose(samples))):
        frames["choice"] = chosen
    if output_format == "json":
        click.echo(json.dumps({name: _records(frame) for name, frame in frames.items()}, indent=2))
        return
    if samples[schema.CASE].eq(schema.EVALUATE_BEHAVIOUR).all():  # the table says it all, by behaviour
        frames = {"summary": frames["summary"]}
    elif baseline is None and "choice" in frames:
        # One verdict on each pair: a choice needs more evidence than a comparison, so the two can differ.
        summary, choice = frames["summary"], frames.pop("choice")
        covered = {*choice[schema.CASE], *metrics.filling_cases(summary)}
        others = {
            "summary": summary[~summary[schema.CASE].isin(covered)],
            "leaks": frames.get("leaks", choice[:0]),
        }
        frames = {"choice": choice} | {name: frame for name, frame in others.items() if len(frame)}
    else:
        frames.pop("choice", None)
    for position, (name, frame) in enumerate(frames.items()):
        click.echo(nl=position > 0)
        (echo_comparison if name == "comparison" else echo_frame)(frame, output_format)


def _records(frame: pd.DataFrame) -> object:
    return json.loads(frame.to_json(orient="records", date_format="iso", double_precision=15))
