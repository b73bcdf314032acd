"""Steps and calls as rules see them. The monitor fills them in; rules only read."""

from functools import lru_cache

from msgspec import Struct

from offrail.footprint.text import Text, digest, lazy
from offrail.model.events import Status, Usage

_tool_digest = lru_cache(maxsize=1024)(digest)


class Call(Struct, dict=True, omit_defaults=True):
    """A tool call. ``arguments`` and ``result`` are None where they were not recorded."""

    id: str
    tool: str
    step: int
    arguments: Text | None
    started: float | None = None
    result: Text | None = None
    status: Status | None = None  # None while the call is open
    flagged: bool = False  # the source gave the status; otherwise it was read from the text
    ended: float | None = None
    duration_s: float | None = None
    spoken: bool = False  # it carries an answer to the user, so neither its arguments nor its result is evidence

    @property
    def failed(self) -> bool:
        return self.status is Status.ERROR

    @lazy
    def key(self) -> int | None:
        """Equal for the same tool with the same arguments. None, which equals nothing, if they are hidden or masked."""
        arguments = self.arguments
        return None if arguments is None or arguments.masked else _tool_digest(self.tool) ^ arguments.canonical


class Step(Struct, dict=True, omit_defaults=True):
    """One model reply and its calls. ``index`` counts from 0 over the whole run, sub-agents included."""

    index: int
    text: Text | None
    calls: list[Call]
    at: float | None = None
    generated: bool = True  # False where only the calls were seen, not the reply that asked for them
    usage: Usage | None = None
    logprobs: list[float] | None = None
    model: str | None = None
    finish_reason: str | None = None
    duration_s: float | None = None
    usd: float | None = None
    window: int | None = None  # the model's context window in tokens
    open_calls: int = 0
    chars: int = 0  # text held, which bounds how many steps are kept
    closed: bool = False
