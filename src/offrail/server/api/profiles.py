"""The routes for profile versions."""

from typing import Annotated, Literal

from litestar import get, post
from litestar.di import NamedDependency
from litestar.params import PathParameter
from msgspec import Struct

from offrail.learned.listing import listing
from offrail.model.wire import Name
from offrail.server.api.requests import OfAgent
from offrail.server.http.routing import ApiController, Limit, Moment, Text, TheService, body
from offrail.server.operations import candidates, commands
from offrail.store.db.pages import PAGE_ITEMS, Page
from offrail.store.fleet import profiles

Version = Annotated[int, PathParameter(ge=0, lt=2**31)]


class RollBack(OfAgent, frozen=True):
    """With a `version`, nothing is done unless that one is active."""

    version: int | None = None


class Correcting(Struct, frozen=True):
    """`loosen` takes a value to `allow`, or a higher `limit`. `restore` takes a contract's corrections back."""

    contract: Name
    action: Literal["drop", "loosen", "restore"]
    allow: Name | None = None
    limit: float | None = None


class ContractLine(Struct, frozen=True):
    id: str
    task: str | None
    kind: str
    text: str
    muted: bool


class ProfileRoutes(ApiController):
    tags = ("profiles",)

    @get("/profiles", sync_to_thread=True)
    def list_profiles(
        self, service: TheService, agent: Text = None, cursor: Text = None, limit: Limit = PAGE_ITEMS
    ) -> Page[profiles.ProfileVersion]:
        """Newest first."""
        with service.database.read() as connection:
            return profiles.list_profiles(connection, agent, cursor, limit)

    @post("/profiles", sync_to_thread=True, **body(OfAgent))
    def fit(self, service: TheService, given: NamedDependency[OfAgent]) -> profiles.ProfileVersion:
        """Fit a candidate from the agent's stored runs and their labels."""
        return candidates.fit_candidate(service, given.agent)

    @get("/profiles/{version:int}/file", sync_to_thread=True, media_type="application/octet-stream")
    def file(self, service: TheService, version: Version) -> bytes:
        """The profile as `offrail fit` would have written it."""
        with service.database.read() as connection:
            return profiles.profile_content(connection, version)

    @get("/profiles/{version:int}/trial", sync_to_thread=True)
    def trial(self, service: TheService, version: Version, since: Moment = None) -> candidates.Trial:
        """What it would have flagged, in the last week unless `since` says otherwise."""
        return candidates.try_profile(service, version, since)

    @get("/profiles/{version:int}/contracts", sync_to_thread=True)
    def contracts(self, service: TheService, version: Version) -> Page[ContractLine]:
        engine, lines = service.engines.get(version), []
        for scope in engine.profile.scopes if engine.profile else ():
            for kind, found in listing(scope, engine.ruleset(scope.agent, scope.task).plan).items():
                lines += [ContractLine(each.id, scope.task, kind, each.sentence.text, each.muted) for each in found]
        return Page(lines)

    @post("/profiles/{version:int}/corrections", sync_to_thread=True, **body(Correcting))
    def correct(
        self, service: TheService, version: Version, given: NamedDependency[Correcting]
    ) -> profiles.ProfileVersion:
        """Make a candidate in which one contract is dropped, loosened or restored. Later candidates keep that."""
        return candidates.correct_profile(service, version, given.contract, given.action, given.allow, given.limit)

    @post("/profiles/{version:int}/promote", status_code=200, sync_to_thread=True)
    def promote(self, service: TheService, version: Version) -> profiles.ProfileVersion:
        """Check the agent's new runs against this version."""
        return commands.promote(service, version)

    @post("/profiles/roll-back", status_code=200, sync_to_thread=True, **body(RollBack))
    def roll_back(self, service: TheService, given: NamedDependency[RollBack]) -> profiles.ProfileVersion | None:
        """Go back to the version that was active before, or to none."""
        return commands.roll_back(service, given.agent, given.version)
