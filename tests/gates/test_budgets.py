import re

import pandas as pd
import pytest

import memobench as mb
from memobench.gates import budgets as table
from memobench.gates.budgets import budget_thresholds, budgets
from memobench.workloads.hot_path.operations import OPERATIONS
from tests.support import ROOT


def test_the_docs_give_the_budgets_of_the_code():
    page = (ROOT / "docs/ci.md").read_text("utf-8")
    rows = re.findall(r"^\| `(\w+)` \|.*\| (\d+) \| (\d+) \|$", page, re.MULTILINE)
    unscaled, scaled = (budgets(scale, platform="linux") for scale in (None, 10_000))
    assert [(name, float(small), float(large)) for name, small, large in rows] == [
        (name, unscaled[name], scaled[name]) for name in unscaled
    ]
    assert f"at most {table.TOLERANCE:.2f} times its budget" in page
    assert f"{table.MACOS_FACTOR} times as large on macOS" in page


def test_every_operation_has_a_budget():
    assert [operation.name for operation in OPERATIONS] == list(budgets())


@pytest.mark.parametrize(("scale", "expected"), [(None, 20), (1, 120), (10_000, 120), (1_000_000, 120)])
def test_a_scale_takes_the_first_table_that_covers_it_or_else_the_largest(scale, expected):
    assert budgets(scale, platform="linux")["store_no_embedding"] == expected
    assert budgets(scale, platform="darwin")["store_no_embedding"] == 3 * expected


@pytest.mark.parametrize(("times_budget", "ok"), [(1.1, True), (1.101, False)])
def test_a_p95_may_be_a_tenth_over_its_budget(times_budget, ok):
    samples = pd.DataFrame(
        {"case": "mine/recall_hot", "duration_ms": [budgets()["recall_hot"] * times_budget]}
    )
    assert mb.check(samples, budget_thresholds(samples["case"])).ok is ok
