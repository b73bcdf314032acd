"""Harbor's Agent Trajectory Interchange Format."""

from typing import Any

from offrail.formats.parsing.content import joined, text_of
from offrail.formats.parsing.tools import read_tools
from offrail.formats.parsing.usage import tokens
from offrail.formats.parsing.values import first, label, mapping, number, seconds
from offrail.formats.readers.reader import Found
from offrail.formats.readers.transcript import Trajectory, as_background, share, tool_call
from offrail.model.events import Generation, Prompt, Status, ToolCall, ToolResult, Tools


class AtifTrajectory(Trajectory):
    name = "atif"

    @staticmethod
    def recognise(record: dict[str, Any]) -> bool:
        return str(record.get("schema_version")).startswith("ATIF")

    def add(self, record: dict[str, Any], source: str) -> Found:
        yield from super().add(record, source)
        parent = first(record, "trajectory_id", "session_id")
        for n, inner in enumerate(record.get("subagent_trajectories") or ()):
            name = f"{parent}:{inner.get('trajectory_id') or n}"
            yield from self.add(inner | {"trajectory_id": name, "parent": parent}, source)

    def read(self, record: dict[str, Any]) -> None:
        agent, steps = mapping(record.get("agent")), record["steps"]
        self.id, self.parent = label(first(record, "trajectory_id", "session_id")), label(record.get("parent"))
        self.agent = label(agent.get("name")) or self.name
        for step in steps:
            if step.get("is_copied_context"):
                self._step(step, None)
        if self.events:
            self.events[:] = as_background(self.events)
        if tools := read_tools(agent.get("tool_definitions")):
            self.events.insert(0, Tools(tools))
        for step in steps:
            if not step.get("is_copied_context"):
                self._step(step, agent.get("model_name"))
        if not any(step.get("metrics") for step in steps):  # the totals may include sub-agents'
            keys = ("total_prompt_tokens", "total_completion_tokens", "total_cached_tokens", "total_cost_usd")
            fresh, output, read, usd = map(mapping(record.get("final_metrics")).get, keys)
            share(tokens(fresh, output, read, None, usd), self.events)

    def _step(self, step: dict[str, Any], model: Any) -> None:
        at, text = seconds(step.get("timestamp")), text_of(step.get("message") or "")
        results = mapping(step.get("observation")).get("results") or []
        if step["source"] == "user":
            self.user(text, at)
        elif step["source"] == "system":
            self.events.append(Prompt("system", text, at=at))
        elif step["source"] != "agent":
            self.unknown(step["source"])
        else:
            made = step.get("tool_calls") or ()
            calls = [
                tool_call(
                    call.get("tool_call_id") or f"{len(self.events)}.{n}", call["function_name"], call.get("arguments")
                )
                for n, call in enumerate(made)
            ]
            counts = mapping(step.get("metrics"))
            written = mapping(counts.get("extra")).get("cache_creation_input_tokens")
            fresh, output, read = map(counts.get, ("prompt_tokens", "completion_tokens", "cached_tokens"))
            usage = tokens(fresh, output, read, written, counts.get("cost_usd"))
            logprobs = [value for value in map(number, counts.get("logprobs") or ()) if value is not None] or None
            if results and not calls:
                self.lose("the agent wrote its commands into its text, so the log does not list them")
            said = text if calls or (text and not results) else None
            self.events.append(
                Generation(said, tuple(calls), usage, logprobs, label(step.get("model_name") or model), at=at)
            )
            results = self._answer(calls, results, mapping(step.get("extra")), at)
        if results:
            self.events.append(
                Prompt("system", joined([text_of(result.get("content") or "") for result in results]), at=at)
            )

    def _answer(self, calls: list[ToolCall], results: list[Any], extra: dict[str, Any], at: float | None) -> list[Any]:
        """Returns the results that answer no call. One with no id goes to the last call, as it may show all."""
        named = {call.id: [result for result in results if result.get("source_call_id") == call.id] for call in calls}
        spare = [result for result in results if result.get("source_call_id") not in named]
        for call in reversed(calls):
            if spare and not named[call.id]:
                named[call.id].append(spare.pop())
        for call_id, own in named.items():
            flags = [mapping(result.get("extra")) for result in own] + ([extra] if len(calls) == 1 else [])
            failed = any(flag.get("is_error") or flag.get("tool_result_is_error") for flag in flags)
            text = joined([text_of(result.get("content")) for result in own]) if own else None
            self.events.append(ToolResult(call_id, text, Status.ERROR if failed else None, at=at))
        return spare
