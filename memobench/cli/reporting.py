"""`memobench report` and `memobench template`."""

from pathlib import Path
from typing import Any

import click

from .options import at_least_option, at_most_option


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--out",
    metavar="FOLDER",
    type=click.Path(path_type=Path),
    default="memobench-results/report",
    show_default=True,
    help="Where the report goes.",
)
@click.option(
    "--template",
    metavar="NAME|NOTEBOOK",
    default="comparison",
    show_default=True,
    help="comparison, release, run, or a notebook of your own.",
)
@click.option("--baseline", metavar="NAME|FILE|FOLDER", help="A candidate, or earlier results of any tool.")
@click.option("--thresholds", metavar="FILE", help="Limits, in JSON or TOML, for a release report.")
@click.option("--history", metavar="FILE", help="A history of runs, for a release report.")
@click.option("--conformance", metavar="FILE", help="Results of check_adapter, in Parquet, for a comparison.")
@at_least_option
@at_most_option
@click.option("--explained", metavar="FILE", help="Results of mb.explain, in Parquet, for a comparison.")
@click.option("--texts", is_flag=True, help="Show questions that went wrong, with what each candidate said.")
@click.option(
    "-p",
    "--parameter",
    "parameters",
    nargs=2,
    multiple=True,
    metavar="NAME VALUE",
    help="A parameter of the template, as text or JSON; repeatable.",
)
def report(
    files: tuple[Path, ...],
    out: Path,
    template: str,
    parameters: tuple[tuple[str, str], ...],
    at_least: dict[str, float] | None,
    at_most: dict[str, float] | None,
    texts: bool,
    **inputs: str | None,
) -> None:
    """Write a report on saved results or an evaluation's folder, as HTML, Markdown and a notebook."""
    from ..reports.catalogue import read_template
    from ..reports.parameters import declared, from_text
    from ..reports.render import render

    is_text = declared(read_template(template)) | dict.fromkeys(inputs, True)
    given: dict[str, Any] = {name: value for name, value in inputs.items() if value is not None}
    chosen = {"at_least": at_least, "at_most": at_most, "texts": texts}
    given |= {name: value for name, value in chosen.items() if value}
    for name, text in parameters:
        if name in given:
            raise click.UsageError(f'"{name}" is given twice; keep one')
        given[name] = from_text(text, is_text=is_text.get(name, False))
    click.echo(f"Report: {render(files, out, template, given)}")


@click.command()
@click.argument("name")
@click.argument("path", required=False)
def template(name: str, path: str | None) -> None:
    """Copy a report template, to adapt it.

    NAME is comparison, release or run. PATH is a new file or a folder, by default this one.
    """
    from ..reports.catalogue import copy_template

    click.echo(f"Copied to {copy_template(name, path)}; use it with `memobench report --template`.")
