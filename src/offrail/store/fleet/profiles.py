"""Profile versions for each agent. A version never changes; a person decides which one is active."""

from typing import Literal

from msgspec import Struct
from sqlalchemy import Connection, func, insert, select, update

from offrail.model.errors import InputError
from offrail.store.db.database import NotFound
from offrail.store.db.pages import PAGE_ITEMS, Page, as_records, page_rows
from offrail.store.db.schema import profiles

ProfileState = Literal["candidate", "active", "retired", "rolled_back"]


class ProfileVersion(Struct, frozen=True):
    version: int
    agent: str
    state: ProfileState
    runs: int  # how many it was fitted on
    created_at: float
    promoted_at: float | None


_VERSION = [profiles.c[name] for name in ProfileVersion.__struct_fields__]


def add_candidate(connection: Connection, agent: str, content: bytes, runs: int, now: float) -> ProfileVersion:
    added = insert(profiles).values(agent=agent, state="candidate", runs=runs, created_at=now, content=content)
    return as_records(connection.execute(added.returning(*_VERSION)).all(), ProfileVersion)[0]


def list_profiles(
    connection: Connection, agent: str | None = None, cursor: str | None = None, limit: int = PAGE_ITEMS
) -> Page[ProfileVersion]:
    """Newest first."""
    query = select(*_VERSION) if agent is None else select(*_VERSION).where(profiles.c.agent == agent)
    rows, following = page_rows(connection, query, (profiles.c.version,), cursor, limit)
    return Page(as_records(rows, ProfileVersion), following)


def get_profile(connection: Connection, version: int) -> ProfileVersion:
    rows = connection.execute(select(*_VERSION).where(profiles.c.version == version)).all()
    if not rows:
        raise NotFound(f"no profile has the version {version}")
    return as_records(rows, ProfileVersion)[0]


def profile_content(connection: Connection, version: int) -> bytes:
    """The profile as `offrail fit` would have written it."""
    get_profile(connection, version)
    content: bytes = connection.execute(select(profiles.c.content).where(profiles.c.version == version)).scalar_one()
    return content


def active_versions(connection: Connection) -> dict[str, int]:
    rows = connection.execute(select(profiles.c.agent, profiles.c.version).where(profiles.c.state == "active"))
    return dict(rows.all())


def promote(connection: Connection, version: int, now: float) -> ProfileVersion:
    """Runs that begin from now on are checked against this version. Open runs keep theirs."""
    agent = get_profile(connection, version).agent
    lock_versions(connection, agent)
    _end_active(connection, agent, "retired")
    connection.execute(update(profiles).where(profiles.c.version == version).values(state="active", promoted_at=now))
    return get_profile(connection, version)


def roll_back(connection: Connection, agent: str, named: int | None = None) -> ProfileVersion | None:
    """Go back to the version that was active before, or to none. If a version is named, it must be the active one."""
    lock_versions(connection, agent)
    active = active_versions(connection).get(agent)
    if active is None:
        raise InputError(f"the agent {agent!r} has no active profile to roll back")
    if named not in (None, active):
        raise InputError(f"version {named} is not active, so nothing was rolled back; version {active} is")
    _end_active(connection, agent, "rolled_back")
    retired = select(profiles.c.version).where(profiles.c.agent == agent, profiles.c.state == "retired")
    version = connection.scalar(retired.order_by(profiles.c.promoted_at.desc()).limit(1))
    if version is None:
        return None
    connection.execute(update(profiles).where(profiles.c.version == version).values(state="active"))
    return get_profile(connection, version)


def newest_standing(connection: Connection, agent: str) -> int | None:
    """The newest version that nobody rolled back."""
    standing = (profiles.c.agent == agent, profiles.c.state != "rolled_back")
    version: int | None = connection.scalar(select(func.max(profiles.c.version)).where(*standing))
    return version


def lock_versions(connection: Connection, agent: str) -> None:
    """So that two changes at once take turns."""
    connection.execute(select(profiles.c.version).where(profiles.c.agent == agent).with_for_update()).all()


def _end_active(connection: Connection, agent: str, state: ProfileState) -> None:
    active = update(profiles).where(profiles.c.agent == agent, profiles.c.state == "active")
    connection.execute(active.values(state=state))
