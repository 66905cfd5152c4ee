"""`memobench show` and `compare`, on saved results of any tool that memobench reads."""

from pathlib import Path

import click

from .options import format_option, lower_is_better_option, metric_option, tolerance_option

files_argument = click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
duration_option = click.option(
    "--duration", metavar="COLUMN", help="In any other table, the column of times."
)
unit_option = click.option("--unit", metavar="s|ms|us|ns", help="The unit of that column.")


@click.command()
@files_argument
@duration_option
@unit_option
@format_option
def show(files: tuple[Path, ...], duration: str | None, unit: str | None, output_format: str) -> None:
    """Summarise saved results; as Markdown or JSON, in the shape of `mb.to_markdown` or `mb.to_json`."""
    from .. import schema
    from ..analysis.baselines import load_either
    from ..analysis.json_report import to_json
    from ..display.api import summarize
    from ..display.markdown import to_markdown
    from ..storage.frames import TOOL
    from .output import echo_frame, echo_sentences

    results = load_either(files, duration=duration, unit=unit)
    if schema.DURATION_MS not in results:
        echo_frame(results, output_format)
        echo_sentences(
            [f"These are {results.attrs[TOOL]}'s own summaries. There are no samples."], output_format
        )
    elif output_format == "text":
        echo_frame(summarize(results), output_format)
    else:
        click.echo(to_json(results) if output_format == "json" else to_markdown(results))


@click.command()
@files_argument
@click.option(
    "--baseline",
    metavar="NAME|RUN|FILE",
    help="A candidate, a case, a run's id or earlier results. [default: the first file or candidate]",
)
@metric_option
@tolerance_option
@click.option(
    "--alpha", type=float, default=0.05, show_default=True, help="The rate of false alarms allowed."
)
@lower_is_better_option
@duration_option
@unit_option
@format_option
def compare(
    files: tuple[Path, ...],
    baseline: str | None,
    metrics: list[str],
    tolerance: float | None,
    alpha: float,
    lower_is_better: list[str],
    duration: str | None,
    unit: str | None,
    output_format: str,
) -> None:
    """Give verdicts on saved results: candidates against each other, or a run against an earlier one."""
    from pandas import DataFrame

    from .. import schema
    from ..analysis import comparison
    from ..analysis.pairs import cases_as_candidates
    from ..display.candidates import without_reference_costs
    from ..storage.loading import load
    from .output import echo_comparison

    parts = [schema.conform(load(file, duration=duration, unit=unit)) for file in files]
    candidates = [set(part[schema.CANDIDATE].unique()) for part in parts]
    against: str | DataFrame | None = baseline
    # Files of different candidates are rivals; files that share one are runs at different times.
    if baseline is None and any(candidates[0] & later for later in candidates[1:]):
        against = parts.pop(0)
    elif baseline and not any(baseline in names for names in candidates) and Path(baseline).exists():
        against = load(baseline, duration=duration, unit=unit)
    samples = schema.concat(parts)
    if against is None and len(set().union(*candidates)) == samples[schema.RUN].nunique() == 1:
        samples = cases_as_candidates(samples)  # such as the commands of one hyperfine file
    verdicts = comparison.compare(
        samples, against, metric=metrics, tolerance=tolerance, alpha=alpha, lower_is_better=lower_is_better
    )
    echo_comparison(without_reference_costs(verdicts, samples), output_format)
