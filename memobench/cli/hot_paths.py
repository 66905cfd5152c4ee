"""`memobench hot-paths`."""

from pathlib import Path
from typing import Any

import click

from .options import candidate_option, format_option, load_factory

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command("hot-paths")
@click.option(
    "--iterations", type=click.IntRange(1, 100_000), default=200, show_default=True, help="Timed calls."
)
@click.option(
    "--warmup", type=click.IntRange(0, 10_000), default=20, show_default=True, help="Calls before them."
)
@click.option("--scale", type=click.IntRange(1, 1_000_000), help="Seed this many memories, in place of 500.")
@candidate_option
@click.option("--embedder", metavar="module:factory", help="Add the two operations that need an embedder.")
@click.option("--baseline", metavar="FILE|FOLDER", help="Earlier results, to which each p95 is held.")
@click.option(
    "--regression-threshold",
    type=click.FloatRange(0, 1000),
    default=10,
    show_default=True,
    metavar="PERCENT",
    help="How far a p95 may rise above the baseline's.",
)
@click.option("--history", type=_FILE, help="Append the results to this JSON Lines file.")
@click.option("--save", type=_FILE, help="Save the samples to this file.")
@format_option
@click.option("--json", "as_json", is_flag=True, help="The same as --format json.")
@click.pass_context
def hot_paths(
    ctx: click.Context,
    iterations: int,
    warmup: int,
    scale: int | None,
    candidates: dict[str, Any],
    embedder: str | None,
    baseline: str | None,
    regression_threshold: float,
    history: Path | None,
    save: Path | None,
    output_format: str,
    as_json: bool,
) -> None:
    """Hold an agent memory's hot paths to their p95 budgets; exit with 1 if one fails.

    The memory is a disposable SqliteMemory, unless --candidate names others.
    """
    from .. import schema
    from ..adapters.memories.sqlite_memory import SqliteMemory
    from ..analysis.history import append_history
    from ..display.budget_report import budget_report
    from ..display.gate import check
    from ..experiment.api import run
    from ..experiment.outcome import ensure_not_interrupted, ensure_saved
    from ..gates import baselines
    from ..gates.budgets import budget_thresholds
    from ..gates.rules import check_tolerance
    from ..workloads import hot_paths as workload

    # What can be wrong with the baseline is found before a long run, not after it.
    check_tolerance(regression_threshold / 100)
    against: dict[str, Any] = {}
    if baseline is not None:
        against = {
            "baseline": baselines.read(baseline),
            "metric": "p95",
            "tolerance": regression_threshold / 100,
        }
    suite = workload(candidates or SqliteMemory, scale, load_factory(embedder) if embedder else None)
    samples = run(suite, iterations=iterations, warmup=warmup, save_to=save)
    if samples.empty:
        raise KeyboardInterrupt

    gate = check(samples, budget_thresholds(samples[schema.CASE].unique(), scale=scale), **against)
    report = budget_report(samples, gate, {case.name: case.description for case in suite}, scale)
    if as_json or output_format == "json":
        click.echo(report.to_json(iterations=iterations, warmup=warmup))
        click.echo("\n".join(report.closing_lines()[1:]), err=True)
    else:
        click.echo(report.to_markdown() if output_format == "markdown" else report.to_text())
    ensure_not_interrupted(samples)  # half a run has no place in the history
    if history:
        append_history(samples, history, extra=report.history_fields())
    ensure_saved(samples)
    ctx.exit(0 if gate.ok else 1)
