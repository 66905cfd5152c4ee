import pandas as pd
import pytest

import memobench as mb
from memobench.explorer.details import largest_differences, provenance


def calls(candidate, scores, **columns):
    figures = {"item": [*scores], "mrr": [*scores.values()], "duration_ms": 1.0}
    return pd.DataFrame({"case": "search", "candidate": candidate, "phase": "measure", **figures, **columns})


def test_differences_average_repeats_and_leave_out_ties_and_warm_up():
    samples = pd.concat(
        [
            calls("a", {"tie": 1, "small": 0.5, "large": 1, "only here": 1}),
            calls("b", {"tie": 1, "small": 0.75, "large": 0}),
            calls("b", {"large": 0.5}),
            calls("b", {"tie": 0}, phase="warmup"),
        ]
    )
    found = largest_differences(samples, "a", "b")
    assert dict(zip(found["item"], found["difference"], strict=True)) == {"large": -0.75, "small": 0.25}
    assert list(largest_differences(samples, "a", "b", top=1)["item"]) == ["large"]


@pytest.mark.parametrize(
    ("candidate", "metric", "message"),
    [("bb", None, 'did you mean "b"'), ("b", "mr", 'did you mean "mrr"'), ("b", None, "no item in common")],
)
def test_differences_that_cannot_be_found_get_a_message(candidate, metric, message):
    samples = pd.concat([calls("a", {"one": 1}), calls("b", {"other": 1})])
    with pytest.raises(mb.MemobenchError, match=message):
        largest_differences(samples, "a", candidate, metric=metric)


def test_provenance_joins_the_columns_and_the_long_stamp(clock):
    case = mb.Case("get", clock.taking(1), setup=lambda ctx: ctx.settings.update(ef=16))
    samples = mb.run(case, iterations=2, clock=clock, progress=False)
    fields = dict(provenance(samples).itertuples(index=False))
    assert fields["machine"] == samples["machine"].iloc[0]
    assert fields["settings of get, default"] == "ef=16"
