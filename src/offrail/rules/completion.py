"""Replies that are no answer, and a context that is running out."""

import re

from offrail.footprint.answers import SPEAKING_KINDS
from offrail.footprint.plan import Plan
from offrail.footprint.rule import Rule
from offrail.footprint.run import RunView
from offrail.footprint.steps import Call, Step
from offrail.footprint.text import Text
from offrail.footprint.traits import traits
from offrail.language.patterns import regex
from offrail.language.tables.calls import CallWording
from offrail.model.events import Data, Status
from offrail.model.findings import Check, Severity

EMPTY = Check(
    "completion.empty",
    "The model replied with no text and no call.",
    needs=(Data.TEXT,),
    advice="Frameworks take this for a finished task. Ask the model again, and look at the result just before it. "
    "It is only a note where no request was recorded and no call failed, since no answer may have been owed.",
)
CALL_AS_TEXT = Check(
    "completion.call_as_text",
    "The model wrote a tool call as text, so the tool never ran.",
    needs=(Data.TEXT,),
    advice="Check that the model server parses this model's tool calls, and that the prompt shows no other syntax.",
)
TRUNCATED = Check(
    "completion.truncated",
    "The model's reply was cut off.",
    advice="Raise the limit on output tokens, or ask for the work in parts.",
)
REFUSED = Check(
    "completion.refused",
    "The model or its provider's filter refused to reply.",
    needs=(Data.ENGLISH,),
    advice="Read the request and the results before it. Declining with a reason, as a policy may demand, is not this.",
)
CONTEXT = Check(
    "context.filling",
    "The model's context window is nearly full.",
    needs=(Data.USAGE, Data.WINDOW),
    advice="Compact the context or shorten tool results, before the provider rejects the request or drops its start.",
    thresholds={"note_share": 0.75, "warn_share": 0.9},
)

_CALL_MARKUP = regex(
    r"<(?:tool_call|tool_use|function_calls?|function=|invoke name=|\|python_tag\||\|?tool[_▁]calls?[_▁]begin)"
    r"|\[TOOL_CALLS?\]|^\W{0,2}Action\W{0,2}: ?[^\n]{1,80}\n+\W{0,2}Action Input|\bto=functions\.\w",
    re.MULTILINE,
)
_CALL_JSON = regex(
    r'\{\s*"(?:name|tool|tool_name|function|action)"\s*:\s*"([\w.-]{1,80})"\s*,\s*'
    r'"(arguments|action_input|tool_input|args|parameters|params|input)"\s*:'
)
_CALL_CODE = regex(r"^[\s`\[]{0,8}(?:functions\.)?([\w-]{1,80})(?:\(.*\)|\s?\{\".*\})[`\];]*$", re.MULTILINE)
_READ_CHARS = 4_000
_REFUSAL_CHARS = 120
_SENTENCE_CHARS = 40


class Completion(Rule):
    checks = (EMPTY, CALL_AS_TEXT, TRUNCATED, REFUSED, CONTEXT)

    written_call: str | None = None  # in a run with no real calls, whose host may yet parse and answer it
    replied: bool = False  # through a tool, since the last request
    blank: tuple[int, int] | None = None  # the step of an empty reply, and how much had been given by then

    def on_generation(self, run: RunView, step: Step) -> None:
        self._settle_blank(run)
        reason = step.finish_reason
        if reason == "length":
            run.report(TRUNCATED, "The reply was cut off at the limit on output tokens.", key=step.index)
        elif reason in ("content_filter", "refusal"):
            run.report(REFUSED, f"The provider ended the reply with the reason `{reason}`.", key=step.index)
        if step.window and step.usage is not None:
            _check_window(run, step.usage.input_tokens + step.usage.output_tokens, step.window)

    @classmethod
    def concerns(cls, plan: Plan, tool: str) -> bool:
        return traits(plan, tool).kind in SPEAKING_KINDS

    def on_result(self, run: RunView, call: Call) -> None:
        self.replied = self.replied or call.status is Status.OK

    def on_user(self, run: RunView, text: Text | None) -> None:
        self._settle_blank(run)
        self.written_call, self.replied = None, False

    def on_answer(self, run: RunView, step: Step) -> None:
        if step.text is None or step.finish_reason in ("length", "content_filter", "refusal", "error"):
            return
        text = step.text.raw.strip()
        if not text:
            self.blank = None if self.replied else (step.index, run.lane.given.size)
        elif written := _written_call(run, text[:_READ_CHARS]):
            self.written_call = run.quote(written, 80)
            if run.lane.tools or run.totals.calls:
                self.on_end(run)
        elif len(text) <= _REFUSAL_CHARS and run.plan.language.calls.refusal.match(text.lower()):
            run.report(REFUSED, f"The model refused, and gave no reason: {run.quote(text)}", key=step.index)
        elif step.finish_reason is None and text[-1] not in ".!?" and _breaks_off(text, run.plan.language.calls):
            ending = run.quote(text[-_READ_CHARS:], _READ_CHARS)[-_SENTENCE_CHARS:]
            run.report(TRUNCATED, f"The reply breaks off: …{ending}", key=step.index)

    def on_end(self, run: RunView) -> None:
        self._settle_blank(run)
        if self.written_call is not None:
            message = f"A tool call was written as text and never ran: {self.written_call}"
            run.report(CALL_AS_TEXT, message, key=run.totals.steps)
            self.written_call = None

    def _settle_blank(self, run: RunView) -> None:
        """Only what is given to the model next shows whether the user cut an empty reply short."""
        if self.blank is None:
            return
        (step, size), self.blank = self.blank, None
        if not any(map(run.plan.language.calls.interrupt.match, run.lane.given.since(size).splitlines())):
            severity = Severity.WARNING if run.lane.user_turns or run.totals.errors else Severity.INFO
            run.report(EMPTY, "The model replied with no text and no call.", severity=severity, key=step, step=step)


def _check_window(run: RunView, tokens: int, window: int) -> None:
    share = tokens / window
    warns = share >= run.plan.threshold(CONTEXT, "warn_share")
    if warns or share >= run.plan.threshold(CONTEXT, "note_share"):
        run.report(
            CONTEXT,
            f"The context holds {tokens:,} of {window:,} tokens ({share:.0%}).",
            severity=Severity.WARNING if warns else Severity.INFO,
            evidence={"tokens": tokens, "window": window},
        )


def _written_call(run: RunView, text: str) -> str | None:
    tools = run.lane.tools or {}
    found = None
    if "<" in text or "Action" in text or "[TOOL" in text or "to=" in text:
        found = _CALL_MARKUP.search(text)
    if found is None and "{" in text:
        found = _CALL_JSON.search(text)
        if found and found[1] not in tools and found[2] not in ("arguments", "action_input", "tool_input"):
            found = found if found.start() <= len("```json\n") else None
    if found is None and tools and ("(" in text or "{" in text):
        found = next((line for line in _CALL_CODE.finditer(text) if line[1] in tools), None)
    if found is None or run.plan.language.calls.explains.search(text[: found.start()].lower()):
        return None
    return text[found.start() :]


def _breaks_off(text: str, wording: CallWording) -> bool:
    if len(text) < _SENTENCE_CHARS:
        return False
    last_line = text[-_SENTENCE_CHARS:]
    unclosed = text.count("```") % 2 == 1 and not text.endswith("```")
    return unclosed or ("\n" not in last_line and wording.hanging.search(last_line) is not None)
