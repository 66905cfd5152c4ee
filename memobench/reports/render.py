"""From samples to a report's folder."""

import os
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final

import nbformat
import pandas as pd

from ..errors import MemobenchError
from ..files.atomic import replacing
from ..gates.baselines import BaselineLike
from ..gates.thresholds import ThresholdsLike
from ..storage.evaluation_folder import is_evaluation
from . import inputs, pages, parameters
from .catalogue import NAMES, read_template
from .folder import FAILED_NOTEBOOK, HTML, MARKDOWN, NOTEBOOK, SAMPLES, ReportFolder
from .inputs import ConformanceLike, FrameLike
from .kernel import execute
from .notebook import Notebook

TEMPLATE: Final = f"{inputs.FOLDER}/template.ipynb"
INPUTS: Final = ("baseline", "thresholds", "history", "conformance", "explained")


def report(
    samples: FrameLike | Iterable[str | os.PathLike[str]],
    out: str | os.PathLike[str],
    *,
    template: str | os.PathLike[str] = "comparison",
    baseline: BaselineLike | None = None,
    thresholds: ThresholdsLike | None = None,
    history: FrameLike | None = None,
    conformance: ConformanceLike | None = None,
    at_least: Mapping[str, float] | None = None,
    at_most: Mapping[str, float] | None = None,
    **parameters: Any,
) -> Path:
    """Write a report on the samples into the folder `out`, and return the path of its `report.html`.

    Beside it lie `report.md`, `report.ipynb`, the charts, `samples.parquet`, and in `inputs/` all else
    that makes the report again. If rendering fails, the last report stays, and so do the samples.

    `template` is "comparison", "release", "run" or the path of a notebook. `baseline` is a candidate, or
    earlier results as a frame or a file. `thresholds` (as in `mb.check`) and `history` are for "release";
    `conformance`, for "comparison", maps candidates to the results of `mb.testing.check_adapter`.
    `at_least` and `at_most` are limits, as in `mb.choose`, that the choice or the release must keep.

    Any other keyword is a parameter of the template, such as `title`, `metric` or `tolerance`. `samples` may
    be an evaluation's folder; then `texts=True` adds the questions that went wrong, with what came back.

    >>> samples = pd.DataFrame({"case": "search", "duration_ms": [1.5, 1.25, 1.75]})
    >>> report(samples, "out", template="run", title="Search").as_posix()
    'out/report.html'
    """
    given = {"baseline": baseline, "thresholds": thresholds, "history": history, "conformance": conformance}
    limits = {
        name: value for name, value in (("at_least", at_least), ("at_most", at_most)) if value is not None
    }
    return render(samples, Path(out), template, given | limits | parameters)


def render(samples: object, out: Path, template: str | os.PathLike[str], given: Mapping[str, Any]) -> Path:
    frame = inputs.read_samples(samples)
    # An evaluation's own samples, which lie in its folder, are never changed.
    if given.get("texts") is not True and not is_evaluation(out):
        frame = inputs.without_quotations(frame)
    if _is_last_report(given.get("baseline"), out):
        given = {**given, "baseline": out / SAMPLES}
    is_unsaved = isinstance(samples, pd.DataFrame)
    has_report = (out / HTML).is_file()
    try:
        spec = gather(frame, template, given, samples)
    except BaseException as error:
        if not is_unsaved:
            raise
        is_taken = has_report or (out / SAMPLES).exists()
        with ReportFolder(out, keep_samples=True) as folder:
            folder.begin(frame)
            if is_taken:
                raise  # which puts the old files back, and the samples beside them
        if isinstance(error, MemobenchError):
            raise MemobenchError(f"{error} (the samples are kept in {out / SAMPLES})") from None
        raise

    kept_as, notebook = out / (FAILED_NOTEBOOK if has_report else NOTEBOOK), b""
    try:
        with ReportFolder(out, keep_samples=is_unsaved) as folder:
            folder.begin(frame)
            for file in spec.files:
                folder.write(*file)
            executed, failure = execute(spec.notebook, spec.parameters, out / NOTEBOOK)
            text = f"{nbformat.writes(executed)}\n".encode()
            if failure and has_report:
                notebook = text
                raise MemobenchError(
                    f"{failure} The last report stays, and the executed notebook is {kept_as}"
                )
            folder.write(NOTEBOOK, text)
            if not failure:
                _write_pages(folder, pages.parts_of(executed, out), spec.command)
    finally:
        if notebook:
            with replacing(kept_as) as scratch:
                scratch.write_bytes(notebook)
    if failure:
        raise MemobenchError(f"{failure} The samples and the executed notebook are kept: {kept_as}")
    return out / HTML


def _write_pages(folder: ReportFolder, parts: Sequence[pages.Part], command: str) -> None:
    for part in parts:
        if part.chart:
            folder.write(*part.chart)
    folder.write(MARKDOWN, pages.markdown(parts, command).encode())
    folder.write(HTML, pages.html(parts, command).encode())


def _is_last_report(baseline: object, out: Path) -> bool:
    if not isinstance(baseline, str | os.PathLike) or not os.path.isfile(out / SAMPLES):  # noqa: PTH113
        return False
    return os.path.realpath(baseline) in map(os.path.realpath, (out, out / SAMPLES))


@dataclass(frozen=True)
class ReportSpec:
    notebook: Notebook
    parameters: dict[str, Any]  # in which a file is a path within the folder
    files: list[inputs.InputFile]
    command: str


def gather(
    samples: pd.DataFrame, template: str | os.PathLike[str], given: Mapping[str, Any], source: object = None
) -> ReportSpec:
    """Read and check all that a report is made from, and write nothing. The samples came from `source`."""
    notebook = read_template(template)
    declared = parameters.declared(notebook)
    given = {name: value for name, value in given.items() if value is not None or name not in INPUTS}
    parameters.check_names(given, declared, f'the template "{template}"' if template in NAMES else template)
    if "samples" in given:
        raise MemobenchError('the parameter "samples" is the report\'s own; name the files to report on')
    for name in filter(given.__contains__, ("at_least", "at_most")):
        given[name] = inputs.read_limits(name, given[name])
    if "explained" in declared:
        texts = given.get("texts") is True
        if (explained := inputs.read_explained(given.get("explained"), source, texts=texts)) is not None:
            given["explained"] = explained

    values: dict[str, Any] = {"samples": SAMPLES}
    files: list[inputs.InputFile] = [(TEMPLATE, f"{nbformat.writes(notebook)}\n".encode())]
    words = ["memobench", "report", SAMPLES, "--out", ".", "--template", TEMPLATE]
    for name in filter(given.__contains__, declared):
        if name in INPUTS:
            copy = inputs.copy_of(name, given[name], samples)
            files += [] if isinstance(copy, str) else [copy]
            values[name] = copy if isinstance(copy, str) else copy[0]
            words += [f"--{name}", values[name]]
        else:
            values[name] = parameters.as_data(name, given[name])
            words += ["-p", name, parameters.to_text(values[name], is_text=declared[name])]
    return ReportSpec(notebook, values, files, shlex.join(words))
