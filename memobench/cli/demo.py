"""`memobench demo`: whole systems, their behaviour and one of their parts, with no key and no download."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from ..protocols import Chat, Memory, Question
from ..turns import turn_text
from .measuring import tokenizers_named
from .options import RESULTS, default_place, format_option, run_options

_CONTEXT_TOKENS = 200  # the sample conversations are short, so only a small budget tells systems apart


class RecentTurns:
    """Returns the latest turns, whatever is asked."""

    def __init__(self) -> None:
        self.memories: list[Memory] = []

    def remember(self, chat: Chat) -> None:
        self.memories += [Memory(turn_text(turn, chat.time), [turn.id]) for turn in chat.turns]

    def retrieve(self, question: Question, top_k: int) -> list[Memory]:
        return self.memories[::-1][:top_k]


@click.command()
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help=f"The folder of the samples and reports. [default: {RESULTS}/demo]",
)
@run_options(processes=6)
@format_option
def demo(out: Path | None, output_format: str, **settings: Any) -> None:
    """Choose between small memory systems, test their behaviour, compare two tokenizers, and write reports.

    The options of a run apply to the tokenizers, and so does the output as JSON.
    """
    import memobench as mb

    from ..display.choice import decisions
    from ..display.grid import Layout
    from ..experiment.outcome import ensure_not_interrupted, ensure_saved
    from .output import echo_layout, echo_run

    out, is_json = out or default_place("demo"), output_format == "json"
    if not is_json:  # which must stay one document
        _whole_systems(out, output_format)
    suite = mb.workloads.retrieval(tokenizers_named(["porter", "plain"]), mb.corpora.sample())
    samples = mb.run(suite, save_to=out / "samples.parquet", **settings)
    ensure_saved(samples)
    ensure_not_interrupted(samples)
    if is_json:
        echo_run(samples, None, output_format)
    else:
        decision = decisions(mb.choose(samples))[0]
        echo_layout(
            Layout([], [], [f"Of two tokenizers: {decision.headline} {decision.grounds}"]), output_format
        )
        page = mb.report(out / "evaluation", out / "evaluation/report", texts=True)
        click.echo(f"Report on the systems: {page}", err=output_format != "text")
    click.echo(f"Report on the tokenizers: {mb.report(samples, out)}", err=output_format != "text")


def _whole_systems(out: Path, output_format: str) -> None:
    import memobench as mb

    from ..display.behaviour import behaviour_layout
    from ..display.choice import choice_layout
    from .output import echo_layout

    trigram = {"trigram": mb.adapters.SqliteMemory(tokenizer="trigram")}
    systems, chats = {"recent": RecentTurns, **trigram}, mb.corpora.sample_conversations()
    samples = mb.evaluate(
        systems,
        chats,
        out=out / "evaluation",
        context_tokens=_CONTEXT_TOKENS,
        fresh=[*systems, "bm25"],
        progress=False,
    )
    echo_layout(choice_layout(mb.choose(samples)), output_format)
    checks = mb.evaluate(trigram, mb.corpora.scenarios(), out=out / "behaviour", progress=False)
    table = behaviour_layout(mb.summarize(checks))
    echo_layout(replace(table, notes=()), output_format)
