"""The samples table: its columns, their types, and what a frame must hold to be read as one.

Workers import this module for its names, so pandas is imported only inside the functions that need it.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Final

from .errors import MemobenchError, suggest

if TYPE_CHECKING:
    import pandas as pd

RUN: Final = "run"
SUITE: Final = "suite"
CASE: Final = "case"
CANDIDATE: Final = "candidate"
PROCESS: Final = "process"
BLOCK: Final = "block"
ITERATION: Final = "iteration"
PHASE: Final = "phase"
START_MS: Final = "start_ms"
DURATION_MS: Final = "duration_ms"
CONCURRENCY: Final = "concurrency"
OK: Final = "ok"
ERROR_TYPE: Final = "error_type"
ERROR_MESSAGE: Final = "error_message"
PROBE_MS: Final = "probe_ms"
ITEM: Final = "item"
OWN_STATE: Final = "own_state"
STOPPING: Final = "stopping"
STARTED_AT: Final = "started_at"
MACHINE: Final = "machine"
COMMIT: Final = "commit"
VERSION: Final = "version"
DATASET: Final = "dataset"
BACKEND: Final = "backend"
SHARED_CI: Final = "shared_ci"

# Present only where they apply.
LOOKS: Final = "looks"  # how often `until="verdict"` examined the samples
TOLERANCE: Final = "tolerance"  # the tolerance by which `until="verdict"` stopped
LAG_MS: Final = "lag_ms"  # how late an open-loop generator sent the call
CASE_WALL_MS: Final = "case_wall_ms"  # the whole case's wall time, from a file without start times
ALLOCATED_AT: Final = "allocated_at"  # the lines whose memory grew, on a memory pass's last row
CATEGORY: Final = "category"  # the kind of question, in data sets that say
CLUSTER: Final = "cluster"  # items that are not independent, such as one conversation's questions
HITS: Final = "hits"  # the ids that a search returned, best first, as a JSON array
LABELS: Final = "labels"  # MODEL_LABELLED where a model wrote the questions
CONTROL: Final = "control"  # the candidate is one of an evaluation's controls
ANSWERABLE: Final = "answerable"  # the conversation holds the question's answer
HEADLINE: Final = "headline"  # the question counts towards the headline score
DOUBTED: Final = "doubted"  # the errata doubt the question's gold answer
SESSION: Final = "session"  # which call timed the row, in a run that several calls made; only equals pair
CPU_SHARE: Final = "cpu_share"  # the process's CPU time over the wall time, in the row's block
UNRECORDED_ERROR: Final = "unrecorded_error"  # the type of error that the block's unrecorded calls raised
BUSY_THREAD: Final = "busy_thread"  # a thread that this candidate left running in its rivals' turns
PENDING: Final = "pending"  # the row's call has not been made, so it is neither a success nor a failure
DROPPED: Final = "dropped"  # the reader or the judge cannot take this question, so nobody is scored on it
UNRELIABLE: Final = "unreliable"  # the scores, with commas between, that are shown but decide nothing
TERMS: Final = "terms"  # a hash of an evaluation's data, budgets, reader, judge and prompts
IDENTITY: Final = "identity"  # a hash of the candidate's code and settings
STORED: Final = "stored"  # how many documents the store holds after the call

# Measures that memobench itself takes.
QUEUE_MS: Final = "queue_ms"
CPU_MS: Final = "cpu_ms"
LOOP_DELAY_MS: Final = "loop_delay_ms"
PEAK_MB: Final = "peak_mb"
RETAINED_MB: Final = "retained_mb"
RSS_MB: Final = "rss_mb"
MEMORY_MB: Final = "memory_mb"  # another tool's one figure for memory
TEXTS_PER_S: Final = "texts_per_s"
RETURNED: Final = "returned"

# An evaluation's scores and usage.
CORRECT: Final = "correct"
F1: Final = "f1"
ABSTAINED: Final = "abstained"
# A summary shows `abstained` apart for the two kinds of question.
ABSTAINED_ANSWERABLE, ABSTAINED_UNANSWERABLE = ("abstained_answerable", "abstained_unanswerable")
TRUNCATED: Final = "truncated"  # the reader's answer reached its length limit
EVIDENCE_RECALL: Final = "evidence_recall"
ANSWER_RECALL: Final = "answer_recall"
PASSED: Final = "passed"  # a check of a behaviour; missing if the system does not offer it
SMALL_STORE_MS: Final = "small_store_ms"  # a growth check's time when the store was a tenth of its size
CONTEXT_TOKENS: Final = "context_tokens"
LLM_CALLS: Final = "llm_calls"
INPUT_TOKENS: Final = "input_tokens"
OUTPUT_TOKENS: Final = "output_tokens"
EMBEDDING_TOKENS: Final = "embedding_tokens"
MODEL_MS: Final = "model_ms"  # the time spent waiting for a model
COST_USD: Final = "cost_usd"
WHOLE_COST_USD: Final = "whole_cost_usd"  # with the question's share of the ingest; the analysis adds it
RETRY_CALLS: Final = "retry_calls"  # our own retries inside a system's call
JUDGE_COST_USD: Final = "judge_cost_usd"  # the evaluation's own cost, and no candidate's

# The size of a built index, where the store can tell.
DISK_MB: Final = "disk_mb"
INDEX_MB: Final = "index_mb"

BYTES_PER_MB: Final = 2**20
PARAM_PREFIX: Final = "param_"
PARAM_BUDGET: Final = "param_budget"  # the context's size, where one evaluation tried several
STAMPS: Final = "runs"  # samples.attrs[STAMPS][run] is that run's long stamp
SAVE_ERROR: Final = "save_error"  # in a stamp: why the run's `save_to` could not be written

MEASURE, WARMUP, COLD, MEMORY, BACKGROUND = PHASES = ("measure", "warmup", "cold", "memory", "background")
BY_COUNT, BY_DURATION, BY_VERDICT, INTERRUPTED = ("count", "duration", "verdict", "interrupted")
UNFINISHED: Final = "unfinished"  # the run was killed or capped, or has results still missing
CUT_SHORT: Final = (INTERRUPTED, UNFINISHED)  # the values of `stopping` in a run that did not finish
MODEL_LABELLED: Final = "model-labelled"
EVALUATE_QUESTION, EVALUATE_INGEST = ("evaluate/question", "evaluate/ingest")
EVALUATE_BEHAVIOUR: Final = "evaluate/behaviour"
BEHAVIOURS: Final = (  # the values of `category` in that case
    *("update", "coexist", "dates", "repeats", "languages", "growth"),
    *("concurrent", "forget", "erase", "isolation", "restart"),
)
INDEX_BUILD, INDEX_QUERY, INDEX_QUERY_AFTER_CHURN = ("index/build", "index/query", "index/query_after_churn")
REAL, STUB = ("real", "stub")
DEFAULT_CANDIDATE: Final = "default"

# Every frame from `mb.run` has these columns, in this order.
DTYPES: Final[Mapping[str, str]] = {
    RUN: "category",
    SUITE: "category",
    CASE: "category",
    CANDIDATE: "category",
    PROCESS: "int32",
    BLOCK: "int32",
    ITERATION: "int32",
    PHASE: "category",
    START_MS: "float64",
    DURATION_MS: "float64",
    CONCURRENCY: "int32",
    OK: "bool",
    ERROR_TYPE: "category",
    ERROR_MESSAGE: "category",
    PROBE_MS: "float64",
    ITEM: "category",
    OWN_STATE: "bool",
    STOPPING: "category",
    STARTED_AT: "datetime64[us, UTC]",
    MACHINE: "category",
    COMMIT: "category",
    VERSION: "category",
    DATASET: "category",
    BACKEND: "category",
    SHARED_CI: "bool",
}
RESERVED: Final = frozenset(
    {*DTYPES, LOOKS, TOLERANCE, LAG_MS, CASE_WALL_MS, ALLOCATED_AT, CATEGORY, CLUSTER, HITS, LABELS}
    | {CONTROL, ANSWERABLE, HEADLINE, DOUBTED, SESSION, CPU_SHARE, UNRECORDED_ERROR, BUSY_THREAD, STORED}
    | {PENDING, DROPPED, UNRELIABLE, TERMS, IDENTITY}
)

# What a missing column means. Any other stays missing: nothing is invented.
_DEFAULTS: Final[Mapping[str, Any]] = {RUN: "", CANDIDATE: DEFAULT_CANDIDATE, PHASE: MEASURE}


def series_key(row: Mapping[str, Any]) -> tuple[Any, ...]:
    """Return what joins the rows of summaries and comparisons: the case, candidate, phase and parameters.

    >>> series_key({"case": "search", "candidate": "a", "param_k": 10.0, "param_ef": None})
    ('search', 'a', 'measure', (('param_k', 10.0),))
    """
    import pandas as pd

    params = sorted(name for name in row if str(name).startswith(PARAM_PREFIX) and not pd.isna(row[name]))
    names = (str(row.get(name, _DEFAULTS.get(name))) for name in (CASE, CANDIDATE, PHASE))
    return (*names, tuple((name, row[name]) for name in params))


def param_columns(samples: pd.DataFrame) -> list[str]:
    return [name for name in samples.columns if str(name).startswith(PARAM_PREFIX)]


def passed_column(behaviour: str) -> str:
    """Return the name of the derived column that holds `passed` for one behaviour's checks alone."""
    return f"{PASSED}_{behaviour}"


def measure_columns(samples: pd.DataFrame) -> list[str]:
    """Return the numeric columns that are neither the table's own nor parameters."""
    return [
        name
        for name, dtype in samples.dtypes.items()
        if isinstance(name, str)
        and dtype.kind in "fiu"
        and name not in RESERVED
        # "Unnamed: 0" is what pandas calls an index that went through CSV.
        and not name.startswith((PARAM_PREFIX, "Unnamed:"))
        and name not in ("index", "level_0")
    ]


def score_columns(samples: pd.DataFrame) -> list[str]:
    from .metrics import describe  # which imports this module for its names

    return [name for name in measure_columns(samples) if describe(name).is_score]


def stamps(samples: pd.DataFrame) -> dict[str, dict[str, Any]]:
    """Return the long stamp of each run, or nothing where pandas has dropped them."""
    return dict(samples.attrs.get(STAMPS, {}))


def conform(samples: object) -> pd.DataFrame:
    """Return `samples` checked, with `run`, `case`, `candidate`, `phase`, `ok` and `duration_ms` usable.

    The first four are categorical text without gaps, and a stub's scores are blanked. The argument is
    not changed, and data that is already in shape is not copied.
    """
    import pandas as pd

    if not isinstance(samples, pd.DataFrame):
        raise MemobenchError(
            f"expected a DataFrame of samples, got {type(samples).__name__}; mb.run and mb.load return one"
        )
    for name in (CASE, DURATION_MS):
        if name not in samples:
            raise MemobenchError(
                f'the samples have no "{name}" column; they need at least "{CASE}" and "{DURATION_MS}"'
            )
    if samples.empty:
        raise MemobenchError("the samples have no rows; check the selection or the file")

    frame = samples.copy(deep=False)
    for name, default in {CASE: "", **_DEFAULTS}.items():
        if (text := _as_text(column := frame.get(name), default, frame.index)) is not column:
            frame[name] = text
    for phase in sorted(set(frame[PHASE].cat.categories).difference(PHASES)):
        raise MemobenchError(f'unknown phase "{phase}" in the samples; {suggest(phase, PHASES)}')
    frame[DURATION_MS] = _as_durations(frame[DURATION_MS])
    frame[OK] = _as_successes(frame[OK]) if OK in frame else True
    if BACKEND in frame and (scores := score_columns(frame)) and (stub := frame[BACKEND].eq(STUB)).any():
        for name in scores:
            frame[name] = frame[name].mask(stub.to_numpy(dtype=bool, na_value=False))
    return frame


def _as_text(column: pd.Series[Any] | None, default: str, index: pd.Index[Any]) -> Any:
    import numpy as np
    import pandas as pd

    if column is None:
        return pd.Categorical.from_codes(np.zeros(len(index), np.int8), pd.Index([default]))
    categorical = isinstance(column.dtype, pd.CategoricalDtype)
    if categorical and column.cat.categories.inferred_type == "string" and not column.hasnans:
        return column
    codes, values = pd.factorize(column, use_na_sentinel=False)
    merged, labels = pd.factorize(pd.Index([default if pd.isna(value) else str(value) for value in values]))
    return pd.Categorical.from_codes(merged[codes], labels)


def _as_durations(column: pd.Series[Any]) -> pd.Series[float]:
    import numpy as np

    try:
        durations = column if column.dtype == np.float64 else column.astype("float64")
    except (TypeError, ValueError) as error:
        raise MemobenchError(f'"{DURATION_MS}" must hold numbers of milliseconds ({error})') from error
    values = durations.to_numpy()
    if np.fmin.reduce(values) < 0 or np.fmax.reduce(values) == np.inf:
        row = int(np.argmax((values < 0) | (values == np.inf)))
        raise MemobenchError(f'"{DURATION_MS}" is {values[row]} in row {row}; correct or drop that row')
    return durations


def _as_successes(column: pd.Series[Any]) -> pd.Series[bool]:
    if column.dtype == bool:
        return column
    try:
        return column.astype("boolean").fillna(True).astype(bool)
    except (TypeError, ValueError) as error:
        raise MemobenchError(f'"{OK}" must hold True or False; mb.load reads other spellings') from error


def concat(frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Return the frames as one, keeping the stamps and categorical columns that `pd.concat` would lose."""
    import pandas as pd

    parts = [frame.copy(deep=False) for frame in frames]
    all_stamps = {run: stamp for part in parts for run, stamp in stamps(part).items()}
    categorical = {name: None for part in parts for name in part.select_dtypes("category")}
    for name in categorical:
        columns = [part[name].astype("category") if name in part else None for part in parts]
        values = {value: None for column in columns if column is not None for value in column.cat.categories}
        dtype = pd.CategoricalDtype(list(values))
        for part, column in zip(parts, columns, strict=True):
            part[name] = pd.Series(index=part.index, dtype=dtype) if column is None else column.astype(dtype)
    for part in parts:
        part.attrs = {}
    joined = pd.concat(parts, ignore_index=True)
    if all_stamps:
        joined.attrs[STAMPS] = all_stamps
    return joined
