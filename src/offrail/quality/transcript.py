"""A run's events sorted by kind, for readers that look at the finished run as a whole."""

from msgspec import Struct

from offrail.footprint.status import read_status
from offrail.footprint.text import Text
from offrail.model.events import (
    CallStarted,
    Generation,
    Prompt,
    Recording,
    Status,
    ToolCall,
    ToolResult,
    Tools,
    ToolSpec,
)


class Exchange(Struct):
    tool: str
    arguments: str | None
    result: str | None = None
    succeeded: bool = False


class Transcript(Struct):
    """The main agent's conversation, with the calls and models of its sub-agents too."""

    system: str | None = None
    tools: tuple[ToolSpec, ...] = ()
    requests: list[str] = []
    replies: list[str] = []  # those that call no tool
    turns: list[tuple[str, str]] = []  # requests and replies in order, each with its role
    answer: str | None = None  # the last reply; None if there was none or it was not recorded
    finish_reason: str | None = None
    calls: list[Exchange] = []
    models: list[str] = []
    fingerprints: list[str] = []
    ended: float | None = None

    @property
    def request(self) -> str | None:
        return self.requests[0] if self.requests else None


def transcribe(recording: Recording) -> Transcript:
    transcript = Transcript()
    pending: dict[tuple[str, str], Exchange] = {}

    def open_call(lane: str, call: ToolCall) -> None:
        if (lane, call.id) not in pending:
            pending[lane, call.id] = Exchange(call.tool, call.arguments)
            transcript.calls.append(pending[lane, call.id])

    for event in recording.events:
        if event.at is not None:
            transcript.ended = event.at
        if isinstance(event, Generation):
            _add_generation(transcript, event)
            for ran in event.hosted:
                transcript.calls.append(Exchange(ran.tool, ran.arguments, ran.result, ran.status is not Status.ERROR))
            for call in event.calls:
                open_call(event.lane, call)
        elif isinstance(event, CallStarted):
            open_call(event.lane, event.call)
        elif isinstance(event, ToolResult) and (exchange := pending.pop((event.lane, event.call_id), None)):
            exchange.result = event.text
            text = None if event.text is None else Text.of(event.text)
            exchange.succeeded = read_status(text, event.status) is Status.OK
        elif isinstance(event, Tools) and not event.lane:
            transcript.tools = transcript.tools or event.tools
        elif isinstance(event, Prompt) and not event.lane and event.text is not None:
            if event.role == "user":
                transcript.requests.append(event.text)
                transcript.turns.append(("user", event.text))
            elif event.role == "system" and transcript.system is None:
                transcript.system = event.text
    return transcript


def _add_generation(transcript: Transcript, event: Generation) -> None:
    if event.model:
        transcript.models.append(event.model)
    if event.fingerprint:
        transcript.fingerprints.append(event.fingerprint)
    if not (event.calls or event.lane or event.late):
        transcript.answer, transcript.finish_reason = event.text, event.finish_reason
        if event.text is not None:
            transcript.replies.append(event.text)
            transcript.turns.append(("assistant", event.text))
