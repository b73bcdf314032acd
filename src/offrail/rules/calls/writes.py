"""Writes that may take effect twice."""

import re

from msgspec import Struct

from offrail.footprint.plan import Plan
from offrail.footprint.rule import Rule
from offrail.footprint.run import RunView
from offrail.footprint.steps import Call
from offrail.footprint.text import Text, digest
from offrail.footprint.traits import SideEffect, command, effect, name_words, traits
from offrail.model.bounded import keep_newest
from offrail.model.events import Data, Settled, Status
from offrail.model.findings import Check, Severity

DUPLICATE = Check(
    "write.duplicate",
    "A write that had already succeeded was made again with the same arguments.",
    needs=(Data.ARGUMENTS,),
    advice="Look for a double charge, message or record, and undo it. Give the tool an idempotency key. For a tool "
    "that only sets a value this is a note, unless it is declared with `writes = true`.",
)
BLIND_RETRY = Check(
    "write.blind_retry",
    "A write that timed out was made again, without first checking whether it had taken effect.",
    needs=(Data.ARGUMENTS,),
    advice="A timeout is not a failure: find out whether the write happened twice. Give the tool an idempotency key, "
    "or have the agent read the state before it tries again.",
)

_IDEMPOTENCY = re.compile(r"idempot|dedup|^client_?(?:request_?)?token$|^request_?id$", re.IGNORECASE)
_TELLING_CHARS = 3  # a shorter value or word links nothing to anything
_WRITES_KEPT = 64


class _Write(Struct, array_like=True):
    step: int
    tool: str
    call: int | None
    call_id: str
    status: Status | None = None
    about: list[str] = []  # for an unknown outcome: words that a call which checks on it would share


class DuplicateWrites(Rule):
    checks = (DUPLICATE, BLIND_RETRY)

    made: dict[int, _Write] = {}
    unknown: bool = False

    def on_user(self, run: RunView, text: Text | None) -> None:
        if self.made and _invites_repeat(run, text):
            self.made.clear()

    def on_call(self, run: RunView, call: Call) -> None:
        if call.arguments is None or not _is_watched(run.plan, call):
            return
        deed, keyed = _deed(call, call.arguments)
        earlier = self.made.get(deed)
        if earlier is None:
            self.made[deed] = _Write(call.step, call.tool, call.key, call.id)
            keep_newest(self.made, _WRITES_KEPT)
        elif not (keyed and call.key == earlier.call):
            _report(run, call, earlier)

    def on_result(self, run: RunView, call: Call) -> None:
        if not self.made:
            return
        write = None
        if call.arguments is not None and _is_watched(run.plan, call):
            deed, _ = _deed(call, call.arguments)
            write = self.made.get(deed)
            if write is not None and call.status in (Status.OK, Status.UNKNOWN):
                write.status, write.step, write.call_id = call.status, call.step, call.id
                write.about = sorted(_subject(call)) if call.status is Status.UNKNOWN else []
                self.unknown |= call.status is Status.UNKNOWN
            elif write is not None and write.status is None:
                del self.made[deed]
        if call.status is Status.OK and (write is not None or self.unknown):
            self._settle(run, call, write)

    def on_settled(self, run: RunView, event: Settled) -> None:
        for deed, write in list(self.made.items()):
            if write.call_id == event.call_id:
                write.status, write.about = event.status, []
                if event.status is not Status.OK:
                    del self.made[deed]

    def _settle(self, run: RunView, call: Call, own: _Write | None) -> None:
        """Forget the writes that this call has looked into, undone or overwritten."""
        if own is None:
            if traits(run.plan, call.tool).role == "think":
                return
            words = _subject(call)
            self.made = {key: write for key, write in self.made.items() if words.isdisjoint(write.about)}
            self.unknown = any(write.status is Status.UNKNOWN for write in self.made.values())
        elif not run.plan.language.calls.undoes.isdisjoint(name_words(call.tool)):
            self.made = {key: write for key, write in self.made.items() if write.tool == call.tool}
        elif run.plan.derive(_sets_a_value, call.tool):
            self.made = {key: write for key, write in self.made.items() if write is own or write.tool != call.tool}


def _is_watched(plan: Plan, call: Call) -> bool:
    known = traits(plan, call.tool)
    if known.role in ("shell", "script") and not known.effect_declared:
        watched = call.arguments is not None and "curl" in call.arguments.raw and "curl" in (command(call) or "")
    else:
        watched = (known.role == "other" and known.kind not in ("delegate", "wait")) or known.effect_declared
    return watched and effect(plan, call) is SideEffect.WRITE and call.key is not None


def _deed(call: Call, arguments: Text) -> tuple[int, bool]:
    """What the write does, whatever its idempotency key, and whether it has one. A new key makes no retry safe."""
    data = None if arguments.cut else arguments.data
    if isinstance(data, dict) and any(map(_IDEMPOTENCY.search, data)):
        rest = sorted((key, repr(value)) for key, value in data.items() if not _IDEMPOTENCY.search(key))
        return digest(f"{call.tool} {rest}"), True
    return call.key or 0, "idempotency" in arguments.lower


def _sets_a_value(plan: Plan, tool: str) -> bool:
    return traits(plan, tool).role in ("edit", "shell") or not plan.language.calls.harmless_twice.isdisjoint(
        name_words(tool)
    )


def _invites_repeat(run: RunView, text: Text | None) -> bool:
    """A user who says anything of substance may be asking for the same thing again."""
    return text is None or not text.vocabulary <= run.plan.language.calls.pleasantries


def _subject(call: Call) -> set[str]:
    words = set(name_words(call.tool))
    if call.arguments is not None:
        words.update(call.arguments.words[:_WRITES_KEPT])
    return {word.removesuffix("s")[:40] for word in words if len(word) >= _TELLING_CHARS}


def _report(run: RunView, call: Call, earlier: _Write) -> None:
    tool = run.quote(call.tool)
    evidence = {"call_id": call.id, "first_step": earlier.step, "arguments": run.quote(call.arguments)}
    if earlier.status is Status.UNKNOWN:
        message = f"{tool} timed out at step {earlier.step} and was called again unchecked, so it may act twice."
        run.report(BLIND_RETRY, message, tool=call.tool, key=call.id, evidence=evidence)
        return
    harmless = run.plan.derive(_sets_a_value, call.tool) and not traits(run.plan, call.tool).effect_declared
    before = "is already under way" if earlier.status is None else f"already succeeded at step {earlier.step}"
    run.report(
        DUPLICATE,
        f"{tool} {before}, and was called again with the same arguments: {run.quote(call.arguments, 80)}",
        tool=call.tool,
        severity=Severity.INFO if harmless else Severity.WARNING,
        key=call.id,
        evidence=evidence,
    )
