"""What the server has asked of agents. A directive is repeated in every reply until it is confirmed."""

from collections.abc import Collection, Iterable
from hashlib import blake2b
from typing import Literal

from msgspec import Struct
from sqlalchemy import Connection, and_, or_, select, update

from offrail.model.wire import Approval, Halt, Nudge, Probe
from offrail.store.db.database import upsert
from offrail.store.db.pages import as_records
from offrail.store.db.schema import directives, runs
from offrail.store.runs.families import descendants

HaltState = Literal["requested", "confirmed", "missed"]  # missed: the run ended in some other way

# An agent that has not heard a directive in this time never will. A halt then stays "requested".
OFFERED_S = 86_400
_MOST_OFFERED = 10_000
_ALREADY_OVER = "the run was already over"


class Order(Struct, frozen=True):
    """A directive, whom it is for, and what came of it."""

    directive: Probe | Nudge | Halt | Approval
    agent: str
    instance: str
    issued_at: float
    confirmed_at: float | None = None
    detail: str = ""


_ORDER = [directives.c[name] for name in Order.__struct_fields__]


def directive_id(kind: str, *about: str) -> str:
    """The same for the same cause, so that asking twice gives one directive."""
    return f"{kind}-{blake2b(repr(about).encode(), digest_size=10).hexdigest()}"


def issue(connection: Connection, orders: Iterable[Order]) -> None:
    rows = [
        {name: getattr(order, name) for name in Order.__struct_fields__}
        | {"id": order.directive.id, "run_id": order.directive.run, "halt": isinstance(order.directive, Halt)}
        for order in sorted(orders, key=lambda order: order.directive.id)
    ]
    upsert(connection, directives, rows, keep=True)


def halt_family(connection: Connection, run_id: str, reason: str, now: float, *, retry: bool = False) -> None:
    """Halt a run and all its descendants. One that is over is confirmed at once, and still passes the halt on."""
    orders = []
    for member in descendants(connection, run_id):
        # Only the run that was named may be tried again; its new attempt starts its own children.
        again = retry and member.id == run_id
        halt = Halt(directive_id("retry" if again else "halt", member.id), member.id, reason, again)
        if member.outcome == "open":
            orders.append(Order(halt, member.service, member.instance, now))
        else:
            orders.append(Order(halt, member.service, member.instance, now, now, _ALREADY_OVER))
    issue(connection, orders)


def lift_halts(connection: Connection, run_id: str, now: float) -> None:
    """Keep them as history under other ids, so that the run can be halted anew."""
    in_force = update(directives).where(directives.c.run_id == run_id, directives.c.halt)
    connection.execute(in_force.values(halt=False, id=directives.c.id + f"-{now}"))


def halts(connection: Connection, run_ids: Collection[str]) -> dict[str, Order]:
    """The latest halt in force for each run that has one."""
    if not run_ids:
        return {}
    query = select(*_ORDER).where(directives.c.run_id.in_(run_ids), directives.c.halt).order_by(directives.c.issued_at)
    return {str(order.directive.run): order for order in as_records(connection.execute(query).all(), Order)}


def halt_state(order: Order, outcome: str, source: str | None) -> HaltState:
    """A session outlives its halt, so there the end of the turn is the confirmation."""
    if order.confirmed_at is None:
        return "requested"
    already_over = order.detail == _ALREADY_OVER
    return "confirmed" if outcome in ("open", "halted") or source == "hook" or already_over else "missed"


def was_halted(connection: Connection, run_id: str, agent: str, instance: str, since: float) -> bool:
    """Whether the server has told this run to stop, or its instance since then."""
    whole = and_(directives.c.run_id.is_(None), directives.c.agent == agent, directives.c.instance == instance)
    told = or_(directives.c.run_id == run_id, and_(whole, directives.c.issued_at >= since))
    return connection.scalar(select(directives.c.id).where(directives.c.halt, told).limit(1)) is not None


def instance_halts(connection: Connection, agent: str | None = None) -> list[Order]:
    """Halts of whole instances that nobody has confirmed, oldest first."""
    query = select(*_ORDER).where(directives.c.confirmed_at.is_(None), directives.c.run_id.is_(None), directives.c.halt)
    if agent is not None:
        query = query.where(directives.c.agent == agent)
    return as_records(connection.execute(query.order_by(directives.c.issued_at).limit(_MOST_OFFERED)).all(), Order)


def drop_instance_halts(
    connection: Connection, agent: str, instance: str, living: Collection[str], now: float, detail: str = ""
) -> bool:
    """Stop offering those that are meant for none of the ``living`` streams. False if there were none."""
    dropped = [
        order.directive.id
        for order in instance_halts(connection, agent)
        if order.instance == instance and not set(living).intersection(getattr(order.directive, "streams", ()))
    ]
    for directive in dropped:
        confirm(connection, directive, now, detail or "the process was gone before it heard")
    return bool(dropped)


def hook_halts(connection: Connection, instance: str, since: float) -> list[Order]:
    """Those of an instance's hook sessions, also if a later prompt has lifted them. Oldest first."""
    query = select(*_ORDER).join_from(directives, runs, directives.c.run_id == runs.c.id)
    query = query.where(directives.c.instance == instance, directives.c.issued_at >= since, runs.c.source == "hook")
    found = as_records(connection.execute(query.order_by(directives.c.issued_at).limit(_MOST_OFFERED)).all(), Order)
    return [order for order in found if isinstance(order.directive, Halt)]


def run_orders(connection: Connection, run_id: str, *, waiting: bool = False) -> list[Order]:
    """Oldest first; with ``waiting``, only those not yet confirmed."""
    query = select(*_ORDER).where(directives.c.run_id == run_id).order_by(directives.c.issued_at)
    if waiting:
        query = query.where(directives.c.confirmed_at.is_(None))
    return as_records(connection.execute(query).all(), Order)


def unconfirmed(connection: Connection, now: float) -> list[Order]:
    """Newest first."""
    query = select(*_ORDER).where(directives.c.confirmed_at.is_(None), directives.c.issued_at > now - OFFERED_S)
    return as_records(
        connection.execute(query.order_by(directives.c.issued_at.desc()).limit(_MOST_OFFERED)).all(), Order
    )


def confirm(connection: Connection, directive: str, now: float, detail: str = "") -> None:
    waiting = update(directives).where(directives.c.id == directive, directives.c.confirmed_at.is_(None))
    connection.execute(waiting.values(confirmed_at=now, detail=detail))


def confirm_ended(connection: Connection, run_ids: Collection[str], now: float, detail: str = "the run ended") -> None:
    """A run that has said it is over has nothing left to carry out."""
    if run_ids:
        waiting = update(directives).where(directives.c.run_id.in_(run_ids), directives.c.confirmed_at.is_(None))
        connection.execute(waiting.values(confirmed_at=now, detail=detail))


def confirm_exited(connection: Connection, agent: str, instance: str, now: float) -> None:
    """The process has gone, and the next one of that name must not be handed what was meant for this one."""
    waiting = update(directives).where(directives.c.confirmed_at.is_(None), directives.c.issued_at > now - OFFERED_S)
    its_own = waiting.where(directives.c.agent == agent, directives.c.instance == instance)
    connection.execute(its_own.values(confirmed_at=now, detail="the process exited"))
