"""Sending events and heartbeats to the server from a background thread. The agent never waits for it."""

import atexit
import logging
import os
import socket
import sys
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress

import msgspec

from offrail.client.backlog import SendQueue
from offrail.client.link import Link, Response
from offrail.footprint.secrets.masking import masked_record
from offrail.footprint.secrets.redaction import Redactor
from offrail.model.bounded import keep_newest
from offrail.model.config.settings import Redaction
from offrail.model.errors import ConfigError
from offrail.model.events import Event, RunInfo
from offrail.model.instance import process_name, resource_instance
from offrail.model.wire import (
    LONGEST_WAIT_S,
    NAME_CHARS,
    Admission,
    AdmissionRequest,
    BreakerState,
    Circuit,
    Directive,
    Heartbeat,
    Held,
    Note,
    Released,
    Shipment,
    Signal,
    Source,
)

log = logging.getLogger("offrail")

INTERVAL_S = 10.0
LINGER_S = 0.1  # lets entries gather into one request
FIRST_RETRY_S = 0.25
HELD_POLL_S = 1.0  # a person who has approved a call expects it to go at once
URGENT_TIMEOUT_S = 2.0  # for admission and exit, where the agent does wait
SILENCE_S = 30.0  # after an admission got no answer, unless the server answers something else sooner
NAMES_KEPT = 10_000  # of runs, and of directives
_NEVER_ACCEPTED = (400, 413, 422)


class _Reply(msgspec.Struct):
    """Each directive is decoded alone, so that one from a newer server does not hide the others."""

    directives: list[msgspec.Raw] = []


class Shipper:
    """One process's connection to the server. ``on_directive`` runs on the shipper's thread, once for each."""

    def __init__(
        self,
        agent: str,
        server: str | None = None,
        *,
        instance: str | None = None,
        token: str | None = None,
        interval_s: float | None = None,
        on_directive: Callable[[Directive], object] | None = None,
        source: Source | None = Source.HOOK,
        vouch: Callable[[], bool] | None = None,
        halts: bool = False,
    ) -> None:
        """``halts`` says that ``on_directive`` carries out a halt.

        A heartbeat goes out only while ``vouch`` is true. ``source`` is the one whose runs this process owns.
        """
        self.agent = agent
        self.instance = instance or os.environ.get("OFFRAIL_INSTANCE") or _this_process(agent)
        if not (0 < len(agent) <= NAME_CHARS and len(self.instance) <= NAME_CHARS):
            raise ConfigError(f"the names of an agent and an instance take 1 to {NAME_CHARS} characters")
        self.link = Link(server, token)
        self._interval_s = _interval_s(interval_s)
        self._on_directive = on_directive
        self._vouch = vouch
        self._redact = Redactor(Redaction())
        self._halts = halts
        # Under `offrail run` the supervisor speaks for this instance's life and exit.
        self._supervised = os.environ.get("OFFRAIL_SUPERVISED") == f"{agent}/{self.instance}"
        self._closed = False
        self._goodbye: Heartbeat | None = None
        self._reset()
        _OPEN.add(self)
        if source is not None and not self._supervised and not self._has_twin():
            # A process that was killed under the same name may have left runs open.
            self.send(Signal(source, "idle"))
        with self._changed:
            self._start()

    @property
    def dropped(self) -> int:
        return self._backlog.dropped

    @property
    def must_ask(self) -> bool:
        """Whether `admit` would wait for the server. One that has just failed to answer is not waited for again."""
        return self._breaker is not Circuit.CLOSED and time.monotonic() >= self._silent_until

    def send(self, record: Event | Note, run: RunInfo | None = None, redact: Redactor | None = None) -> None:
        """Queue a record, with its secrets masked. This neither blocks nor raises."""
        with self._changed:
            if self._closed:
                return
            try:
                self._backlog.add(masked_record(record, redact or self._redact), run)
                if run is not None or isinstance(record, Signal):
                    _remember(self._runs, run.id if run else getattr(record, "run", ""))
                if isinstance(record, Held):
                    self._holds.add(record.hold)
                elif isinstance(record, Released):
                    self._holds.discard(record.hold)
                self._start()
            except Exception:
                self._backlog.dropped += 1
                log.warning("a %s could not be queued for the server", type(record).__name__, exc_info=True)
            if len(self._backlog) == 1:
                self._changed.notify_all()

    def admit(self, run: str | None = None, *, ask: bool = False) -> Admission:
        """May a run start? Unless told to ``ask``, this goes to the server only while the breaker is not closed."""
        if ask or self.must_ask:
            try:
                request = msgspec.json.encode(AdmissionRequest(self.agent, run))
                answer = self.link.request("/v1/admissions", request, URGENT_TIMEOUT_S)
                return msgspec.json.decode(answer.body, type=Admission)
            except (OSError, ValueError):
                self._silent_until = time.monotonic() + SILENCE_S
        return Admission(True, self._breaker)

    def flush(self, timeout_s: float = URGENT_TIMEOUT_S) -> bool:
        """Wait until the server has stored all that was sent, and say whether it has."""
        with self._changed:
            self._hurry = True
            self._changed.notify_all()
            return self._changed.wait_for(lambda: not self._unsent(), timeout_s)

    def close(self, exit_code: int | None = None, timeout_s: float = URGENT_TIMEOUT_S, *, goodbye: bool = True) -> None:
        """Send what is left and say goodbye, so that the silence which follows is no incident."""
        with self._changed:
            if self._closed:
                return
            if goodbye and not self._supervised and not self._has_twin():
                code = _crash_code() if exit_code is None else exit_code
                self._goodbye = Heartbeat(self.agent, self.instance, self._interval_s, True, code)
            self._closed = True
            self._changed.notify_all()
        _OPEN.discard(self)
        if self._thread is not None and self._thread is not threading.current_thread():
            self._thread.join(timeout_s)

    def _reset(self) -> None:
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None
        self._stream = uuid.uuid4().hex
        self._backlog = SendQueue()
        self._batches: list[list[bytes]] = []  # taken from the backlog and not yet acknowledged; the next is last
        self._holds: set[str] = set()
        self._runs: dict[str, None] = {}
        self._handled: dict[str, None] = {}
        self._breaker = Circuit.CLOSED
        self._silent_until = 0.0
        self._trouble: str | None = None
        self._hurry = False

    def _forked(self) -> None:
        """The parent still sends what was queued. The child is an instance of its own, once it has something to say."""
        self._reset()
        self._supervised = False
        self.instance = f"{self.instance[: NAME_CHARS - 12]}/{os.getpid()}"

    def _start(self) -> None:
        if self._thread is not None:
            return
        thread = threading.Thread(target=self._work, name="offrail-shipper", daemon=True)
        thread.start()
        self._thread = thread
        # A multiprocessing worker leaves by os._exit, which skips atexit but comes after these finalizers.
        if "multiprocessing.util" in sys.modules and sys.modules["multiprocessing"].parent_process():
            sys.modules["multiprocessing.util"].Finalize(None, self.close, exitpriority=0)

    def _unsent(self) -> bool:
        return bool(self._batches or self._backlog)

    def _work(self) -> None:
        retry_s = 0.0
        while True:
            closing = self._closed
            try:
                asked_s = self._ship()
            except Exception:
                log.warning("shipping to %s failed", self.link.url, exc_info=True)
                asked_s = 0.0
            if closing and (asked_s is not None or not self._unsent()):
                break
            # Backing off for longer than one interval would make a live agent look dead when the server returns.
            retry_s = 0.0 if asked_s is None else min(max(2 * retry_s, FIRST_RETRY_S, asked_s), self._interval_s)
            self._rest(retry_s)
        if self._goodbye is not None:
            self._post("/v1/heartbeats", msgspec.json.encode(self._goodbye))

    def _rest(self, retry_s: float) -> None:
        with self._changed:
            if retry_s:
                self._changed.wait_for(lambda: self._closed, retry_s)
                return
            beat_s = min(self._interval_s, HELD_POLL_S) if self._holds else self._interval_s
            if self._changed.wait_for(lambda: self._closed or self._unsent(), beat_s):
                self._changed.wait_for(lambda: self._closed or self._hurry or self._backlog.has_batch, LINGER_S)
            self._hurry = self._hurry and self._unsent()

    def _ship(self) -> float | None:
        """Send one batch. Gives None if that is dealt with, and otherwise how long the server asks us to wait."""
        with self._changed:
            if not self._batches and self._backlog:
                self._batches.append(self._backlog.take())
        batch = self._batches[-1] if self._batches else []
        vouched = not self._supervised and (self._vouch is None or self._vouch())
        envelope = Shipment(
            self.agent,
            self.instance,
            self._stream,
            [msgspec.Raw(entry) for entry in batch],  # type: ignore[misc]  # encoded already
            self._interval_s if vouched else None,
            self.dropped,
            halts=self._halts,
        )
        response = self._post("/v1/events", msgspec.json.encode(envelope))
        if response is None:
            return 0.0
        if response.status == 200:
            self._obey(response.body)
        elif response.status not in _NEVER_ACCEPTED or not batch:
            return response.retry_after_s
        with self._changed:
            del self._batches[-1:]
            if response.status != 200:
                self._halve(batch)
            self._changed.notify_all()
        return None

    def _halve(self, refused: list[bytes]) -> None:
        """Close in on the entry that the server will not take, so that it does not sink the others."""
        middle = len(refused) // 2
        if middle:
            self._batches += [refused[middle:], refused[:middle]]
        elif gap := self._backlog.refused(refused[0]):
            self._batches.append([gap])

    def _post(self, path: str, body: bytes) -> Response | None:
        response, trouble = None, None
        try:
            response = self.link.request(path, body)
            if response.status != 200:
                trouble = f"it answered {response.status}: {response.body[:200].decode(errors='replace')!r}"
        except OSError as error:
            trouble = error.strerror or str(error)
        if trouble and not self._trouble:
            log.warning("offrail cannot report to %s (%s); the agent carries on", self.link.url, trouble)
        if self._trouble and not trouble:
            self._silent_until = 0.0
        self._trouble = trouble
        return response

    def _obey(self, body: bytes) -> None:
        breaker = BreakerState(Circuit.CLOSED)
        for raw in msgspec.json.decode(body or b"{}", type=_Reply).directives:
            try:
                directive: Directive = msgspec.json.decode(raw, type=Directive)
            except msgspec.ValidationError:
                continue
            if isinstance(directive, BreakerState):
                breaker = directive
            elif directive.id not in self._handled and self._owns(directive.run):
                _remember(self._handled, directive.id)
                self._hand_over(directive)
        if breaker.state is not self._breaker:
            self._breaker = breaker.state
            self._hand_over(breaker)

    def _owns(self, run: str | None) -> bool:
        """Clients that share an instance all get its directives, and the wrong one must not confirm another's."""
        return not self._supervised if run is None else run in self._runs

    def _has_twin(self) -> bool:
        """Whether another shipper of this process speaks for the same instance."""
        mine = (self.link.url, self.agent, self.instance)
        return any(other is not self and (other.link.url, other.agent, other.instance) == mine for other in list(_OPEN))

    def _hand_over(self, directive: Directive) -> None:
        try:
            if self._on_directive is not None:
                self._on_directive(directive)
        except Exception:
            log.warning("acting on %r failed", directive, exc_info=True)


def _interval_s(given: float | None) -> float:
    chosen = (os.environ.get("OFFRAIL_HEARTBEAT_S") or INTERVAL_S) if given is None else given
    with suppress(ValueError):
        if 0 < float(chosen) <= LONGEST_WAIT_S:
            return float(chosen)
    raise ConfigError(f"the heartbeat interval (OFFRAIL_HEARTBEAT_S) must be a number of seconds, not {chosen!r}")


def _remember(names: dict[str, None], name: str) -> None:
    names.pop(name, None)
    names[name] = None
    keep_newest(names, NAMES_KEPT)


def _this_process(agent: str) -> str:
    """If OpenTelemetry already names this process, under the same agent, its name is taken over."""
    tracing = sys.modules.get("opentelemetry.trace")
    resource = getattr(getattr(tracing and tracing.get_tracer_provider(), "resource", None), "attributes", {})
    if resource.get("service.name") == agent and resource.get("service.instance.id"):
        return str(resource_instance(resource))[:NAME_CHARS]
    return process_name(socket.gethostname(), os.getpid())


def _crash_code() -> int | None:
    """The interpreter sets last_value when an exception ends the program. It does not show other exit codes."""
    ending = not threading.main_thread().is_alive() and not hasattr(sys, "ps1")
    return 1 if ending and isinstance(getattr(sys, "last_value", None), Exception) else None


_OPEN: set[Shipper] = set()


@atexit.register
def _close_all() -> None:
    deadline = time.monotonic() + URGENT_TIMEOUT_S
    for shipper in list(_OPEN):
        shipper.close(timeout_s=max(deadline - time.monotonic(), LINGER_S))


def _after_fork() -> None:
    for shipper in _OPEN:
        shipper._forked()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
