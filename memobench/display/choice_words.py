"""The words of a choice: the answer, the figures behind it, how sure it is, and what it costs."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Final, NamedTuple

from .. import columns, metrics, schema
from ..analysis import evaluations
from ..analysis.choice.options import Option
from ..analysis.choice.ranking import Basis, Exclusion, Ranking, Standing
from ..analysis.limits import Limit, LimitResult
from ..analysis.notes import Code
from ..analysis.records import as_float
from ..columns import BETTER, INCONCLUSIVE, SAME, WORSE
from . import names, notes, units
from .escaping import plain
from .labels import counted

_MOST_NAMES: Final = 4
_EXCLUDED: Final = {
    Exclusion.CONTROL: "control",
    Exclusion.FAILS: "failed",
    Exclusion.MISSES: "ruled out",
    Exclusion.NO_QUALITY: "no score",
    Exclusion.NO_TIME: "no times",
}
# Each value of a choice's `status`, and the verdict whose colour it has.
STATUS_TONES: Final = {
    "chosen": BETTER,
    "as good": SAME,
    "as fast": SAME,
    "worse": WORSE,
    "slower": WORSE,
    "failed": WORSE,
    "ruled out": WORSE,
    **dict.fromkeys(("too close", "control", "no score", "no times"), INCONCLUSIVE),
}
_TERMS: Final = {"context_tokens": "budget", schema.TERMS: "data, budget, reader, judge or prompts"}
_WHY_STOPPED: Final = {
    "cap": "It reached its spending cap",
    "interrupt": "It was interrupted",
    "outage": "A model was down, or refused its key or name",
    "killed": "Its process was killed",
}
_BEFORE_GOING_ON: Final = {"cap": "Raise the cap if it is too small", "outage": "Put that right"}
_WHY_UNRELIABLE: Final = {
    evaluations.JUDGE_FAILED: "the judge failed its test",
    "too many dropped": "over a tenth of the questions were dropped",
}
# The notes of a comparison that say what would settle it.
_REMEDIES: Final = (
    Code.NEEDS_MORE,
    Code.NEEDS_INTERLEAVING,
    Code.TOO_FEW_BUILDS,
    Code.TOO_FEW_RESULTS,
    Code.LAYOUT,
)


class ChoiceWords(NamedTuple):
    headline: str
    grounds: str
    notes: list[str]
    reason: str  # all of it but what the terms mean


def words(ranking: Ranking, case: str = "") -> ChoiceWords:
    """Return the words of one group's choice. `case` names the group, where there are several."""
    where = f" for {case}" if case else ""
    if ranking.chosen:
        headline, grounds = _headline(ranking, where), _joined([*_figures(ranking), *_sureness(ranking)])
    else:
        headline, grounds = _joined([f"Nothing is chosen{where}"]), _joined(_why_nothing(ranking))
    remarks = [*filter(None, (_joined(_price(ranking)), _joined(_cautions(ranking))))]
    reason = " ".join([headline, grounds, *remarks])
    return ChoiceWords(
        headline, grounds, [*remarks, *filter(None, [" ".join(_meanings(ranking)).strip()])], reason
    )


def status(standing: Standing, ranking: Ranking) -> str:
    if standing.exclusion and (ranking.chosen or ranking.basis == Basis.NEAREST_MISS):
        return _EXCLUDED[standing.exclusion]
    if not ranking.chosen:
        return _EXCLUDED[Exclusion.CONTROL] * standing.option.is_reference
    if standing is ranking.chosen:
        return "chosen"
    verdict = WORSE if standing.option in ranking.stopped else standing.verdict(ranking.deciding)
    by_verdict = (
        {WORSE: "slower", SAME: "as fast"} if _by_time(ranking) else {WORSE: "worse", SAME: "as good"}
    )
    return by_verdict.get(verdict or "", "too close")


def rival_reason(rival: Standing, ranking: Ranking) -> str:
    name, verdict = rival.option.name, rival.verdict(ranking.deciding)
    if ranking.basis in (Basis.UNFINISHED, Basis.OTHER_TERMS):
        return _joined([f"{name} is not judged"])
    if rival.exclusion or not ranking.chosen:
        return _joined([_excluded(rival, ranking)])
    chosen, what = ranking.chosen.option.name, _deciding_name(ranking)
    if verdict == WORSE:
        behind = f"slower than {chosen}" if _by_time(ranking) else f"worse than {chosen} in {what}"
        return _joined([f"{name} is {'surely ' * (ranking.deciding != schema.ANSWER_RECALL)}{behind}"])
    if rival.option in ranking.stopped:
        return _joined([f"{name} was stopped early, as it was surely worse than another in {what}"])
    if verdict != SAME:
        return _joined([f"{name} is not ruled out: the difference from {chosen} in {what} is not certain"])
    costs = {"dearer": ranking.group.cost, "slower": ranking.group.time}
    worse = " and ".join(word for word, metric in costs.items() if rival.verdict(metric) == WORSE)
    return _joined([f"{name} is the same as {chosen} in {what}" + (f", but {worse}" if worse else "")])


def _headline(ranking: Ranking, where: str) -> str:
    option = ranking.standings[0].option
    name = names.candidate_name(str(option.labels[schema.CANDIDATE]), option.figures.control)
    budget = as_float(option.labels.get(schema.PARAM_BUDGET))
    if ranking.group.is_evaluation and not math.isnan(budget):
        name += f", with a budget of {budget:,.0f} tokens"
    elif not option.figures.control:
        name = option.name
    has_own = any(not one.option.figures.control and not one.exclusion for one in ranking.standings)
    is_unbeaten = option.figures.control and has_own and ranking.basis == Basis.BEST
    return _joined([f"Choose {name}{where}" + ": none of your systems beat it" * is_unbeaten])


def _figures(ranking: Ranking) -> Iterator[str]:
    chosen, rivals, group = ranking.standings[0], _rivals(ranking), ranking.group
    shown = [one.option for one in (chosen, *rivals)][:_MOST_NAMES]
    is_timed = chosen.option.figures.has(group.time_column)
    limits = _listed([_limit(result.limit) for result in chosen.limits], len(chosen.limits))
    meets = f" that meets the limits ({limits})" if limits else ""
    if not rivals:
        others = " that can be chosen" if len(ranking.standings) > 1 else ""
        yield f"It is the only candidate{meets or others}"
    elif _by_time(ranking):
        yield (
            f"It is the fastest{meets}" if is_timed else f"No candidate has times, and it is the first{meets}"
        )
    elif limits:
        yield f"It meets the limits ({limits})" if ranking.leader else f"It is the best{meets}"
    if _by_time(ranking) and is_timed:
        own, *times = (one.estimate(group.time_column) for one in shown)
        if any(True in one.rows.distinct(schema.SHARED_CI) for one in shown):  # where only ratios carry over
            ratios = (units.format_ratio(time[0] / own[0]) for time in times if own[0])
            yield from (
                f"{one.name} takes {ratio} as long" for one, ratio in zip(shown[1:], ratios, strict=False)
            )
        else:
            figures = [units.format_value(group.time, *time) for time in times]
            yield _side_by_side(f"It took {units.format_estimate(group.time, *own)}", shown[1:], figures)
    if group.quality:
        shown = shown[:1] if _by_time(ranking) else shown
        (score, interval), *scores = names.format_scores(
            group.quality, [one.estimate(group.quality) for one in shown]
        )
        opening = f"It {names.score_result(group.quality, score)}{interval}"
        yield _side_by_side(opening, shown[1:], [text for text, _ in scores])


def _side_by_side(opening: str, rivals: Sequence[Option], figures: Sequence[str]) -> str:
    others = _listed([f"{text} for {one.name}" for one, text in zip(rivals, figures, strict=True)])
    return f"{opening}, against {others}" if others else opening


def _sureness(ranking: Ranking) -> Iterator[str]:
    chosen, rivals, metric = ranking.standings[0], _rivals(ranking), ranking.deciding
    if ranking.leader and (gain := _gain(ranking)):
        yield f"It is as good as {ranking.leader.name}, and {_less(gain)[0]}"
    if ranking.group.quality == schema.ANSWER_RECALL:
        yield "This score only looks for words, so the choice is not certain: add a reader to settle it"
    else:
        if beaten := [one for one in rivals if one.verdict(metric) == WORSE]:
            yield f"It is surely {'faster' if _by_time(ranking) else 'better'} than {_names(beaten)}"
        if alike := [
            one for one in rivals if one.verdict(metric) == SAME and one.option is not ranking.leader
        ]:
            yield f"{_names(alike)} would {'be as fast' if _by_time(ranking) else 'do as well'}"
        if close := [one for one in ranking.open_rivals if not one.exclusion]:
            is_level = all(one.against_chosen.get(metric, {}).get(columns.DIFFERENCE) == 0 for one in close)
            lead = "It ties with {}, so the choice" if is_level else "The lead over {}"
            yield f"{lead.format(_names(close))} is not certain{_remedy(close, metric)}"
    if unknown := [one for one in ranking.open_rivals if one.exclusion]:
        yield f"The choice is not certain, since {_excluded(unknown[0], ranking)}"
    for result in chosen.limits:
        if result.in_doubt:
            yield f"It may miss a limit: {_against_limit(result)}"


def _remedy(close: Sequence[Standing], metric: str) -> str:
    """Return what would settle the hardest of the open comparisons."""
    found = [note for one in close for note in one.against_chosen.get(metric, {}).get(columns.NOTES, ())]
    if far := next((note for note in found if note.code == Code.NEEDS_FAR_MORE), None):
        return f": it is so small that far more {far.values['units']} would be needed to settle it"
    if few := next((note for note in found if note.code == Code.TOO_FEW_QUESTIONS), None):
        asked = "checks" if metric == schema.PASSED else "questions"
        return f": about {few.values['needed']:,} {asked} in all would show whether they are the same"
    remedies = [note for note in found if note.code in _REMEDIES]
    hardest = max(remedies, key=lambda note: note.values.get("more", 0), default=None)
    return f": {notes.say(hardest)}" if hardest else ""


def _why_nothing(ranking: Ranking) -> Iterator[str]:
    nearest, (done, due) = ranking.standings[0], ranking.progress
    if ranking.basis == Basis.OTHER_TERMS:
        terms = _listed([_TERMS.get(name, name) for name in ranking.group.other_terms], 9)
        yield f"The runs differ in their {terms}, so their figures cannot be compared"
        yield "Evaluate the candidates in one call"
    elif ranking.basis == Basis.UNFINISHED and ranking.group.is_evaluation:
        yield f"The run did not finish: it has {done:,} of {counted(due, 'result')}"
        whys = [why for why in _WHY_STOPPED if any(one.get("stopped") == why for one in _stated(ranking))]
        yield from (_WHY_STOPPED[why] for why in whys)
        first = next((_BEFORE_GOING_ON[why] for why in whys if why in _BEFORE_GOING_ON), None)
        yield f"{f'{first}, and make' if first else 'Make'} the same call again to go on from there"
    elif ranking.basis == Basis.UNFINISHED:
        calls = sum(len(option.rows) for option in ranking.group.options)
        yield f"The run did not finish: it stopped after {counted(calls, 'call')}"
        yield "Resume it, or run it again"
    elif nearest.exclusion == Exclusion.CONTROL:
        yield "Every candidate is a control"
    else:
        yield f"The nearest miss is {nearest.option.name}"
        yield _excluded(nearest, ranking)


def _meanings(ranking: Ranking) -> Iterator[str]:
    """Yield what the score, the cost and the controls are."""
    yield names.score_meaning(ranking.group.quality or "")
    if ranking.group.cost == schema.WHOLE_COST_USD:
        yield "The whole cost is that of one question, with its share of the conversation's ingest."
    present = {one.labels[schema.CANDIDATE] for one in ranking.group.options if one.figures.control}
    if controls := [
        f'"{name}" is {meaning}' for name, meaning in names.CONTROL_MEANINGS.items() if name in present
    ]:
        yield f"Of the controls, {_listed(controls)}."


def _price(ranking: Ranking) -> Iterator[str]:
    """Yield what the choice gives up against the fastest and the cheapest rival."""
    chosen, group = ranking.standings[0].option, ranking.group
    rivals = _rivals(ranking) if ranking.chosen else []
    for metric, column in ((group.time, group.time_column), (group.cost, group.cost)):
        if not metric or not rivals or metric == ranking.deciding:
            continue
        less, least = _less(metric)
        if all(one.verdict(metric) == WORSE for one in rivals) and metric != _gain(ranking):
            yield f"{chosen.name} {least}"
        elif ahead := [one.option for one in rivals if one.verdict(metric) == BETTER]:
            rival = min(ahead, key=lambda one: one.estimate(column)[0])
            amounts = [one.estimate(column) for one in (rival, chosen)]
            figures = " against ".join(figure(metric, amount) for amount in amounts)
            # A paired test can order two close candidates otherwise than their plain figures do.
            yield f"{rival.name} {less}" + (f": {figures}" if amounts[0][0] < amounts[1][0] else "")
    if group.cost == schema.WHOLE_COST_USD:
        yield from [*filter(None, (_break_even(chosen, one.option) for one in rivals))][:1]
    is_in_dollars = metrics.describe(group.cost or "").unit == "usd"
    unknown = [one for one in (ranking.standings[0], *rivals) if not one.option.figures.has(group.cost or "")]
    if rivals and unknown and is_in_dollars:
        yield f"The cost of {_names(unknown)} is unknown, and so never counts as lower"
        if group.is_evaluation:
            yield "To learn it, give each model and embedder a price, and a class of your own a usage()"


def figure(metric: str, estimate: tuple[float, float, float]) -> str:
    """Return a time or a cost without its interval. Money keeps three digits, so that its parts add up."""
    return units.format_value(metric, *estimate[: 1 if metrics.describe(metric).unit == "usd" else 3])


def _less(metric: str) -> tuple[str, str]:
    """Return the words for taking less of a time or a cost than another, and than all others."""
    if metrics.is_latency(metric):
        return "is faster", "is also the fastest"
    if metric == schema.CONTEXT_TOKENS:
        return "needs fewer tokens of context", "also needs the fewest tokens of context"
    return "is cheaper", "is also the cheapest"


def _gain(ranking: Ranking) -> str | None:
    """Return the metric for which the choice replaced the best in quality."""
    return {Basis.CHEAPER: ranking.group.cost, Basis.FASTER: ranking.group.time}.get(ranking.basis)


def _break_even(one: Option, other: Option) -> str:
    """Return when one that is dearer to fill and cheaper to ask has paid for its ingest."""
    dearer, cheaper = sorted((one, other), key=lambda option: -option.cost_parts()[1])
    asking, ingest = (
        ours - theirs for ours, theirs in zip(dearer.cost_parts(), cheaper.cost_parts(), strict=True)
    )
    if not (ingest > 0 and asking < -1e-15):
        return ""
    questions = counted(math.ceil(round(ingest / -asking, 6)), "question")
    return (
        f"{dearer.name} is dearer to fill than {cheaper.name} and cheaper to ask: "
        f"they break even at {questions} for each conversation"
    )


def _cautions(ranking: Ranking) -> Iterator[str]:
    """Yield what went wrong, and what was left out."""
    options = [one.option for one in ranking.standings]
    for standing in [one for one in ranking.standings if one.option.error_rate > 0][:_MOST_NAMES]:
        outcome = ", which scored 0" if ranking.group.is_evaluation else ""
        outcome = ", and so cannot be chosen" if standing.exclusion == Exclusion.FAILS else outcome
        share = units.format_share(standing.option.error_rate)
        yield f"{standing.option.name} failed in {share} of calls{outcome}"
    for one in options if ranking.chosen else ():
        if lacking := [
            name for name in schema.BEHAVIOURS if name in one.figures.row and not one.figures.has(name)
        ]:
            yield f"{one.name} does not offer {_listed(lacking, len(lacking))}, and has no score there"
    stated = _stated(ranking)
    whys = {score: why for one in stated for score, why in (one.get("unreliable") or {}).items()}
    for score in sorted({score for option in options for score in option.figures.unreliable}):
        why = _WHY_UNRELIABLE.get(whys.get(score, evaluations.JUDGE_FAILED if stated else ""))
        yield f'"{names.score_heading(score)}" decides nothing' + (f", since {why}" if why else "")
    for key, what in (("left_out", "could not be started, and is left out"), ("given_up", "was given up")):
        yield from (f"{name} {what}" for one in stated for name in one.get(key) or ())
    if dropped := {item for one in stated for item in one.get("dropped") or ()}:
        questions = counted(len(dropped), "question")
        yield f"Nobody is scored on {questions} that the reader or the judge could not take"
    if earlier := [one.name for one in options if one.has_earlier_version]:
        yield f"Earlier runs of {_listed(earlier)}, on other code, settings or terms, are left out"
    if stopped := [one for one in ranking.group.stopped_early if not one.is_reference]:
        runs = _listed([f"{one.name} after {one.conversations:,}" for one in stopped])
        most = max(option.conversations for option in options)
        yield f"Of {most:,} conversations, the run stopped {runs}, and each verdict rests on the shared ones"
    if saved := max((one.get("saved") or 0 for one in stated), default=0):
        yield f"Stopping early saved {units.format_percent(saved)} of the work"


def _excluded(standing: Standing, ranking: Ranking) -> str:
    name, quality = standing.option.name, ranking.group.quality or ""
    if standing.exclusion == Exclusion.CONTROL:
        return f"{name} is a control, which cannot be chosen"
    if standing.exclusion == Exclusion.FAILS:
        rate = standing.option.error_rate
        is_limited = rate == 1 or any(one.limit.metric == columns.ERROR_RATE for one in standing.limits)
        remedy = "" if is_limited else "; a limit on error_rate would allow some"
        return f"{name} failed in {units.format_share(rate)} of calls{remedy}"
    if standing.exclusion == Exclusion.MISSES:
        missed = [one for one in standing.limits if not one.met]
        verb = (
            "misses a limit, though not surely" if all(one.in_doubt for one in missed) else "misses a limit"
        )
        return f"{name} {verb}: {'; '.join(map(_against_limit, missed))}"
    if standing.exclusion == Exclusion.NO_TIME:
        return f"{name} has no times"
    kind = "reliable score" if quality in standing.option.figures.unreliable else "score"
    return f'{name} has no {kind} for "{names.score_name(quality)}"'


def _against_limit(result: LimitResult) -> str:
    limit = result.limit
    if math.isnan(result.value):
        return f"{units.metric_label(limit.metric)} is unknown" + (
            f" ({notes.say(result.problem)})" if result.problem else ""
        )
    value, bound = _amount(limit, result.value, result.low, result.high), _amount(limit, limit.value)
    if not result.met and _amount(limit, result.value) == bound:  # missed by a hair
        value, bound = f"{result.value:.9g}", f"{limit.value:.9g}"
    return f"{units.metric_label(limit.metric)} is {value}, and must be {limit.rule} {bound}"


def _limit(limit: Limit) -> str:
    return f"{units.metric_label(limit.metric)} {limit.rule} {_amount(limit, limit.value)}"


def _amount(limit: Limit, value: float, low: float = math.nan, high: float = math.nan) -> str:
    metric = limit.metric.rpartition(":")[2]
    if metric in schema.BEHAVIOURS or (
        metrics.is_score(metric) and metrics.describe(metric).bounds == (0, 1)
    ):
        return f"{100 * value:g}%" if value == limit.value else units.format_percent(value, low, high)
    return units.format_estimate(metric, value, low, high)


def _stated(ranking: Ranking) -> list[evaluations.Stated]:
    rows = [option.rows for option in ranking.group.options]
    runs = dict.fromkeys(run for one in rows for run in sorted(one.distinct(schema.RUN)))
    return [stated for run in runs if (stated := evaluations.stated(rows[0].table.stamps.get(run, {})))]


def _rivals(ranking: Ranking) -> list[Standing]:
    return [one for one in ranking.standings[1:] if one.exclusion is None]


def _by_time(ranking: Ranking) -> bool:
    return ranking.deciding == ranking.group.time


def _deciding_name(ranking: Ranking) -> str:
    return "time" if _by_time(ranking) else names.score_name(ranking.deciding)


def _names(standings: Sequence[Standing]) -> str:
    return _listed([one.option.name for one in standings])


def _listed(parts: list[str], most: int = _MOST_NAMES) -> str:
    if len(parts) > most:
        parts = [*parts[: most - 1], f"{len(parts) - most + 1} more"]
    return " and ".join(filter(None, (", ".join(parts[:-1]), *parts[-1:])))


def _joined(sentences: Iterable[str]) -> str:
    return " ".join(f"{plain(sentence)}." for sentence in sentences)
