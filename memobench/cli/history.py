"""`memobench history`: each case over time."""

from pathlib import Path

import click

from .options import format_option


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--add",
    "runs",
    metavar="RUN",
    multiple=True,
    type=click.Path(path_type=Path),
    help="First append this saved run, or a folder of them. FILE is made if it is missing.",
)
@click.option("--metric", help="median (the default), mean, p95, p99, or a measure such as ndcg@10.")
@click.option(
    "--plot",
    "chart",
    metavar="FILE.svg",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also draw the history.",
)
@format_option
def history(
    file: Path, runs: tuple[Path, ...], metric: str | None, chart: Path | None, output_format: str
) -> None:
    """Show each case over time, and the commit at which a step or a slow creep began."""
    import memobench as mb

    from ..analysis.history import append_history, usual_metric
    from ..display.history import render

    if runs:
        append_history(mb.load(runs), file)
    frame = mb.history(file)
    metric = metric or usual_metric(frame)
    click.echo(render(frame, metric, output_format))
    if chart:
        mb.plot.save(mb.plot.history(frame, metric=metric), chart)
        click.echo(f"Chart: {chart}", err=True)
