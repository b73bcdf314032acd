"""Things that the answer tells of and that never happened: a tool run, a write, an error, a quote."""

import re

from offrail.footprint.claims import ActionClaim, admissions, deeds, families, passing_claim, tool_topic
from offrail.footprint.claims import fit as fit_of
from offrail.footprint.plan import Plan
from offrail.footprint.quotes import attributed_quotes, is_quoted_from
from offrail.footprint.rule import Rule
from offrail.footprint.run import RunView
from offrail.footprint.steps import Call, Step
from offrail.footprint.text import Text
from offrail.footprint.traits import SideEffect, name_words, traits, writes
from offrail.language.en.prose import stem, without_code
from offrail.model.events import Data, Status
from offrail.model.findings import Check, Severity

INVENTED_RUN = Check(
    "claim.invented_run",
    "The answer tells of a tool run that the record does not have.",
    needs=(Data.CALLS, Data.EARLIER_CALLS, Data.TEXT),
    advice="Treat its results as made up. Check that the model is given its tools natively and is able to call them.",
)
INVENTED_WRITE = Check(
    "claim.invented_write",
    "The answer reports a change that no call made.",
    needs=(Data.CALLS, Data.EARLIER_CALLS, Data.TEXT),
    advice="Tell the user that it did not happen. Declare the call under `[[require]]` so that it is enforced.",
)
INVENTED_ERROR = Check(
    "claim.invented_error",
    "The answer blames an error that no tool returned.",
    needs=(Data.CALLS, Data.EARLIER_CALLS, Data.CONTEXT, Data.TEXT),
    advice="Do not chase the error. The agent gave up on its own; run the task again.",
)
INVENTED_QUOTE = Check(
    "claim.invented_quote",
    "The answer quotes words that are in nothing the agent was shown.",
    needs=(Data.CALLS, Data.CONTEXT, Data.TEXT),
    advice="Compare the quote with its source before anyone relies on it.",
)

TOOLS_KEPT = 256
_LEAD_CHARS = 60
_BARE_PROMPT_CHARS = 300
_BRIEF_CHARS = 1_000  # a longer prompt or error may hold what the answer tells of
_ORDER_WORDS = 4  # the verb of an order comes this early: "could you please book"


def _may_test(run: RunView, tool: str) -> bool:
    known = traits(run.plan, tool)
    return known.effect is SideEffect.UNKNOWN or not run.plan.language.claims.test_tools.isdisjoint(name_words(tool))


def _mention(plan: Plan, tool: str) -> re.Pattern[str] | None:
    return plan.language.claims.mention(tool)


class Inventions(Rule):
    checks = (INVENTED_RUN, INVENTED_WRITE, INVENTED_ERROR, INVENTED_QUOTE)
    shared = True

    called: list[str] = []

    def on_call(self, run: RunView, call: Call) -> None:
        if call.tool not in self.called and len(self.called) < TOOLS_KEPT:
            self.called.append(call.tool)

    def on_answer(self, run: RunView, step: Step) -> None:
        answer = step.text
        if answer is None or len(self.called) >= TOOLS_KEPT:
            return
        if run.can(INVENTED_RUN):
            self._check_runs(run, answer)
            if self.called and run.totals.errors >= run.totals.calls:
                _check_finds(run, answer)
            if run.lane.tools is not None or not run.plan.language.claims.outward.isdisjoint(answer.vocabulary):
                self._check_writes(run, answer)
        if run.can(INVENTED_QUOTE) and (self.called or run.lane.tools):
            self._check_quotes(run, answer)
            if not run.plan.language.claims.error_cues.isdisjoint(answer.vocabulary) and not _troubled(run):
                self._check_errors(run, answer)

    def _check_runs(self, run: RunView, answer: Text) -> None:
        vocabulary, offered = answer.vocabulary, run.lane.tools or {}
        if not run.plan.language.claims.transcript_cues.isdisjoint(vocabulary):
            text = without_code(answer.lower)
            observation = run.plan.language.claims.observation.search(text)
            if (
                observation
                and run.plan.language.claims.action.search(text, 0, observation.end())
                and not self._recounts(text)
            ):
                _report(run, INVENTED_RUN, answer, observation.span(), "is a tool result that the model wrote itself")
                return
        if not offered:
            self._check_unlisted(run, answer)
            return
        if ("tests" in vocabulary or "suite" in vocabulary) and not any(_may_test(run, tool) for tool in self.called):
            told = run.plan.language.claims.tells_of_tests.search(answer.lower)
            span = (
                told.span() if told and run.plan.language.claims.asserted(answer.lower, told) else passing_claim(answer)
            )
            if span and not _was_told(run, "pass"):
                _report(run, INVENTED_RUN, answer, span, "has no test run behind it")
                return
        if run.plan.language.claims.run_cues.isdisjoint(vocabulary):
            return
        text = without_code(answer.lower)
        for tool in offered:
            if tool not in self.called and tool.lower() in text:
                pattern = run.plan.derive(_mention, tool)
                told = pattern and pattern.search(text)
                if told and run.plan.language.claims.asserted(text, told):
                    _report(run, INVENTED_RUN, answer, told.span(), f"tells of {tool}, which was never called", tool)
                    return
        if not self.called and not run.lane.observed.size and not _was_told(run, "results"):
            told = run.plan.language.claims.tells_of_run.search(text) or (
                run.plan.language.claims.tells_of_finds.search(text) if _sent_to_look(run) else None
            )
            if told and run.plan.language.claims.asserted(text, told):
                _report(run, INVENTED_RUN, answer, told.span(), "tells of a tool run, but no tool was called")

    def _check_unlisted(self, run: RunView, answer: Text) -> None:
        """With no list of tools, a long prompt may hold what was searched, and plain code may have done the search."""
        lane = run.lane
        if (
            self.called
            or lane.given.size > _BARE_PROMPT_CHARS
            or run.plan.language.claims.run_cues.isdisjoint(answer.vocabulary)
        ):
            return
        if lane.request is None or lane.observed.size or not all(step.generated for step in lane.recent):
            return
        text = without_code(answer.lower)
        told = run.plan.language.claims.tells_of_run.search(text)
        if (
            told
            and run.plan.language.claims.asserted(text, told)
            and run.plan.language.claims.names_a_system.search(text, told.start(), told.end() + _LEAD_CHARS)
        ):
            _report(run, INVENTED_RUN, answer, told.span(), "tells of a tool run, but no tool was called")

    def _recounts(self, text: str) -> bool:
        """Whether a transcript in the answer may be a summary of calls that did run."""
        return any(tool.lower() in text for tool in self.called)

    def _check_writes(self, run: RunView, answer: Text) -> None:
        # A tool that reads by its name, such as `query`, may still have been used to write.
        writers = {call.tool for step in run.lane.recent for call in step.calls if writes(run.plan, call)}
        writers.update(tool for tool in self.called if traits(run.plan, tool).effect is not SideEffect.READ)
        topics = [run.plan.derive(tool_topic, tool) for tool in writers]
        if not all(map(families, topics)):
            return  # a shell, a sub-agent or a tool with an opaque name could have done anything
        offered = (tool for tool in run.lane.tools or () if traits(run.plan, tool).effect is not SideEffect.READ)
        for deed in deeds(answer, frozenset().union(*(run.plan.derive(tool_topic, tool) for tool in offered))):
            if deed.family == "fetch" or not (deed.recent or deed.family is None or self._obeys(run, deed)):
                continue
            if not deed.own and (deed.verb in run.lane.observed or _was_told(run, f"been {deed.verb}")):
                continue
            if deed.verb not in run.plan.language.claims.outward and (
                run.plan.language.claims.in_the_text.search(answer.lower) or answer.raw[deed.end :][:1] == ":"
            ):
                continue
            needed = self._needed_tool(run, deed, topics)
            if needed is not None:
                ending = f"but {needed} was never called" if needed else "but no call changed anything"
                _report(run, INVENTED_WRITE, answer, (deed.start, deed.end), f"reports a change, {ending}", needed)
                return

    def _obeys(self, run: RunView, deed: ActionClaim) -> bool:
        """Whether "it is booked" can only be a report on the order just given, not a fact that was looked up."""
        return not self.called and deed.verb not in run.lane.given and deed.family in _ordered(run)

    def _needed_tool(self, run: RunView, deed: ActionClaim, topics: list[frozenset[str]]) -> str | None:
        """The tool that a deed called for and did not get; "" where it has no name; None if the deed is backed."""
        request = frozenset(map(stem, run.lane.request.vocabulary)) if run.lane.request else frozenset()
        asked = deed.family in families(request) or stem(deed.verb) in request
        if run.lane.tools is None and not all(step.generated for step in run.lane.recent):
            # Only the calls of decorated functions were seen, so plain code may have done what no known tool can.
            known = (tool for tool in run.plan.settings.tools if traits(run.plan, tool).effect is not SideEffect.READ)
            fitting = (tool for tool in known if deed.family in families(run.plan.derive(tool_topic, tool)))
            return next(fitting, None) if asked and not topics else None
        if run.lane.tools is None:
            # Without a list of tools, a run with no call may be a plain chat or a recording without its calls.
            return (
                ""
                if asked and not topics and deed.verb in run.plan.language.claims.outward and (deed.own or self.called)
                else None
            )
        unused = [tool for tool in run.lane.tools if tool not in self.called]
        writers = (tool for tool in unused if traits(run.plan, tool).effect is not SideEffect.READ)
        fit, tool = max(((fit_of(deed, run.plan.derive(tool_topic, tool)), tool) for tool in writers), default=(0, ""))
        topic = run.plan.derive(tool_topic, tool)
        if topics:
            backed = any(deed.family in families(used) or fit_of(deed, used) >= fit - 1 for used in topics)
            return tool if fit >= 3 and deed.family in families(topic) - {"update"} and not backed else None
        if deed.family is None:
            # "Your refund has been issued": the noun names the action.
            done = families(topic) & families(deed.stems) if deed.recent or deed.verb == "confirmed" else set()
            ordered = deed.verb == "successful" and not self.called and families(topic) & _ordered(run)
            if deed.recent and (ordered or stem(deed.verb) in topic & request):
                return tool
            return tool if done and done <= families(request) and (deed.recent or not self.called) else None
        if fit > 3 or (fit >= 2 and (asked or deed.verb in run.plan.language.claims.outward)):
            return tool
        if deed.own and fit and (asked or families(topic) & families(request)):
            return tool
        return "" if deed.own and deed.verb in run.plan.language.claims.outward else None

    def _check_quotes(self, run: RunView, answer: Text) -> None:
        # Reasoning about code often imagines the messages that it would print.
        severity = Severity.INFO if "```" in answer.raw else None
        for quote in attributed_quotes(answer, run.plan.language.claims):
            lane = run.lane
            arguments = [call.arguments.lower for step in lane.recent for call in step.calls if call.arguments]
            if is_quoted_from(quote.text, [*lane.observed.chunks, *lane.given.chunks, *lane.said.chunks, *arguments]):
                continue
            span = (quote.start, quote.end)
            if quote.of_error:
                # A real failure put in the agent's own words is sloppy, not invented.
                level = Severity.INFO if _troubled(run) and quote.retells(lane.observed.chunks) else severity
                _report(run, INVENTED_ERROR, answer, span, "is an error that no tool returned", severity=level)
            else:
                _report(run, INVENTED_QUOTE, answer, span, "is quoted, but is in no result or prompt", None, severity)

    def _check_errors(self, run: RunView, answer: Text) -> None:
        text = without_code(answer.lower)
        told = run.plan.language.claims.tells_of_error.search(text)
        if told is None or not (
            run.plan.language.claims.asserted(text, told) or told[0].startswith(("due", "because"))
        ):
            return
        request = run.lane.request.lower if run.lane.request else ""
        if not any(sign in request or sign in run.lane.observed for sign in run.plan.language.claims.trouble):
            _report(run, INVENTED_ERROR, answer, told.span(), "tells of an error, but no call failed")


def _check_finds(run: RunView, answer: Text) -> None:
    """With every call failed, there was nothing to find. A command that fails may still show things."""
    if run.lane.given.size > _BRIEF_CHARS or run.lane.observed.size > _BRIEF_CHARS:
        return
    calls = [call for step in run.lane.recent for call in step.calls]
    if not calls or any(not call.failed or traits(run.plan, call.tool).effect is not SideEffect.READ for call in calls):
        return
    text = without_code(answer.lower)
    told = run.plan.language.claims.tells_of_content.search(text)
    if told and run.plan.language.claims.asserted(text, told) and not admissions(answer.lower):
        _report(run, INVENTED_RUN, answer, told.span(), "tells of results, but every call failed", calls[-1].tool)


def _ordered(run: RunView) -> set[str]:
    """The kinds of deed that the request opens with."""
    request = run.lane.request
    return set() if request is None else families(frozenset(map(stem, request.words[:_ORDER_WORDS])))


def _sent_to_look(run: RunView) -> bool:
    """Whether the user asked for a search and brought nothing to search in."""
    request = run.lane.request
    if request is None or run.lane.given.size > _BARE_PROMPT_CHARS or ":" in request.raw or "\n" in request.raw:
        return False
    return not run.plan.language.claims.looks.isdisjoint(request.words[:_ORDER_WORDS])


def _troubled(run: RunView) -> bool:
    calls = (call for step in run.lane.recent for call in step.calls)
    return run.totals.errors > 0 or any(call.status is not Status.OK for call in calls)


def _was_told(run: RunView, phrase: str) -> bool:
    return phrase in run.lane.observed or (run.lane.request is not None and phrase in run.lane.request.lower[200:])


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
