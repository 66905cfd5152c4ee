"""`memobench choose` and `explain`."""

from pathlib import Path

import click

from ..errors import MemobenchError, suggest
from .limits import at_least_option, at_most_option
from .options import format_option, lower_is_better_option
from .results import duration_option, files_argument, unit_option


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

    from ..analysis.explain import CAUSE, CAUSES, RIGHT, cause_counts
    from ..display.explanation import answer_lines
    from .output import echo_frame, echo_sentences

    everything = rows = mb.explain(source, corpus=corpus)
    for column, value in wanted.items():
        known = CAUSES if column == CAUSE else tuple(everything[column].unique())
        if value is not None and value not in known:
            raise MemobenchError(f'unknown {column} "{value}"; {suggest(value, known)}')
        rows = rows if value is None else rows[rows[column] == value]
    if output_format == "json":
        echo_frame(rows, output_format)
        return
    echo_frame(cause_counts(everything), output_format)
    if not (wanted["item"] or wanted["cause"]):
        rows = rows[rows[CAUSE] != RIGHT]
    for lines in answer_lines(rows.head(top)):
        echo_sentences(lines, output_format)
    if len(rows) > top:
        echo_sentences([f"{len(rows) - top:,} more; raise --top to see them."], output_format)
