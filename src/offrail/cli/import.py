"""offrail import"""

import time
from collections import Counter
from typing import Annotated

import msgspec
import typer
from msgspec import structs

from offrail.cli.options import InputFormatOption, InputRuns, LocalOption, OptionalPaths, load_config, paths_to_read
from offrail.cli.reporter import ServerOption
from offrail.cli.terminal import complain, counted, one_line, printable
from offrail.client.link import Link, Response
from offrail.footprint.secrets.masking import masked_event
from offrail.footprint.secrets.redaction import Redactor
from offrail.model.errors import OffrailError
from offrail.model.events import Recording
from offrail.model.imports import RUNS_PER_IMPORT, ImportReply, ImportResult, RecordedRun

_BATCH_BYTES = 2 * 2**20  # live runs wait behind one batch
_TIMEOUT_S = 120.0
_EXPIRED_NAMED = 5  # the summary counts them all
_TRIES = 8
_BUSY = (429, 503)


def command(
    paths: OptionalPaths = None,
    server: ServerOption = None,
    local: LocalOption = False,
    agent: Annotated[str | None, typer.Option(metavar="NAME", help="The agent of runs that name none.")] = None,
    input_format: InputFormatOption = None,
) -> None:
    """Send recorded runs to a server. They keep their times and page nobody, and a repeat adds nothing."""
    runs = InputRuns(paths_to_read(paths, local), input_format)
    sender = _Sender(Link(server), runs)
    for recording in runs:
        sender.add(recording, agent)
    sender.flush()
    if runs.count:
        print(printable(sender.summary()))
    raise typer.Exit(2 if runs.bad or sender.states["refused"] else 0)


class _Sender:
    def __init__(self, link: Link, runs: InputRuns) -> None:
        self.states: Counter[str] = Counter()
        self._link = link
        self._redactor = Redactor(load_config(None).file.redact)
        self._progress = runs.progress
        self._batch: list[tuple[str, str, bytes]] = []  # each run's id, source and JSON
        self._bytes = 0
        self._reply = ImportReply([], 0.0)

    def add(self, recording: Recording, agent: str | None) -> None:
        info = structs.replace(recording.info, agent=recording.info.agent or agent)
        mask = self._redactor.for_run().tagged
        try:
            content = msgspec.json.encode(RecordedRun(info, [masked_event(event, mask) for event in recording.events]))
        except (ValueError, RecursionError) as error:
            self._note(info.id, recording.source, ImportResult(info.id, "refused", str(error)))
            return
        if self._bytes + len(content) > _BATCH_BYTES or len(self._batch) == RUNS_PER_IMPORT:
            self.flush()
        self._batch.append((info.id, recording.source, content))
        self._bytes += len(content)

    def flush(self) -> None:
        batch, self._batch, self._bytes = self._batch, [], 0
        if batch:
            self._send(batch)

    def summary(self) -> str:
        states = self.states
        page = (
            f"{self._link.url}/problems" if self._reply.dashboard else "the Problems page of the cluster's dashboard."
        )
        parts = [
            f"Imported {counted(states['stored'] + states['updated'], 'run')} into {self._link.url}.",
            states["updated"] and f"{states['updated']:,} of them replaced an earlier copy.",
            states["known"] and f"Already there: {states['known']:,}.",
            states["refused"] and f"Refused: {states['refused']:,}.",
            states["expired"]
            and f"Left out as older than the retention of {self._reply.keep_days:g} days: {states['expired']:,}. "
            "To have them, raise `server.storage.keep_days` and import again.",
            (states["stored"] or states["updated"] or states["known"]) and f"See {page}",
        ]
        return "\n".join(part for part in parts if isinstance(part, str))

    def _send(self, batch: list[tuple[str, str, bytes]]) -> None:
        response = self._post(b'{"runs":[%s]}' % b",".join(content for *_, content in batch))
        if response.status in (400, 413) and len(batch) > 1:  # one run must not take the others with it
            self._send(batch[: len(batch) // 2])
            self._send(batch[len(batch) // 2 :])
            return
        if response.status in (400, 413):
            results = [ImportResult(batch[0][0], "refused", _detail(response))]
        else:
            results = self._results(response)
        for (run_id, source, _), result in zip(batch, results, strict=False):
            self._note(run_id, source, result)

    def _post(self, body: bytes) -> Response:
        for attempt in range(_TRIES):
            try:
                response = self._link.request("/v1/imports", body, _TIMEOUT_S)
            except OSError as error:
                cause = error.strerror or error
                raise OffrailError(
                    f"no server answers at {self._link.url} ({cause}); start one with `offrail serve`, and import again"
                ) from None
            if response.status not in _BUSY:
                break
            time.sleep(min(response.retry_after_s or 2**attempt, 30))
        return response

    def _results(self, response: Response) -> list[ImportResult]:
        try:
            self._reply = msgspec.json.decode(response.body, type=ImportReply)
        except ValueError:
            advice = "; set OFFRAIL_TOKEN to a token with the ingest scope" if response.status in (401, 403) else ""
            elsewhere = response.status in (200, 404, 405)
            cause = "it takes no imports; in a cluster, name a receiver" if elsewhere else _detail(response)
            raise OffrailError(f"{self._link.url} answered {response.status}: {cause}{advice}") from None
        return self._reply.results

    def _note(self, run_id: str, source: str, result: ImportResult) -> None:
        self.states[result.state] += 1
        said = {
            "expired": f"is older than the server's retention: {result.detail}",
            "refused": f"was refused: {result.detail}",
            "stored": "" if result.id == run_id else f"is stored as {result.id}, as another run has its id",
        }.get(result.state)
        if said and (result.state != "expired" or self.states["expired"] <= _EXPIRED_NAMED):
            self._progress.clear()
            complain(one_line(f"{source}: the run {run_id} {said}"))


def _detail(response: Response) -> str:
    try:
        return str(msgspec.json.decode(response.body)["detail"])
    except (ValueError, TypeError, KeyError):
        return "it is not an offrail server"
