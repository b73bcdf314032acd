"""What drift keeps of a run: a few kilobytes, however long the run was."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

_HALLUCINATION_FAMILIES = ("claim.", "grounding.")

CRASHES = ("failed", "abandoned")  # the outcomes of a run that raised, or never ended

JsonType = Literal["object", "array", "string", "number", "boolean", "null"]


class JsonField(Struct, frozen=True, array_like=True, gc=False):
    """A field of a JSON value, as first met in a run. Only numbers and short words keep their ``value``."""

    type: JsonType
    value: str | float | None = None


class DriftSummary(Struct, frozen=True, omit_defaults=True):
    """A name that is missing from one of the tables was not recorded, which is not the same as false or zero."""

    id: str
    agent: str | None = None
    task: str | None = None
    at: float | None = None  # when the run ended
    request: str = ""  # redacted excerpts, for examples; empty where content is not stored
    answer: str = ""
    flags: dict[str, bool] = {}
    numbers: dict[str, float] = {}
    labels: dict[str, tuple[str, ...]] = {}
    phrases: dict[str, bytes] = {}  # distinct 32-bit hashes, little-endian
    fields: dict[str, dict[str, JsonField]] = {}  # by source (a tool, or "" for the answer), then by path
    embedder: str = ""
    vectors: dict[str, bytes] = {}  # signed bytes; only their direction matters
    release: dict[str, str] = {}  # its name, model, fingerprint, system prompt, and "tool NAME" for each tool on offer
    version: Literal[1] = 1
    imported: bool = False  # history, which pages nobody

    def count_alarms(self, rules: Iterable[str], outcome: str | None) -> None:
        """Set all that follows from the run's alarms. It is done again when a person marks one as false."""
        alarms = self.labels["rules"] = tuple(sorted(set(rules)))
        self.flags.update(success=not alarms and outcome in (None, "completed"), findings=bool(alarms))
        if "hallucination" in self.flags:
            self.flags["hallucination"] = any(rule.startswith(_HALLUCINATION_FAMILIES) for rule in alarms)
