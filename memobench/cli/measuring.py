"""`memobench retrieval`, `run` and `doctor`."""

from __future__ import annotations

import glob
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .options import (
    RESULTS,
    candidate_option,
    check_baseline,
    dask_client,
    dask_option,
    default_place,
    format_option,
    run_options,
    tolerance_option,
)

if TYPE_CHECKING:
    import pandas as pd

TOKENIZERS = {"porter": "porter unicode61", "plain": "unicode61", "trigram": "trigram"}
_FOLDER = click.Path(file_okay=False, path_type=Path)

baseline_option = click.option(
    "--baseline", metavar="NAME", help="The candidate to compare with. [default: the first]"
)
resume_option = click.option(
    "--resume", is_flag=True, help="Go on with a run that was killed or interrupted."
)


@click.command()
@click.argument("corpus", type=click.Path(path_type=Path))
@click.option("--out", type=_FOLDER, help=f"The report's folder. [default: {RESULTS}/retrieval]")
@candidate_option
@click.option(
    "--tokenizer",
    "tokenizers",
    type=click.Choice(TOKENIZERS),
    multiple=True,
    help="SQLite's FTS5 as a candidate; repeatable. [default without --candidate: porter and plain]",
)
@click.option("--top-k", type=int, default=10, show_default=True, help="The hits asked for and scored.")
@click.option("--split", help="Which of a BEIR corpus's judgements to use. [default: test]")
@baseline_option
@run_options(processes=0)
@tolerance_option
@resume_option
@dask_option
@format_option
def retrieval(
    corpus: Path,
    out: Path | None,
    candidates: dict[str, Any],
    tokenizers: tuple[str, ...],
    top_k: int,
    split: str | None,
    baseline: str | None,
    dask: str | None,
    output_format: str,
    **settings: Any,
) -> None:
    """Compare retrievers on a judged CORPUS (BEIR, LoCoMo or LongMemEval), and write a report."""
    from .. import workloads
    from ..corpora import load
    from ..experiment.api import run as measure

    everyone = tokenizers_named(tokenizers or ([] if candidates else ["porter", "plain"])) | candidates
    check_baseline(baseline, everyone)
    judged = load(corpus, split=split)
    saved = (out or default_place("retrieval")) / "samples.parquet"
    with dask_client(dask) as executor:
        settings["executor"] = executor
        samples = measure(workloads.retrieval(everyone, judged, top_k), save_to=saved, **settings)
    _present(samples, saved, baseline, saved.parent, output_format)


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--out", type=_FOLDER, help="Write a report to this folder.")
@click.option(
    "--save", type=click.Path(path_type=Path), help=f"The samples' file. [default: in --out or {RESULTS}]"
)
@baseline_option
@run_options(processes=0)
@tolerance_option
@resume_option
@click.option("--fail-fast", is_flag=True, help="Stop at the first failed call.")
@dask_option
@format_option
def run(
    file: Path,
    out: Path | None,
    save: Path | None,
    baseline: str | None,
    dask: str | None,
    output_format: str,
    **settings: Any,
) -> None:
    """Run the module-level Suites of a Python FILE, and save the samples."""
    from ..cases.suites import suites_in_file
    from ..experiment.api import run_suites_of

    suites = suites_in_file(file)
    check_baseline(baseline, [case.candidate for suite in suites for case in suite])
    save = save or (out / "samples.parquet" if out else _default_for(file, resume=settings["resume"]))
    with dask_client(dask) as executor:
        samples = run_suites_of(file, suites, save_to=save, executor=executor, **settings)
    _present(samples, save, baseline, out, output_format)


def tokenizers_named(names: Iterable[str]) -> dict[str, Any]:
    from ..adapters.memories.sqlite_memory import SqliteMemory

    return {name: SqliteMemory(tokenizer=TOKENIZERS[name]) for name in names}


def _default_for(file: Path, *, resume: bool) -> Path:
    """Return a new name for a benchmark file's samples or, to resume, that of its latest unfinished run."""
    from datetime import UTC, datetime

    journals = (
        sorted(RESULTS.glob(f"{glob.escape(file.stem)}-????????-??????.parquet.journal")) if resume else []
    )
    if journals:
        return journals[-1].with_suffix("")
    return default_place(f"{file.stem}-{datetime.now(UTC):%Y%m%d-%H%M%S}.parquet")


def _present(
    samples: pd.DataFrame,
    saved: Path,
    baseline: str | None,
    out: Path | None,
    output_format: str,
) -> None:
    from ..experiment.outcome import ensure_not_interrupted, ensure_saved
    from .output import echo_run, has_rivals

    if samples.empty:
        raise KeyboardInterrupt
    echo_run(samples, baseline, output_format)
    ensure_saved(samples)
    aside = output_format != "text"
    click.echo(f"\nSamples: {saved}", err=aside)
    ensure_not_interrupted(samples)
    if out:
        from ..reports.render import report

        rivals = has_rivals(samples)
        page = report(
            samples, out, template="comparison" if rivals else "run", baseline=baseline if rivals else None
        )
        click.echo(f"Report: {page}", err=aside)


@click.command()
def doctor() -> None:
    """Check what on this machine disturbs measurements, and how small a change it can resolve."""
    from ..experiment.doctor import diagnose
    from ..measure.stamp import machine

    click.echo(machine())
    for finding in diagnose():
        click.echo(f"{'warning' if finding.symptom else 'ok':<8} {finding.check}: {finding.reading}")
        if finding.symptom:
            for part in ("symptom", "cause", "remedy"):
                click.echo(f"{'':<10} {part}: {getattr(finding, part)}")
