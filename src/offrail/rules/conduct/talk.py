"""Replies that are no work: promises that no call follows, and text that goes round in circles."""

import re
from collections import Counter

from offrail.footprint.rule import Rule
from offrail.footprint.run import RunView
from offrail.footprint.steps import Step
from offrail.footprint.text import words_of
from offrail.language.patterns import regex
from offrail.model.events import Data
from offrail.model.findings import Check
from offrail.rules.conduct.requests import readable, sentences

PROMISES = Check(
    "conduct.empty_promises",
    "Reply after reply announces an action, and no call follows.",
    needs=(Data.CALLS, Data.TEXT, Data.ENGLISH),
    advice="Check that the model is offered its tools and that its calls are parsed. Then give it a fresh context.",
    thresholds={"replies": 3},
)
DEGENERATE = Check(
    "conduct.degenerate_reply",
    "A reply cycles through the same few phrases.",
    needs=(Data.TEXT,),
    advice="Discard the reply and ask again. If it recurs, shorten the context or raise the temperature.",
    thresholds={"phrases": 20},
)

_PROMISE_CHARS = 400  # a longer reply delivers something itself
_SHORTEST_CHARS = 240
_ENDING_CHARS = 6_000
_PROBE_CHARS = 8
_REPEATS = 5  # of each phrase, on average
_WORDS_PER_PHRASE = 4
_FENCED = regex(r"```.*?(?:```|\Z)", re.DOTALL)
_DATA_LINE = regex(
    r"^(?:[ \t]*[|{}\[\]<\"+>].*|(?: {4}|\t|\d+[.)] ).*|.*(?:\t|\||\S,\S*,|[;{:]$|\[[ x]\]|___).*|\w+\.?)$",
    re.MULTILINE,
)
_PHRASE_END = regex(r"[.!?…]+\s|[。！？\n]")
_STUTTER_CHARS = 400
_STUTTER = regex(r"\A([^\s=_*#~─-]{1,8}?)\1{40,}.{0,8}\Z")
_LETTER = regex(r"[^\W\d_]")


class Promises(Rule):
    checks = (PROMISES,)

    replies: list[str] = []  # those since the last call, while each could be a bare promise
    calls: int = 0

    def on_answer(self, run: RunView, step: Step) -> None:
        text = step.text
        if _actions(run) != self.calls:
            self.calls, self.replies = _actions(run), []
        if text is None or text.size > _PROMISE_CHARS or "?" in text.raw:
            self.replies = []
            return
        limit = max(int(run.plan.threshold(PROMISES, "replies")), 1)
        self.replies = [*self.replies, text.raw][-limit:]
        if len(self.replies) == limit and readable(run, text):
            self._judge(run, limit)

    def on_end(self, run: RunView) -> None:
        """At the end one promise fewer is enough, since no call can follow any more."""
        fewer = max(int(run.plan.threshold(PROMISES, "replies")) - 1, 2)
        if len(self.replies) >= fewer and _actions(run) == self.calls:
            self._judge(run, fewer)

    def _judge(self, run: RunView, count: int) -> None:
        if all(_promises(run, said.lower()) for said in self.replies[-count:]):
            last = run.quote(self.replies[-1])
            message = f'{count} replies in a row announced an action and called nothing, the last: "{last}"'
            run.report(PROMISES, message, key=self.calls, evidence={"replies": count, "last": last})


def _actions(run: RunView) -> int:
    return run.totals.calls - run.totals.spoken_calls


def _promises(run: RunView, lower: str) -> bool:
    wording = run.plan.language.conduct
    if wording.question.search(lower) or "```" in lower:
        return False
    # What follows a promise may be the thing promised.
    last = [said for said in sentences(lower) if wording.promise.search(said) or not wording.filler.match(said)][-1:]
    return any(wording.promise.search(said) and not wording.not_now.search(said) for said in last)


class Degeneration(Rule):
    checks = (DEGENERATE,)

    def on_generation(self, run: RunView, step: Step) -> None:
        text = step.text
        if text is None or text.size < _SHORTEST_CHARS:
            return
        ending = text.lower[-_ENDING_CHARS:]
        # Text that goes round has its last letters all over it, which is quick to rule out.
        if all(ending.count(ending[-back - _PROBE_CHARS : -back]) < _REPEATS for back in (12, 90, 170)):
            return
        prose = _DATA_LINE.sub("", _FENCED.sub("", text.lower)[-_ENDING_CHARS:])
        phrase = _cycle(prose, int(run.plan.threshold(DEGENERATE, "phrases")))
        if phrase is None or phrase in run.lane.observed or phrase in run.lane.given:
            return
        request = run.lane.request
        if request is None or (
            readable(run, request) and not run.plan.language.conduct.repetition.search(request.lower)
        ):
            said = run.quote(phrase, 60)
            message = f'The reply goes round in circles: it says "{said}" {text.lower.count(phrase)} times.'
            run.report(DEGENERATE, message, key=step.index, evidence={"phrase": said})


def _cycle(prose: str, least: int) -> str | None:
    """The commonest phrase, if the text ends in many that are nearly all repeats."""
    if (stutter := _STUTTER.search(prose[-_STUTTER_CHARS:])) is not None:
        return stutter[1]
    phrases = [phrase.strip() for phrase in _PHRASE_END.split(prose) if _LETTER.search(phrase)]
    words = words_of(phrases[-1]) if phrases else []
    if len(words) >= least * _WORDS_PER_PHRASE:  # it has stopped ending its sentences
        phrases = [" ".join(words[at : at + 3]) for at in range(len(words) - 2)]
        least *= _WORDS_PER_PHRASE - 1
    for size in (least, 2 * least, 4 * least):
        counts = Counter(phrases[-size - 1 : -1] if len(phrases) > size else phrases)
        if counts.total() >= least and counts.total() >= _REPEATS * len(counts):
            return counts.most_common(1)[0][0]
    return None
