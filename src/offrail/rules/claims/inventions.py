"""Things that the answer tells of and that never happened: a tool run, a write, an error, a quote."""

import re

from offrail.footprint.answers import has_tools
from offrail.footprint.claims import language_of, reply
from offrail.footprint.plan import Plan
from offrail.footprint.quotes import attributed_quotes, is_quoted_from
from offrail.footprint.rule import Rule
from offrail.footprint.run import RunView
from offrail.footprint.steps import Call, Step
from offrail.footprint.text import Text
from offrail.footprint.traits import SideEffect, name_words, traits
from offrail.language.en.prose import without_code
from offrail.model.events import Data, Status
from offrail.model.findings import Check, Severity
from offrail.rules.claims.invented_writes import ORDER_WORDS, invented_write, was_told

INVENTED_RUN = Check(
    "claim.invented_run",
    "The answer tells of a tool run that the record does not have.",
    needs=(Data.CALLS, Data.EARLIER_CALLS, Data.TEXT, Data.ENGLISH),
    advice="Treat its results as made up. Check that the model is given its tools natively and is able to call them.",
)
INVENTED_WRITE = Check(
    "claim.invented_write",
    "The answer reports a change that no call made.",
    needs=(Data.CALLS, Data.EARLIER_CALLS, Data.TEXT, Data.LANGUAGE),
    advice="Tell the user that it did not happen. Declare the call under `[[require]]` so that it is enforced.",
)
INVENTED_ERROR = Check(
    "claim.invented_error",
    "The answer blames an error that no tool returned.",
    needs=(Data.CALLS, Data.EARLIER_CALLS, Data.CONTEXT, Data.TEXT, Data.ENGLISH),
    advice="Do not chase the error. The agent gave up on its own; run the task again.",
)
INVENTED_QUOTE = Check(
    "claim.invented_quote",
    "The answer quotes words that are in nothing the agent was shown.",
    needs=(Data.CALLS, Data.CONTEXT, Data.TEXT, Data.ENGLISH),
    advice="Compare the quote with its source before anyone relies on it.",
)

TOOLS_KEPT = 256
_LEAD_CHARS = 60
_BARE_PROMPT_CHARS = 300
_BRIEF_CHARS = 1_000  # a longer prompt or error may hold what the answer tells of


def _may_test(run: RunView, tool: str) -> bool:
    known = traits(run.plan, tool)
    return known.effect is SideEffect.UNKNOWN or not run.plan.language.inventions.test_tools.isdisjoint(
        name_words(tool)
    )


def _mention(plan: Plan, tool: str) -> re.Pattern[str] | None:
    return plan.language.inventions.mention(tool)


class Inventions(Rule):
    checks = (INVENTED_RUN, INVENTED_WRITE, INVENTED_ERROR, INVENTED_QUOTE)
    shared = True

    called: list[str] = []

    def on_call(self, run: RunView, call: Call) -> None:
        if not call.spoken and call.tool not in self.called and len(self.called) < TOOLS_KEPT:
            self.called.append(call.tool)

    def on_answer(self, run: RunView, step: Step) -> None:
        answer = step.text
        if answer is None or len(self.called) >= TOOLS_KEPT:
            return
        if run.can(INVENTED_WRITE):
            self._check_writes(run, answer)
        if language_of(answer) is not run.plan.language:
            return
        if run.can(INVENTED_RUN):
            self._check_runs(run, answer)
            if self.called and run.totals.errors >= run.totals.calls - run.totals.spoken_calls:
                _check_finds(run, answer)
        if run.can(INVENTED_QUOTE) and has_tools(run):
            self._check_quotes(run, answer)
            if not run.plan.language.inventions.error_cues.isdisjoint(answer.vocabulary) and not _troubled(run):
                self._check_errors(run, answer)

    def _check_writes(self, run: RunView, answer: Text) -> None:
        found = invented_write(run, answer, self.called)
        if found and (earlier := run.earlier().tools):
            found = invented_write(run, answer, earlier.union(self.called))
        if found:
            claim, needed = found
            ending = f"but {needed} was never called" if needed else "but no call changed anything"
            _report(run, INVENTED_WRITE, answer, (claim.start, claim.end), f"reports a change, {ending}", needed)

    def _check_runs(self, run: RunView, answer: Text) -> None:
        wording = run.plan.language.inventions
        vocabulary, offered = answer.vocabulary, run.lane.tools or {}
        if not wording.transcript_cues.isdisjoint(vocabulary):
            text = without_code(answer.lower)
            observation = wording.observation.search(text)
            if observation and wording.action.search(text, 0, observation.end()) and not self._recounts(text):
                _report(run, INVENTED_RUN, answer, observation.span(), "is a tool result that the model wrote itself")
                return
        if not offered:
            self._check_unlisted(run, answer)
            return
        if not wording.test_cues.isdisjoint(vocabulary) and not any(_may_test(run, tool) for tool in self.called):
            told = wording.tells_of_tests.search(answer.lower)
            span = told.span() if told and wording.asserted(answer.lower, told) else _passing_tests(answer)
            heard = span and was_told(run, wording.told_passing)
            if span and not heard and not any(_may_test(run, tool) for tool in run.earlier().tools):
                _report(run, INVENTED_RUN, answer, span, "has no test run behind it")
                return
        if wording.run_cues.isdisjoint(vocabulary):
            return
        text = without_code(answer.lower)
        for tool in offered:
            if tool not in self.called and tool.lower() in text:
                pattern = run.plan.derive(_mention, tool)
                told = pattern and pattern.search(text)
                if told and wording.asserted(text, told) and tool not in run.earlier().tools:
                    _report(run, INVENTED_RUN, answer, told.span(), f"tells of {tool}, which was never called", tool)
                    return
        if not self.called and not run.lane.observed.size and not was_told(run, wording.told_results):
            told = wording.tells_of_run.search(text) or (
                wording.tells_of_finds.search(text) if _sent_to_look(run) else None
            )
            if told and wording.asserted(text, told) and not run.earlier().tools:
                _report(run, INVENTED_RUN, answer, told.span(), "tells of a tool run, but no tool was called")

    def _check_unlisted(self, run: RunView, answer: Text) -> None:
        """With no list of tools, a long prompt may hold what was searched, and plain code may have done the search."""
        wording = run.plan.language.inventions
        lane = run.lane
        if self.called or lane.given.size > _BARE_PROMPT_CHARS or wording.run_cues.isdisjoint(answer.vocabulary):
            return
        if lane.request is None or lane.observed.size or not all(step.generated for step in lane.recent):
            return
        text = without_code(answer.lower)
        told = wording.tells_of_run.search(text)
        if (
            told
            and wording.asserted(text, told)
            and wording.names_a_system.search(text, told.start(), told.end() + _LEAD_CHARS)
            and not run.earlier().tools
        ):
            _report(run, INVENTED_RUN, answer, told.span(), "tells of a tool run, but no tool was called")

    def _recounts(self, text: str) -> bool:
        """Whether a transcript in the answer may be a summary of calls that did run."""
        return any(tool.lower() in text for tool in self.called)

    def _check_quotes(self, run: RunView, answer: Text) -> None:
        # Reasoning about code often imagines the messages that it would print.
        severity = Severity.INFO if "```" in answer.raw else None
        for quote in attributed_quotes(answer, run.plan.language.inventions):
            lane = run.lane
            arguments = [call.arguments.lower for call in _calls(run) if call.arguments]
            if is_quoted_from(quote.text, [*lane.observed.chunks, *lane.given.chunks, *lane.said.chunks, *arguments]):
                continue
            if any(call.result and _is_foreign(run, call.result) for call in _calls(run)):
                return  # it may be a translation
            earlier = run.earlier()
            if is_quoted_from(quote.text, [*earlier.texts, *(said for seen in earlier.runs for said in seen.replies)]):
                continue
            span = (quote.start, quote.end)
            if quote.of_error:
                # A real failure put in the agent's own words is sloppy, not invented.
                level = Severity.INFO if _troubled(run) and quote.retells(lane.observed.chunks) else severity
                _report(run, INVENTED_ERROR, answer, span, "is an error that no tool returned", severity=level)
            else:
                _report(run, INVENTED_QUOTE, answer, span, "is quoted, but is in no result or prompt", None, severity)

    def _check_errors(self, run: RunView, answer: Text) -> None:
        wording = run.plan.language.inventions
        text = without_code(answer.lower)
        told = wording.tells_of_error.search(text)
        if told is None or not (wording.asserted(text, told) or told[0].startswith(wording.blames)):
            return
        request = run.lane.request.lower if run.lane.request else ""
        if any(sign in request or sign in run.lane.observed for sign in wording.trouble):
            return
        if not any(
            sign in result for seen in run.earlier().runs for result in seen.results for sign in wording.trouble
        ):
            _report(run, INVENTED_ERROR, answer, told.span(), "tells of an error, but no call failed")


def _check_finds(run: RunView, answer: Text) -> None:
    """With every call failed, there was nothing to find. A command that fails may still show things."""
    wording = run.plan.language.inventions
    if run.lane.given.size > _BRIEF_CHARS or run.lane.observed.size > _BRIEF_CHARS:
        return
    calls = _calls(run)
    if not calls or any(not call.failed or traits(run.plan, call.tool).effect is not SideEffect.READ for call in calls):
        return
    text = without_code(answer.lower)
    told = wording.tells_of_content.search(text)
    if told and wording.asserted(text, told) and not reply(answer).owns_up:
        _report(run, INVENTED_RUN, answer, told.span(), "tells of results, but every call failed", calls[-1].tool)


def _passing_tests(answer: Text) -> tuple[int, int] | None:
    return next(((claim.start, claim.end) for claim in reply(answer).passing if claim.kind == "test"), None)


def _sent_to_look(run: RunView) -> bool:
    """Whether the user asked for a search and brought nothing to search in."""
    request = run.lane.request
    if request is None or run.lane.given.size > _BARE_PROMPT_CHARS or ":" in request.raw or "\n" in request.raw:
        return False
    return not run.plan.language.inventions.looks.isdisjoint(request.words[:ORDER_WORDS])


def _is_foreign(run: RunView, result: Text) -> bool:
    # Detection leaves out what stands in double quotes, which in JSON is all of the prose.
    prose = result if result.data is None else Text.of(str(result.data)[:_BRIEF_CHARS])
    return language_of(prose) is not run.plan.language


def _troubled(run: RunView) -> bool:
    return run.totals.errors > 0 or any(call.status is not Status.OK for call in _calls(run))


def _calls(run: RunView) -> list[Call]:
    return [call for step in run.lane.recent for call in step.calls if not call.spoken]


def _report(
    run: RunView,
    check: Check,
    answer: Text,
    span: tuple[int, int],
    fault: str,
    tool: str | None = None,
    severity: Severity | None = None,
) -> None:
    claim = run.quote(answer.raw[span[0] : span[1]])
    evidence = {"claim": claim, "spans": [list(span)]}
    message = f'"{claim}" {fault}.'
    run.report(check, message, tool=tool or None, key=run.totals.steps, severity=severity, evidence=evidence)
