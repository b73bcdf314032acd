"""The profile: one versioned, immutable file of plain JSON."""

import os
from collections.abc import Iterable
from hashlib import blake2b
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from offrail.learned.corrections import Correction, contract_id, corrected, correction_for
from offrail.learned.outcomes.model import NoModel, RiskModel
from offrail.learned.scope import Scope
from offrail.model.errors import InputError

FORMAT = "offrail-profile"
FORMAT_VERSION = 2  # adds the risk model and corrections; a profile with neither is written as 1
LIMIT_BYTES = 256 * 2**20


class _File(Struct):
    format: str
    format_version: int
    version: str
    content: msgspec.Raw


class _Content(Struct, omit_defaults=True):
    false_alarms: float
    runs: int
    scopes: tuple[Scope, ...]  # as they were mined
    outcomes: tuple[RiskModel | NoModel, ...] = ()
    corrections: tuple[Correction, ...] = ()


class Profile:
    """What `offrail fit` learned. ``version`` is a digest of the content, so equal versions are equal profiles."""

    __slots__ = ("_bytes", "_content", "_scopes", "_version")

    def __init__(self, content: bytes) -> None:
        """Use `load` or `from_bytes`."""
        self._bytes = content
        self._version = blake2b(content, digest_size=6).hexdigest()
        self._content = msgspec.json.decode(content, type=_Content)
        models = {found.agent: found for found in self._content.outcomes if isinstance(found, RiskModel)}
        self._scopes = {
            (scope.agent, scope.task): replace(corrected(scope, self.corrections), risk=models.get(scope.agent))
            for scope in self._content.scopes
        }

    @staticmethod
    def of(
        scopes: Iterable[Scope],
        runs: int,
        false_alarms: float,
        outcomes: Iterable[RiskModel | NoModel] = (),
        corrections: Iterable[Correction] = (),
    ) -> "Profile":
        content = _Content(false_alarms, runs, tuple(scopes), tuple(outcomes), tuple(dict.fromkeys(corrections)))
        return Profile(msgspec.json.encode(content, order="deterministic"))

    def with_corrections(self, corrections: Iterable[Correction]) -> "Profile":
        """A new version, with these in place of its own."""
        return Profile.of(self._content.scopes, self.runs, self.false_alarms, self.outcomes, corrections)

    def correct(self, contract: str, value: str | None = None, limit: float | None = None) -> "Profile":
        """A new version, in which a contract allows a value, has a higher limit or, given neither, is dropped."""
        for scope in self.scopes:
            for sentence in scope.sentences():
                if contract_id(scope.agent, scope.task, sentence.kind, sentence.subject) == contract.strip().lower():
                    try:
                        return self.with_corrections([*self.corrections, correction_for(scope, sentence, value, limit)])
                    except ValueError as error:
                        raise InputError(f"{error} ({sentence.claim})") from None
        raise InputError(f"no contract has the id {contract!r}; `offrail profile show` lists them")

    def restore(self, contract: str) -> "Profile":
        """A new version, without the corrections of one contract."""
        others = [made for made in self.corrections if made.contract != contract.strip().lower()]
        if len(others) == len(self.corrections):
            raise InputError(f"no corrected contract has the id {contract!r}; `offrail profile show` lists them")
        return self.with_corrections(others)

    @staticmethod
    def from_bytes(content: bytes, source: str = "the profile") -> "Profile":
        try:
            file = msgspec.json.decode(content.decode("utf-8-sig"), type=_File)
            if file.format != FORMAT:
                raise ValueError(f"its format is {file.format!r}")
        except (msgspec.DecodeError, ValueError, RecursionError) as error:
            raise InputError(f"{source}: not a profile from `offrail fit` ({error})") from None
        if not 1 <= file.format_version <= FORMAT_VERSION:
            raise InputError(f"{source}: written by a newer offrail (format {file.format_version}); upgrade, or refit")
        try:
            profile = Profile(msgspec.json.format(file.content, indent=-1))
        except msgspec.DecodeError as error:
            raise InputError(f"{source}: damaged ({error}); fit it again") from None
        if profile.version != file.version:
            raise InputError(
                f"{source}: changed since it was fitted. Edit it with `offrail profile drop`, `loosen` or `export`"
            )
        return profile

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "Profile":
        try:
            with open(path, "rb") as file:
                content = file.read(LIMIT_BYTES + 1)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        if len(content) > LIMIT_BYTES:
            raise InputError(f"{path}: a profile is at most {LIMIT_BYTES // 2**20} MiB")
        return Profile.from_bytes(content, str(path))

    def to_bytes(self) -> bytes:
        version = FORMAT_VERSION if self.outcomes or self.corrections else 1
        return msgspec.json.encode(_File(FORMAT, version, self._version, msgspec.Raw(self._bytes))) + b"\n"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the file whole or not at all, since a running guard may be about to read it."""
        target = Path(path).resolve()
        draft = target.with_name(f".{target.name}.{os.getpid()}")
        try:
            if target.exists() and not target.is_file():  # such as a pipe, which must not be replaced
                target.write_bytes(self.to_bytes())
                return
            try:
                draft.write_bytes(self.to_bytes())
                draft.replace(target)
            finally:
                draft.unlink(missing_ok=True)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None

    @property
    def version(self) -> str:
        return self._version

    @property
    def false_alarms(self) -> float:
        """The share of healthy runs that the learned checks may flag."""
        return self._content.false_alarms

    @property
    def runs(self) -> int:
        return self._content.runs

    @property
    def scopes(self) -> tuple[Scope, ...]:
        return tuple(self._scopes.values())

    @property
    def outcomes(self) -> tuple[RiskModel | NoModel, ...]:
        """What each agent's labels gave."""
        return self._content.outcomes

    @property
    def corrections(self) -> tuple[Correction, ...]:
        return self._content.corrections

    @property
    def models(self) -> tuple[str, ...]:
        return tuple(sorted({model for scope in self.scopes for model in scope.models}))

    def select(self, agent: str | None, task: str | None) -> Scope | None:
        """The part that was learned for this agent and task type. A missing name matches if only one could be meant."""
        agents = {scope.agent for scope in self.scopes}
        if agent not in agents:
            if None in agents:
                agent = None
            elif agent is None and len(agents) == 1:
                (agent,) = agents
        found = self._scopes.get((agent, task)) or self._scopes.get((agent, None))
        if found is None and task is None:
            own = [scope for scope in self.scopes if scope.agent == agent]
            return own[0] if len(own) == 1 else None
        return found

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Profile) and other._bytes == self._bytes

    def __hash__(self) -> int:
        return hash(self._version)

    def __repr__(self) -> str:
        return f"<Profile {self._version}, from {self.runs} runs>"
