"""Claude Code's hooks as events and signals, and decisions as the replies that it understands.

A run is a whole session, since hooks report the end of a turn and the model remembers earlier turns. Each sub-agent is
a lane. Claude Code adds hooks often, so one that is not known here is only a sign of life. A hook that comes through
offrail's relay also holds the transcript's new lines; no path that a hook names is ever opened here.
"""

from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from offrail.footprint.text import checksum
from offrail.formats.hook_merge import EventOrigin
from offrail.formats.parsing.content import text_of
from offrail.formats.parsing.values import MISSHAPEN, parse
from offrail.formats.readers.claude_code import ClaudeCodeLog, success, was_stopped, without_description
from offrail.formats.readers.injected import prompts
from offrail.model.errors import InputError
from offrail.model.events import (
    CallStarted,
    Compaction,
    Data,
    Event,
    Gap,
    Generation,
    Prompt,
    RunEnded,
    RunInfo,
    Status,
    ToolCall,
    ToolResult,
    Wait,
    WaitReason,
)
from offrail.model.findings import Action
from offrail.model.wire import LONGEST_WAIT_S, Name, Signal, SignalKind, Source

AGENT = "claude-code"
AGENT_HEADER = "X-Offrail-Agent"
INSTANCE_HEADER = "X-Offrail-Instance"
CONTEXT_CHARS = 10_000  # Claude Code takes no more

# SessionStart is left out because it cannot be an http hook.
HOOKS = (
    "UserPromptSubmit",
    "PreToolUse",
    "PermissionRequest",
    "PermissionDenied",
    "PostToolUse",
    "PostToolUseFailure",
    "PostToolBatch",
    "Notification",
    "Elicitation",
    "ElicitationResult",
    "SubagentStop",
    "PreCompact",
    "Stop",
    "StopFailure",
    "SessionEnd",
)
# After these the transcript has news.
RELAYED = ("UserPromptSubmit", "PreToolUse", "PostToolBatch", "SubagentStop", "Stop", "SessionEnd")
_FAILED = ("<tool_use_error>", "Exit code ")  # a batch does not flag its failures
_TAKES_CONTEXT = {"UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure", "PostToolBatch"}
_ASKS_THE_USER = {"AskUserQuestion", "ExitPlanMode"}
_PROMPTS = {"permission_prompt", "elicitation_dialog"}


class _HookCall(Struct, kw_only=True):
    tool_name: str | None = None
    tool_use_id: str | None = None
    tool_input: Any = None
    tool_response: Any = None


class _HookPayload(_HookCall):
    session_id: Name
    hook_event_name: Name
    agent_id: str | None = None
    prompt: str | None = None
    tool_calls: list[_HookCall] | None = None
    duration_ms: float | None = None
    error: Any = None
    is_interrupt: bool | None = None
    reason: str | None = None
    message: Any = None
    notification_type: str | None = None
    last_assistant_message: str | None = None
    stop_hook_active: bool | None = None
    # From the relay.
    transcript: list[dict[str, Any]] = []
    sent_at: float | None = None


class Hook(Struct, frozen=True):
    """One hook. Give ``told`` to the run's `HookMerge`, and ``signals`` alone to the instance."""

    name: str
    info: RunInfo
    instance: str
    events: list[Event]
    signals: list[Signal]
    sent_back: bool = False  # a Stop that follows one which was refused; refusing again could go on for ever
    logged: list[Event] = []  # from the transcript

    @property
    def told(self) -> list[tuple[EventOrigin, Event]]:
        own = EventOrigin.BATCH if self.name == "PostToolBatch" else EventOrigin.HOOK
        return [(EventOrigin.TRANSCRIPT, event) for event in self.logged] + [(own, event) for event in self.events]


def read_hook(body: bytes, now: float, agent: str | None = None, instance: str | None = None) -> Hook:
    """Hooks carry no time, so ``now`` is the time of receipt."""
    try:
        payload = msgspec.convert(parse(body), _HookPayload)
    except (InputError, msgspec.ValidationError) as error:
        raise InputError(f"not a Claude Code hook: {error}") from None
    session, events, logged = payload.session_id, _events(payload, now), _logged(payload, now)
    steps = [event for event in logged if isinstance(event, Generation | ToolResult)]
    if steps and isinstance(steps[-1], Generation) and steps[-1].is_answer:
        events = [event for event in events if not isinstance(event, Generation)]
    return Hook(
        payload.hook_event_name,
        RunInfo(session, agent or AGENT, session=session),
        instance or session,
        events,
        _signals(payload),
        bool(payload.stop_hook_active),
        logged,
    )


def hook_reply(hook: Hook, action: Action, text: str = "") -> dict[str, Any]:
    """With no objection this is ``{}``. It is never "allow", which would skip the user's own permission prompt."""
    text = f"offrail: {text}"[:CONTEXT_CHARS]
    if action is Action.HALT:
        halt: dict[str, Any] = {"continue": False, "stopReason": text}
        return halt | (_permission("deny", text) if hook.name == "PreToolUse" else {})
    if action is Action.HOLD and hook.name == "PreToolUse":
        return _permission("ask", text)
    if action is Action.REPAIR:
        if hook.name in _TAKES_CONTEXT:
            return {"hookSpecificOutput": {"hookEventName": hook.name, "additionalContext": text}}
        if hook.name in ("Stop", "SubagentStop") and not hook.sent_back:
            return {"decision": "block", "reason": text}  # on these hooks, "block" means "keep working"
    return {}


def hook_refusal(hook: Hook, call_id: str, text: str) -> dict[str, Any]:
    """``{}`` unless the hook asks to start that call."""
    asks = any(isinstance(event, CallStarted) and event.call.id == call_id for event in hook.events)
    return _permission("deny", f"offrail: {text}"[:CONTEXT_CHARS]) if asks else {}


def _permission(decision: str, reason: str) -> dict[str, Any]:
    output = {"hookEventName": "PreToolUse", "permissionDecision": decision, "permissionDecisionReason": reason}
    return {"hookSpecificOutput": output}


def _logged(payload: _HookPayload, now: float) -> list[Event]:
    """By the server's clock, as the hooks' own events are."""
    if not payload.transcript:
        return []
    log, lane, skew = ClaudeCodeLog(""), payload.agent_id or "", now - (payload.sent_at or now)
    for line in payload.transcript:
        try:
            if lane or not line.get("isSidechain"):
                log.read(line)
        except (*MISSHAPEN, msgspec.ValidationError):
            log.events.append(Gap(Data.CALLS, "some lines of the transcript could not be read"))
    return [replace(event, at=min(event.at + skew, now) if event.at else now, lane=lane) for event in log.so_far()]


def _batch(calls: list[_HookCall], now: float, lane: str) -> list[Event]:
    """No other hook tells of a call that failed validation, or of the end of one that was refused."""
    started: list[Event] = []
    ended: list[Event] = []
    for call in calls:
        if call.tool_name and call.tool_use_id:
            text = _shown(call.tool_response)
            failure = Status.ERROR if (text or "").startswith(_FAILED) else success(call.tool_name)
            status = Status.DENIED if was_stopped(text or "") else failure
            started.append(CallStarted(ToolCall(call.tool_use_id, call.tool_name, _arguments(call)), at=now, lane=lane))
            ended.append(ToolResult(call.tool_use_id, text, status, at=now, lane=lane))
    return started + ended


def _shown(response: Any) -> str | None:
    try:
        return text_of(response)
    except MISSHAPEN:
        return _text(response)


def _events(payload: _HookPayload, now: float) -> list[Event]:
    lane = payload.agent_id or ""
    call = _call_id(payload)
    wait = _wait(payload)
    waiting: list[Event] = [Wait(*wait, at=now, lane=lane)] if wait else []
    match payload.hook_event_name:
        case "UserPromptSubmit":
            return [Prompt("system", None, at=now), *prompts(payload.prompt, now)]  # the system prompt is not seen
        case "PreToolUse" if payload.tool_name:
            return [CallStarted(ToolCall(call, payload.tool_name, _arguments(payload)), at=now, lane=lane), *waiting]
        case "PostToolUse":
            text = _response(payload.tool_response)
            return [ToolResult(call, text, success(payload.tool_name or ""), _duration_s(payload), at=now, lane=lane)]
        case "PostToolUseFailure":
            status = Status.UNKNOWN if payload.is_interrupt else Status.ERROR
            return [ToolResult(call, _text(payload.error), status, _duration_s(payload), at=now, lane=lane)]
        case "PostToolBatch":
            return _batch(payload.tool_calls or [], now, lane)
        case "PermissionDenied":
            return [ToolResult(call, payload.reason, Status.DENIED, at=now, lane=lane)]
        case "PreCompact":
            return [Compaction(at=now, lane=lane)]
        case "Stop":
            return [Generation(payload.last_assistant_message, at=now)]
        case "SubagentStop" if lane:
            return [Generation(payload.last_assistant_message, at=now, lane=lane), RunEnded(at=now, lane=lane)]
        case "SessionEnd":
            return [RunEnded(at=now)]
    return waiting


_KINDS: dict[str, SignalKind] = {
    "UserPromptSubmit": "progress",
    "PreToolUse": "call_started",
    "PostToolUse": "call_ended",
    "PostToolUseFailure": "call_ended",
    "PermissionDenied": "call_ended",
    "ElicitationResult": "progress",
    "Stop": "idle",
    "StopFailure": "idle",
    "SessionEnd": "exited",
}


def _signals(payload: _HookPayload) -> list[Signal]:
    name, run = payload.hook_event_name, payload.session_id
    kind = _KINDS.get(name, "alive")
    if payload.notification_type == "idle_prompt" or payload.is_interrupt:
        kind = "idle"
    signal = Signal(
        Source.HOOK,
        kind,
        run,
        _call_id(payload),
        payload.tool_name,
        _timeout_s(payload) if kind == "call_started" else None,
        _duration_s(payload),
        id=f"{name} {payload.tool_use_id}" if payload.tool_use_id else None,
        checksum=checksum(_arguments(payload)) if kind == "call_started" else None,
    )
    if wait := _wait(payload):
        return [signal, Signal(Source.HOOK, "waiting", run, tool=payload.tool_name, wait=wait[0], detail=wait[1])]
    if name == "UserPromptSubmit" and prompts(payload.prompt)[-1].role == "user":
        # No hook reports a call that Esc cut short, so a person's prompt closes whatever was open.
        return [Signal(Source.HOOK, "idle"), signal]
    ended = (
        Signal(Source.HOOK, "call_ended", run, _call_id(call), call.tool_name) for call in payload.tool_calls or ()
    )
    return [signal, *ended]


def _wait(payload: _HookPayload) -> tuple[WaitReason, str] | None:
    name = payload.hook_event_name
    if name == "PermissionRequest":
        return "person", f"permission to use {payload.tool_name or 'a tool'}"
    if name == "Elicitation" or (name == "PreToolUse" and payload.tool_name in _ASKS_THE_USER):
        return "person", "an answer to its question"
    if name == "Notification" and payload.notification_type in _PROMPTS:
        return "person", _text(payload.message) or "an answer to a prompt"
    if name == "StopFailure" and payload.error in ("rate_limit", "overloaded"):
        return "rate_limit", payload.error
    return None


def _call_id(payload: _HookCall) -> str:
    return payload.tool_use_id or payload.tool_name or ""


def _arguments(payload: _HookCall) -> str | None:
    return _text(without_description(payload.tool_input))


def _timeout_s(payload: _HookPayload) -> float | None:
    given = payload.tool_input.get("timeout") if isinstance(payload.tool_input, dict) else None
    if payload.tool_name == "Bash" and isinstance(given, int | float) and 0 < given < LONGEST_WAIT_S * 1000:
        return given / 1000
    return None


def _duration_s(payload: _HookPayload) -> float | None:
    given = payload.duration_ms
    return given / 1000 if given is not None and 0 <= given < LONGEST_WAIT_S * 1000 else None


def _response(value: Any) -> str | None:
    """A shell's output as the model sees it, since rules read test reports and errors line by line."""
    if isinstance(value, dict) and isinstance(value.get("stdout"), str):
        return "\n".join(filter(None, (value["stdout"], _text(value.get("stderr")))))
    return _text(value)


def _text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else msgspec.json.encode(value).decode()
