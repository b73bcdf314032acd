"""The routes for labels: outcomes that programs report, and marks that people make."""

from typing import Annotated

from litestar import get, post
from litestar.di import NamedDependency, Provide
from litestar.params import FromPath, FromQuery
from msgspec import Meta, Struct

from offrail.formats.labels import parse_labels
from offrail.model.errors import InputError
from offrail.model.labels import Label
from offrail.model.wire import Name
from offrail.server.api.requests import Remark
from offrail.server.http.bodies import AnyRequest, decode
from offrail.server.http.openapi import takes
from offrail.server.http.routing import ApiController, Limit, TheService, body, caller
from offrail.server.operations import labelling
from offrail.store.db.pages import Page
from offrail.store.quality import labels
from offrail.store.runs.runs import get_run

_MOST_OUTCOMES = 10_000
_LABEL_FILES = ("text/csv", "application/x-ndjson")


class RunOutcome(Struct, frozen=True):
    """Give `failed` or `success`. Runs of one `group` are tries of the same task."""

    id: Name
    success: bool | None = None
    failed: bool | None = None
    group: Name | int | None = None


class RunOutcomes(Struct, frozen=True):
    items: Annotated[list[RunOutcome], Meta(max_length=_MOST_OUTCOMES)]


class RunMarking(Struct, frozen=True):
    """A `failed` of null takes the mark back."""

    failed: bool | None
    note: Remark = ""


async def _read_outcomes(request: AnyRequest) -> dict[str, Label]:
    """The documented object, or else a label file in any of its forms."""
    content = await request.body()
    try:
        items = decode(content, RunOutcomes).items
    except InputError:
        found = parse_labels(content, "the body")
        if not 0 < len(found) <= _MOST_OUTCOMES:
            raise InputError(f"the body holds {len(found)} labels; send from 1 to {_MOST_OUTCOMES}") from None
        return found
    if unsaid := [item.id for item in items if item.success is None and item.failed is None]:
        raise InputError(f"the outcome of {unsaid[0]!r} has neither `failed` nor `success`")
    return {
        item.id: Label(
            bool(item.failed) if item.success is None else not item.success,
            group=None if item.group is None else str(item.group),
        )
        for item in items
    }


class OutcomeRoutes(ApiController):
    path = "/v1"
    tags = ("ingest",)

    @post(
        "/outcomes",
        status_code=204,
        sync_to_thread=True,
        dependencies={"given": Provide(_read_outcomes)},
        operation_class=takes(RunOutcomes, *_LABEL_FILES),
    )
    def report(self, service: TheService, given: NamedDependency[dict[str, Label]]) -> None:
        """Say how runs really turned out, at any time after they began. The body may also be a label file."""
        with service.database.write() as connection:
            labels.report_outcomes(connection, given, service.clock())


class LabelRoutes(ApiController):
    tags = ("labels",)

    @get("/runs/{run_id:str}/mark", sync_to_thread=True)
    def get_mark(self, service: TheService, run_id: FromPath[str]) -> labels.RunMark | None:
        """What a person said of the run, if anything."""
        with service.database.read() as connection:
            return labels.get_mark(connection, get_run(connection, run_id).id)

    @post("/runs/{run_id:str}/mark", status_code=200, sync_to_thread=True, **body(RunMarking))
    def mark_run(
        self, request: AnyRequest, service: TheService, run_id: FromPath[str], given: NamedDependency[RunMarking]
    ) -> labels.RunMark | None:
        """Mark a run good or bad, for the next candidate profile to learn from."""
        return labelling.mark_run(service, run_id, given.failed, given.note, caller(request))

    @get("/label-queue", sync_to_thread=True)
    def label_queue(
        self, service: TheService, agent: FromQuery[str], limit: Limit = labelling.QUEUE_RUNS
    ) -> Page[labelling.RunToLabel]:
        """The agent's runs whose mark would teach most."""
        return Page(labelling.label_queue(service, agent, limit))
