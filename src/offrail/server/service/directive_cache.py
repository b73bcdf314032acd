"""The directives on offer, held in memory for a moment, so that a heartbeat costs no query."""

import asyncio
from collections import defaultdict
from contextlib import suppress

from offrail.fleet.breaker import Breaker
from offrail.model.config.fleet import BreakerSettings
from offrail.model.wire import BreakerState, Directive, Halt, Reply
from offrail.store.db.columns import as_name
from offrail.store.db.database import Database, StoreUnavailable
from offrail.store.fleet.instances import tripped_agent_states
from offrail.store.runs.directives import unconfirmed

FRESH_S = 0.2
_WAIT_S = 0.5  # for the database; then the last copy will do, as the agent must not be kept waiting


class DirectiveCache:
    def __init__(self, database: Database, settings: BreakerSettings) -> None:
        self._database = database
        self._settings = settings
        self._directives: dict[tuple[str, str], list[Directive]] = {}
        self._breakers: dict[str, Breaker] = {}
        self._read_at: float | None = None
        self._reading: asyncio.Task[None] | None = None

    def forget(self) -> None:
        """A command has changed what is on offer, and the next reply must show it."""
        self._read_at = None

    async def reply(self, agent: str, instance: str, now: float, stream: str | None = None) -> Reply:
        if self._read_at is None or not 0 <= now - self._read_at < FRESH_S:
            if self._reading is None or self._reading.done():
                self._read_at = now
                self._reading = asyncio.create_task(asyncio.to_thread(self._read, now))
            await asyncio.wait([self._reading], timeout=_WAIT_S)
        agent = as_name(agent)
        directives = [each for each in self._directives.get((agent, as_name(instance)), ()) if _is_for(each, stream)]
        if breaker := self._breakers.get(agent):
            directives.append(BreakerState(breaker.state, breaker.retry_after_s(now, self._settings)))
        return Reply(directives)

    def _read(self, now: float) -> None:
        with suppress(StoreUnavailable), self._database.read() as connection:
            directives: dict[tuple[str, str], list[Directive]] = defaultdict(list)
            for order in reversed(unconfirmed(connection, now)):
                directives[order.agent, order.instance].append(order.directive)
            self._directives = directives
            self._breakers = {
                agent: agent_state.breaker for agent, agent_state in tripped_agent_states(connection).items()
            }


def _is_for(directive: Directive, stream: str | None) -> bool:
    return not (isinstance(directive, Halt) and directive.streams and stream) or stream in directive.streams
