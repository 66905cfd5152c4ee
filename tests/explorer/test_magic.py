import pytest
from IPython.core.error import UsageError

import memobench as mb
from memobench.explorer.magic import seconds_a_call
from memobench.explorer.statements import as_functions, candidates_in, short_labels


def run(shell, cell):
    shell.run_cell(cell).raise_error()
    return shell.user_ns["_memobench"]


def medians(samples):
    return samples.groupby("candidate", observed=True)["duration_ms"].median().to_dict()


def test_a_line_gives_a_verdict_and_keeps_the_samples(shell, capsys):
    samples = run(shell, "%memobench -n 40 take(2) ; take(1)")
    assert medians(samples) == {"take(2)": 2, "take(1)": 1}
    assert len(samples) == 80
    assert samples.groupby("block")["candidate"].nunique().eq(2).all()
    assert capsys.readouterr().out.startswith("take(1) is 2.00× faster than take(2)")


def test_a_cell_takes_set_up_labels_blocks_and_await(shell):
    cell = """%%memobench -n10 --warmup=0 -v kept ms = await asyncio.sleep(0, 3)
# a comment
"one call": await asyncio.sleep(0); take(ms)

loop: for _ in range(2):
    take(ms)
"""
    assert medians(run(shell, cell)) == {"one call": 3, "loop": 6}
    assert shell.user_ns["kept"] is shell.user_ns["_memobench"]
    assert "ms" not in shell.user_ns


def test_assigning_the_magic_gives_the_frame_and_quiet_shows_nothing(shell, capsys):
    assert run(shell, "mine = %memobench -q -n 10 take(1)") is shell.user_ns["mine"]
    assert not capsys.readouterr().out


def test_braces_are_not_expanded_and_a_functions_locals_are_seen(shell):
    samples = run(shell, "def f(ms):\n    %memobench -q -n 10 take(*{ms})\nf(5)")
    assert medians(samples) == {"take(*{ms})": 5}


@pytest.mark.parametrize(("seconds", "iterations"), [(0.01, 100), (5, 10)])
def test_slower_code_gets_fewer_iterations(shell, monkeypatch, seconds, iterations):
    monkeypatch.setattr("memobench.explorer.magic.seconds_a_call", lambda _: seconds)
    assert len(run(shell, "%memobench -q take(1)")) == iterations


def test_a_slow_first_call_does_not_decide_the_iterations(clock):
    times = iter([500, *[1] * 100])
    assert seconds_a_call(lambda: clock.advance(next(times)), lambda: clock() / 1e9) == pytest.approx(0.001)


def test_a_mistake_in_the_code_raises_as_itself(shell):
    with pytest.raises(NameError, match="mistyped"):
        shell.run_line_magic("memobench", "mistyped()")


@pytest.mark.parametrize(
    ("cell", "blamed"),
    [
        ("%memobench take(1) ; tkae(2)", "the statement tkae(2)"),
        ("%memobench take(1) ; await tkae(2)", "the statement await tkae(2)"),
        ("%%memobench ms = tkae(2)\ntake(ms)", "the set-up code, ms = tkae(2)"),
    ],
)
def test_a_typo_names_its_statement_and_shows_none_of_our_frames(shell, capsys, cell, blamed):
    assert isinstance(shell.run_cell(cell).error_in_exec, NameError)
    first, last = capsys.readouterr().out.strip().splitlines()
    assert first.endswith(blamed)
    assert last.startswith("NameError: name 'tkae' is not defined")


def test_an_error_inside_the_user_s_function_keeps_that_frame(shell, capsys):
    shell.run_cell("def mine():\n    return 1 / 0\n%memobench mine()")
    shown = capsys.readouterr().out
    assert "in mine" in shown
    assert "magic.py" not in shown


def test_failures_in_the_run_are_shown(shell, capsys):
    run(shell, "%memobench -n 10 take(1) ; 1 / 0")
    shown = capsys.readouterr().out
    assert "fails more often" in shown
    assert "ZeroDivisionError" in shown


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "nothing to time"),
        ("--iteration 5 f()", 'did you mean "--iterations"'),
        ("-n many f()", "takes a whole number"),
        ("-n 0 f()", "iterations must be"),
        ("f( ; g()", "brackets"),
        ("f() -n 5", "options go before"),
        ("yield 1", "yield"),
    ],
)
def test_bad_usage_gets_one_message(shell, line, message):
    with pytest.raises(UsageError, match=message):
        shell.run_line_magic("memobench", line)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("f() ; f();", ["f()", "f() #2"]),
        ("lambda: 1 ; x[1:2] ; {'a': ';'}", ["lambda: 1", "x[1:2]", "{'a': ';'}"]),
        ("v1.2: f('é') ; 'a b': g()", ["v1.2", "a b"]),
    ],
)
def test_statements_are_split_and_named(text, names):
    assert list(candidates_in(text, cell=False)) == names


def test_a_statement_becomes_the_function_that_one_would_write():
    namespace = {"f": abs, "x": -1}
    function = as_functions({"a": "f(x)"}, "", namespace, {})["a"]
    assert function.__globals__ is namespace
    assert function.__code__.co_code == eval("lambda: f(x)").__code__.co_code


def test_statements_and_their_data_go_to_worker_processes(shell, monkeypatch):
    monkeypatch.setattr(mb, "run", mb.run.func)
    samples = run(shell, "rows = [1, 2]\n%memobench -q -n 5 -p 2 assert sum(rows) == 3")
    assert samples["ok"].all()
    assert set(samples["process"]) == {0, 1}


@pytest.mark.parametrize("options", ["", "-n 10 -w 5"])
def test_stop_during_the_warm_up_gives_one_line_and_keeps_the_earlier_samples(
    shell, capsys, recwarn, options
):
    earlier = run(shell, "def stop(): raise KeyboardInterrupt\n%memobench -q -n 10 take(1)")
    assert run(shell, f"%memobench {options} stop()") is earlier
    assert capsys.readouterr().out == "Stopped before any call was timed.\n"
    assert not recwarn


def test_long_statements_are_shown_by_where_they_differ_and_keep_their_names(shell, capsys):
    names = [f"take(max(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, default := {ms}))" for ms in (2, 1)]
    assert set(run(shell, f"%memobench -n 40 {' ; '.join(names)}")["candidate"]) == set(names)
    shown = capsys.readouterr().out
    assert "…:= 1 is 2.00× faster than …:= 2" in shown
    assert f"…:= 1 is {names[1]}" in shown


def test_labels_stay_distinct_and_a_user_s_own_stays_whole():
    own, long = "a label that is as long as its user likes", "f(" + "x, " * 30
    codes = {own: "g()", f"{long}1, {long}1))": "f(x,", f"{long}1, {long}2))": "f(x,", "h" * 40: "h" * 40}
    labels = short_labels(codes)
    assert labels.pop(own) == own
    assert len(set(labels.values())) == 3
    assert max(map(len, labels.values())) <= 35
