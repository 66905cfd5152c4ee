"""Printing summaries and verdicts in the chosen format."""

import json

import click
import pandas as pd

from .. import schema
from ..display import escaping
from ..display.api import compare, leaks, summarize
from ..display.choice import choose, may_have_rivals, with_rivals, without_reference_costs
from ..display.tables import markdown_table, text_table
from ..display.words import headline


def echo_frame(frame: pd.DataFrame, output_format: str) -> None:
    if output_format == "json":
        click.echo(json.dumps(_records(frame), indent=2))
    else:
        click.echo(markdown_table(frame) if output_format == "markdown" else text_table(frame))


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
    """Print a run's summary, any memory pass's leaks, and with rivals the verdicts and the choice."""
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
    for position, (name, frame) in enumerate(frames.items()):
        click.echo(nl=position > 0)
        (echo_comparison if name == "comparison" else echo_frame)(frame, output_format)


def _records(frame: pd.DataFrame) -> object:
    return json.loads(frame.to_json(orient="records", date_format="iso", double_precision=15))
