"""An engine for each profile version in use."""

from functools import lru_cache

from offrail.engine.engine import Engine
from offrail.engine.problems import PROBLEM_RULES, with_rules
from offrail.learned.profile import Profile
from offrail.store.db.database import Database
from offrail.store.fleet.profiles import profile_content

_VERSIONS_KEPT = 128


class Engines:
    """``base`` checks the agents that have no promoted profile. It holds the one from ``--profile``, if any."""

    def __init__(self, base: Engine, database: Database) -> None:
        self.base = with_rules(base)
        self._database = database
        self._for_version = lru_cache(_VERSIONS_KEPT)(self._load)

    def get(self, version: int | None) -> Engine:
        """For `RunSummary.profile`."""
        return self.base if version is None else self._for_version(version)

    def _load(self, version: int) -> Engine:
        with self._database.read() as connection:
            content = profile_content(connection, version)
        return Engine(self.base.config, Profile.from_bytes(content), PROBLEM_RULES)
