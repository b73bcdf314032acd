"""What `offrail import` and the server say to each other, as JSON. Both ignore fields that they do not know."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from offrail.model.events import Event, RunInfo

RUNS_PER_IMPORT = 500

# known: the server has it already. updated: it replaces a shorter recording of the same run.
ImportState = Literal["stored", "updated", "known", "expired", "refused"]


class RecordedRun(Struct, frozen=True):
    info: RunInfo
    events: list[Event]


class ImportRequest(Struct, frozen=True):
    """The body of ``POST /v1/imports``."""

    runs: Annotated[list[RecordedRun], Meta(max_length=RUNS_PER_IMPORT)]
    version: Literal[1] = 1


class ImportResult(Struct, frozen=True):
    """``id`` is that under which the run is stored. It gets a suffix where a different run has its own."""

    id: str
    state: ImportState
    detail: str = ""


class ImportReply(Struct, frozen=True):
    """One result for each run, in order."""

    results: list[ImportResult]
    keep_days: float
    dashboard: bool = True  # false from a cluster's receiver, which serves no pages
    version: Literal[1] = 1
