"""A request to a model holds the whole conversation. Only what is new in it belongs in the run."""

from collections.abc import Iterator, Sequence

from offrail.formats.parsing.messages import Message
from offrail.guard.run import Run
from offrail.model.events import Data, Event, Gap, Generation, Prompt, ToolResult


def catch_up(run: Run, history: Sequence[Message]) -> None:
    """Record the system prompt and what follows the last reply. A request that is sent again adds nothing."""
    for event in unrecorded(run, history):
        run.observe(event)


def unrecorded(run: Run, history: Sequence[Message]) -> Iterator[Event]:
    known = set(run._state.turn.unanswered)
    new = next((n + 1 for n in reversed(range(len(history))) if isinstance(history[n], Generation)), 0)
    for event in history:
        if _is_prompt(event, "system") and ("system", event.text) not in known:
            yield event
    if new and not run._state.turn.begun:
        # Turns from before this run are evidence for its claims. They are not its steps, and not its spending.
        earlier = history[: next((n for n in range(new, len(history)) if _is_prompt(history[n], "user")), None)]
        recalled = "\n".join(event.text for event in earlier if event.text and not _is_prompt(event, "system"))
        if ("user", recalled) not in known:
            yield Prompt("user", recalled)
            known.clear()  # the request must come after them, even if the run was started with it
            hosted = any(isinstance(event, Generation) and event.hosted for event in earlier)
            if hosted or any(isinstance(event, ToolResult) for event in earlier):
                yield Gap(Data.CALLS, "the conversation had tool calls before this run began")
            if hosted:
                yield Gap(Data.CONTEXT, "the provider ran tools before this run began")
    for event in history[new:]:
        if isinstance(event, ToolResult) or (_is_prompt(event, "user") and ("user", event.text) not in known):
            yield event


def _is_prompt(event: Message, role: str) -> bool:
    return isinstance(event, Prompt) and event.role == role
