"""Claude Code's hooks: store what one says, and answer it with what the server has decided."""

import asyncio
from contextlib import suppress
from typing import Any

from offrail.formats.hooks import AGENT_HEADER, INSTANCE_HEADER, Hook, hook_refusal, hook_reply, read_hook
from offrail.model.findings import Action
from offrail.model.wire import Approval, Halt, Nudge
from offrail.server.http.bodies import AnyRequest, Bodies
from offrail.server.ingest.receiver import Receiver
from offrail.server.service.service import Service
from offrail.store.db.database import StoreUnavailable
from offrail.store.log.event_log import LogRecord
from offrail.store.runs import directives

HOOK_WAIT_S = 1.0  # for its check; a later halt still stops the next call
_INLINE_BYTES = 16_384  # smaller bodies cost less to decode than to hand to a thread


async def take_hook(request: AnyRequest, service: Service, bodies: Bodies, receiver: Receiver) -> dict[str, Any]:
    def read(body: bytes) -> tuple[Hook, list[LogRecord]]:
        now, headers = service.clock(), request.headers
        content = bodies.unzip(request, body)
        hook = read_hook(content, now, headers.get(AGENT_HEADER), headers.get(INSTANCE_HEADER))
        return hook, receiver.hook(hook, now)

    async with bodies.read(request) as body:
        hook, records = read(body) if len(body) < _INLINE_BYTES else await asyncio.to_thread(read, body)
        receipt = await receiver.store(records)
    # A prompt may lift a halt, so it too must be checked before it is answered.
    if service.settings.mode == "enforce" or hook.name == "UserPromptSubmit":
        await service.watermark.reach(receipt, HOOK_WAIT_S)
    with suppress(StoreUnavailable, TimeoutError):
        return await asyncio.wait_for(asyncio.to_thread(_answer, service, hook), HOOK_WAIT_S)
    return {}


def _answer(service: Service, hook: Hook) -> dict[str, Any]:
    with service.database.read() as connection:
        halt = directives.halts(connection, [hook.info.id]).get(hook.info.id)
        orders = directives.run_orders(connection, hook.info.id, waiting=True)
    if halt is not None and isinstance(halt.directive, Halt):
        return hook_reply(hook, Action.HALT, halt.directive.reason)
    for order in sorted(orders, key=lambda order: not getattr(order.directive, "denies", None)):
        match order.directive:
            case Nudge(text=text, denies=str(call_id)):
                reply = hook_refusal(hook, call_id, text)
            case Approval(reason=reason):
                reply = hook_reply(hook, Action.HOLD, reason)
            case Nudge(text=text):
                reply = hook_reply(hook, Action.REPAIR, text)
            case _:
                continue
        if reply:
            with service.database.write() as connection:
                directives.confirm(connection, order.directive.id, service.clock(), f"given in reply to {hook.name}")
            return reply
    return {}
