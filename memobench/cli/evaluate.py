"""`memobench evaluate`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..errors import MemobenchError
from .options import (
    RESULTS,
    check_baseline,
    dask_client,
    default_place,
    format_option,
)
from .systems import MODEL_FORMS, SystemOptions, system_options

if TYPE_CHECKING:
    import pandas as pd

_FILE = click.Path(dir_okay=False, path_type=Path)
_SYSTEM_OPTIONS = ("model", "embedder", "base_url", "price", "embedder_price", "python", "postgres")


@click.command()
@click.argument("data", type=click.Path(path_type=Path), required=False)
@click.option("--questions", type=_FILE, help="A table of questions, for chats or notes of your own.")
@click.option("--errata", type=_FILE, help="The questions whose gold answers are in doubt.")
@click.option("--category", "categories", multiple=True, help="Ask only this kind of question; repeatable.")
@click.option("--max-conversations", type=int, metavar="N", help="Draw this many conversations.")
@click.option("--max-questions", type=int, metavar="N", help="Draw this many questions in all.")
@click.option("--behaviour", "behaviours", multiple=True, help="Of the scenarios, only this one; repeatable.")
@click.option(
    "--checks", type=int, metavar="N", help="The scenarios' checks of each behaviour. [default: 20]"
)
@system_options
@click.option(
    "--control",
    "controls",
    multiple=True,
    metavar="NAME",
    help='"no memory", "bm25", "gold evidence", "full context" or "none"; repeatable. [default: the first 3]',
)
@click.option("--reader", metavar="MODEL", help=f"{MODEL_FORMS}. Without one, the context is scored.")
@click.option("--judge", metavar="MODEL", help="Labels the reader's answers.")
@click.option("--base-url", metavar="URL", help="An OpenAI-compatible server, for the openai: models.")
@click.option("--price", type=(float, float), metavar="IN OUT", help="Theirs, in USD per million tokens.")
@click.option("--reader-prompt", type=_FILE, help="A template in place of ours.")
@click.option("--judge-prompt", type=_FILE, help="A template in place of ours.")
@click.option(
    "--context-tokens",
    type=int,
    multiple=True,
    default=[2000],
    show_default=True,
    help="The reader's budget; repeat it to try several.",
)
@click.option("--top-k", type=int, default=50, show_default=True, help="The memories asked for.")
@click.option("--repeats", type=int, default=1, show_default=True, help="Build each memory this often.")
@click.option("--until", type=click.Choice(["verdict"]), help="Stop a candidate once it is surely worse.")
@click.option("--concurrency", type=int, default=1, show_default=True, help="Calls at once.")
@click.option("--dask", metavar="ADDRESS", help="Make the calls on this Dask scheduler's workers.")
@click.option("--timeout", type=float, default=600, show_default=True, help="Seconds that one call may take.")
@click.option("--max-cost-usd", type=float, help="Stop, unfinished, before spending more.")
@click.option("--dry-run", is_flag=True, help="Make no call; print the calls, tokens and cost to come.")
@click.option("--fresh", multiple=True, metavar="NAME", help="Run this candidate or model again; repeatable.")
@click.option("--seed", type=int, default=0, help="For the draws and the order of candidates.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help=f"The folder of the journal, samples and report. [default: {RESULTS}/evaluate]",
)
@click.option(
    "--baseline",
    metavar="NAME",
    help="Print how each candidate compares with this one, in place of the choice.",
)
@click.option("--report/--no-report", default=True, help="Write a report into the folder.")
@format_option
def evaluate(
    data: Path | None,
    questions: Path | None,
    errata: Path | None,
    categories: tuple[str, ...],
    max_conversations: int | None,
    max_questions: int | None,
    behaviours: tuple[str, ...],
    checks: int | None,
    entries: tuple[str, ...],
    controls: tuple[str, ...],
    dask: str | None,
    out: Path | None,
    baseline: str | None,
    report: bool,
    output_format: str,
    **settings: Any,
) -> None:
    """Evaluate memory systems on DATA: LoCoMo, LongMemEval or your own chats. [default: the sample]

    With "scenarios" as DATA, test how they behave in use: updates, forgetting, users, restarts and more.

    The same command again goes on where it stopped. An unfinished run exits with 1.
    """
    from .. import corpora
    from ..evaluation import api
    from ..evaluation.controls import chosen_controls
    from ..evaluation.data import as_data
    from ..files.text import read_text
    from .output import echo_frame, echo_sentences

    named = SystemOptions(
        settings["reader"], settings["judge"], **{name: settings.pop(name) for name in _SYSTEM_OPTIONS}
    )
    candidates = named.candidates(entries)
    chats: corpora.Conversations | corpora.Scenarios
    if data == Path("scenarios") and not (questions and data.exists()):
        if questions or errata or max_conversations or max_questions:
            raise MemobenchError(
                "scenarios bring their own questions; narrow them with --behaviour or --checks"
            )
        size = {} if checks is None else {"n": checks}
        chats = corpora.scenarios([*behaviours, *categories] or None, **size, seed=settings["seed"])
    elif behaviours or checks is not None:
        raise MemobenchError(
            '--behaviour and --checks are for scenarios; write "memobench evaluate scenarios"'
        )
    else:
        chats = corpora.conversations(
            data or corpora.sample_conversations(), questions=questions, errata=errata
        )
        chats = chats.select(
            conversations=max_conversations,
            categories=categories or None,
            questions=max_questions,
            seed=settings["seed"],
        )
    wanted = [name for name in controls if name != "none"] if controls else None
    check_baseline(baseline, [*candidates, *chosen_controls(wanted, as_data(chats), [*candidates])])
    settings |= {role: named.chat_model(settings[role]) for role in ("reader", "judge")}
    settings |= {
        name: read_text(path) for name in ("reader_prompt", "judge_prompt") if (path := settings[name])
    }
    out = out or (RESULTS / "evaluate" if settings["dry_run"] else default_place("evaluate"))
    with dask_client(dask) as executor:
        frame = api.evaluate(candidates, chats, controls=wanted, out=out, executor=executor, **settings)
    if settings["dry_run"]:
        echo_frame(frame, output_format)
        echo_sentences([_total_cost(frame)], output_format)
    else:
        _present(frame, out, baseline, output_format, report=report)


def _total_cost(estimate: pd.DataFrame) -> str:
    from .. import schema
    from ..display.units import format_value
    from ..evaluation.estimate import STAGE

    costs = estimate[schema.COST_USD]
    unknown = ", ".join(estimate[STAGE][costs.isna()].unique())
    besides = f", without the stages whose cost is unknown ({unknown})" if unknown else ""
    return f"In all: up to about {format_value(schema.COST_USD, costs.sum())}{besides}."


def _present(
    samples: pd.DataFrame, out: Path, baseline: str | None, output_format: str, *, report: bool
) -> None:
    from .. import schema
    from .output import echo_run, has_rivals

    aside = output_format != "text"
    if output_format == "json" and baseline is None and samples[schema.CANDIDATE].eq("bm25").any():
        baseline = "bm25"
    finished = not samples[schema.STOPPING].eq(schema.UNFINISHED).any()
    # A run that its cap stopped at once has nothing to sum up.
    measured = samples[schema.DURATION_MS].notna() & samples[schema.CASE].ne(schema.EVALUATE_INGEST)
    if finished or measured.groupby(samples[schema.CANDIDATE], observed=True).any().all():
        echo_run(samples, baseline, output_format)
    click.echo(f"\nSamples: {out}", err=aside)
    if report:
        from ..reports import render

        # In a folder of its own, which can be published without the journal's texts.
        rivals = has_rivals(samples)
        template = "comparison" if rivals else "run"
        page = render.report(out, out / "report", template=template, baseline=baseline if rivals else None)
        click.echo(f"Report: {page}", err=aside)
    if not finished:
        raise click.exceptions.Exit(1)
