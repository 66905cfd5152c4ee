"""`memobench against`."""

from pathlib import Path
from typing import Any

import click

from .options import (
    format_option,
    lower_is_better_option,
    metric_option,
    run_options,
    share,
    strict_option,
    tolerance_option,
)

_MEASURES_OF_TRACK = {
    "cpu": ["cpu_ms"],
    "memory": ["peak_mb", "retained_mb"],
    "loop_delay": ["loop_delay_ms"],
}


@click.command()
@click.argument("ref_and_file", metavar="[REF] FILE", nargs=-1, required=True)
@click.option("--python", metavar="PATH", help="The interpreter for REF's side.")
@click.option("--setup", metavar="COMMAND", help="A shell command to run in REF's checkout first.")
@click.option("--save", "save_to", type=click.Path(path_type=Path), help="Save the samples to this file.")
@metric_option
@tolerance_option
@lower_is_better_option
@strict_option
@click.option(
    "--max-error-rate",
    metavar="SHARE",
    callback=share,
    help="The share of calls that may fail on either side. [default: 0]",
)
@run_options(processes=None)
@format_option
@click.pass_context
def against(
    ctx: click.Context,
    /,
    ref_and_file: tuple[str, ...],
    metrics: list[str],
    tolerance: float | None,
    lower_is_better: list[str],
    strict: bool,
    max_error_rate: float | None,
    output_format: str,
    **settings: Any,
) -> None:
    """Measure the working tree against a git REF; exit with 1 if it is worse, or calls fail.

    REF is the main branch by default, and may be "yesterday". Both sides run the working tree's benchmark
    FILE, each importing its own code. What --track measures is compared too.
    """
    from ..experiment.against import api

    *ref, file = ref_and_file
    if len(ref) > 1:
        raise click.UsageError("give at most one REF, and then the benchmark FILE")
    if api.waits_for_verdict(settings):
        settings["tolerance"] = tolerance
    samples = api.against(file, *ref, **settings)

    # Only now, so that the workers did not have to wait for these imports.
    from .. import schema
    from ..display.gate import check_against
    from ..experiment.outcome import ensure_not_interrupted, ensure_saved
    from ..gates.rules import GateRules
    from ..gates.thresholds import Thresholds
    from ..metrics import TIME, describe
    from .output import echo_comparison, echo_sentences

    ensure_not_interrupted(samples)
    tracked = [name for track in settings["track"] for name in _MEASURES_OF_TRACK[track]]
    results = [name for name in schema.measure_columns(samples) if describe(name).by_default]
    rules = GateRules(
        named=metrics,
        tolerance=tolerance,
        strict=strict,
        lower_is_better=lower_is_better,
        times=[TIME],
        measures=[*results, *tracked],
        ref=api.ref_of(samples),
    )
    result = check_against(samples, Thresholds(max_error_rate=max_error_rate), rules)
    if result.comparison is not None:
        echo_comparison(result.comparison, output_format)
    elif output_format == "json":
        click.echo("[]")
    echo_sentences([*result.remarks(), *result.failure_lines()], output_format)
    ensure_saved(samples)
    ctx.exit(0 if result.ok else 1)
