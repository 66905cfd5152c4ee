"""`memobench show`, `compare`, `choose` and `explain`, on saved results of any tool that memobench reads."""

from pathlib import Path

import click

from ..errors import MemobenchError, suggest
from .options import (
    at_least_option,
    at_most_option,
    format_option,
    lower_is_better_option,
    metric_option,
    tolerance_option,
)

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
    from ..analysis.pairs import cases_as_candidates
    from ..display import api
    from ..display.choice import without_reference_costs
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
    verdicts = api.compare(
        samples, against, metric=metrics, tolerance=tolerance, alpha=alpha, lower_is_better=lower_is_better
    )
    echo_comparison(without_reference_costs(verdicts, samples), output_format)


@click.command()
@files_argument
@click.option("--quality", metavar="SCORE", help="The score to choose by. [default: the main one]")
@at_least_option
@at_most_option
@lower_is_better_option
@duration_option
@unit_option
@format_option
def choose(
    files: tuple[Path, ...],
    quality: str | None,
    at_least: dict[str, float] | None,
    at_most: dict[str, float] | None,
    lower_is_better: list[str],
    duration: str | None,
    unit: str | None,
    output_format: str,
) -> None:
    """Say which candidate to choose, and how sure that is."""
    import memobench as mb

    from .output import echo_frame

    samples = mb.load(files, duration=duration, unit=unit)
    choice = mb.choose(
        samples, quality=quality, at_least=at_least, at_most=at_most, lower_is_better=lower_is_better
    )
    echo_frame(choice, output_format)


@click.command()
@click.argument("source", type=click.Path(path_type=Path))
@click.option("--corpus", type=click.Path(path_type=Path), help="For retrieval samples: their corpus.")
@click.option("--candidate", metavar="NAME", help="Only this candidate.")
@click.option("--item", metavar="ID", help="Only this question.")
@click.option("--cause", metavar="CAUSE", help='Only this cause, such as "not retrieved".')
@click.option(
    "--top", type=click.IntRange(0), default=10, show_default=True, help="How many answers to print."
)
@format_option
def explain(source: Path, corpus: Path | None, top: int, output_format: str, **wanted: str | None) -> None:
    """Count the causes of wrong answers, and print some. As JSON, print every row.

    SOURCE is an evaluation's folder, or a file of retrieval samples.
    """
    import memobench as mb

    from ..analysis.explain import CAUSE, OUTCOMES, WRONG, cause_counts, outcomes
    from ..display.question import answer_lines
    from .output import echo_frame, echo_sentences

    everything = rows = mb.explain(source, corpus=corpus)
    for column, value in wanted.items():
        known = OUTCOMES if column == CAUSE else tuple(everything[column].unique())
        if value is not None and value not in known:
            raise MemobenchError(f'unknown {column} "{value}"; {suggest(value, known)}')
        if value is not None:
            rows = rows[(outcomes(rows) if column == CAUSE else rows[column]) == value]
    if output_format == "json":
        echo_frame(rows, output_format)
        return
    echo_frame(cause_counts(everything), output_format)
    if not (wanted["item"] or wanted["cause"]):
        rows = rows[rows[WRONG]]
    for lines in answer_lines(rows.head(top)):
        echo_sentences(lines, output_format)
    if len(rows) > top:
        echo_sentences([f"{len(rows) - top:,} more; raise --top to see them."], output_format)
