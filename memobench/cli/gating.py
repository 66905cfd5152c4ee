"""`memobench check` and `memobench baseline`."""

from pathlib import Path
from typing import Literal

import click

from ..gates.thresholds import parse_share
from .options import at_least_option, at_most_option, format_option, lower_is_better_option, strict_option

DEFAULT_BASELINES = "benchmarks/baselines"


def _tolerances(
    ctx: click.Context, _: click.Parameter, given: tuple[str, ...]
) -> float | dict[str, float] | None:
    parts = (entry.rpartition("=") for entry in given)
    try:
        shares = {metric.strip(): parse_share(share) for metric, _equals, share in parts}
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
    if "" in shares and len(given) > 1:
        raise click.BadParameter("give one share for all metrics, or METRIC=SHARE for each")
    return shares.get("", shares or None)


@click.command()
@click.argument("run", type=click.Path(path_type=Path))
@click.option("--thresholds", metavar="FILE", help="Limits, in JSON or TOML.")
@at_least_option
@at_most_option
@click.option(
    "--baseline",
    metavar="FILE|FOLDER|NAME",
    help="Earlier results of any tool, a folder of platform baselines, or a candidate in RUN.",
)
@click.option(
    "--metric",
    "metrics",
    multiple=True,
    help="What to hold to the baseline; repeatable. [default: median, p95]",
)
@click.option(
    "--tolerance",
    metavar="[METRIC=]SHARE",
    multiple=True,
    callback=_tolerances,
    help="How much worse still passes, as 0.15 or 15%.",
)
@lower_is_better_option
@strict_option
@click.option(
    "--outliers", type=click.Choice(["keep", "drop"]), help="Whether mean and median count outliers."
)
@format_option
@click.pass_context
def check(
    ctx: click.Context,
    run: Path,
    thresholds: str | None,
    at_least: dict[str, float] | None,
    at_most: dict[str, float] | None,
    baseline: str | None,
    metrics: tuple[str, ...],
    tolerance: float | dict[str, float] | None,
    lower_is_better: list[str],
    strict: bool,
    outliers: Literal["keep", "drop"] | None,
    output_format: str,
) -> None:
    """Hold saved results to thresholds and a baseline; exit with 1 if they fail."""
    from ..analysis.baselines import load_either
    from ..display.gate import check as gate

    result = gate(
        load_either(run),
        thresholds,
        at_least=at_least,
        at_most=at_most,
        baseline=baseline,
        metric=[name.strip() for entry in metrics for name in entry.split(",")],
        tolerance=tolerance,
        strict=strict,
        outliers=outliers,
        lower_is_better=lower_is_better,
    )
    show = {"text": result.__str__, "markdown": result.to_markdown, "json": result.to_json}[output_format]
    click.echo(show())
    ctx.exit(0 if result.ok else 1)


@click.group()
def baseline() -> None:
    """Keep baselines in the repository."""


@baseline.command()
@click.argument("run", type=click.Path(path_type=Path))
@click.argument("path", type=click.Path(path_type=Path), default=DEFAULT_BASELINES)
@click.option("--allow-failures", is_flag=True, help="Record a run in which some calls failed.")
def update(run: Path, path: Path, allow_failures: bool) -> None:
    """Record the results in RUN as the baseline.

    PATH is a file, or a folder that gets one file for each platform (by default benchmarks/baselines).
    Cases that RUN lacks are kept.
    """
    from ..display.gate import record_baseline
    from ..storage.loading import load

    click.echo(f"Updated {record_baseline(load(run), path, allow_failures=allow_failures)}")
