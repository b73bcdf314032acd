"""How one profile differs from another, contract by contract."""

from msgspec import Struct

from offrail.learned.evidence.support import Sentence
from offrail.learned.profile import Profile


class ContractChange(Struct, frozen=True):
    """``before`` is None for a contract that was gained, and ``after`` for one that was lost."""

    agent: str | None
    task: str | None
    kind: str
    before: str | None
    after: str | None


_Key = tuple[str | None, str | None, str, str]


def _sentences(profile: Profile | None) -> dict[_Key, Sentence]:
    found = {}
    for scope in profile.scopes if profile else ():
        threshold = f"the alarm threshold is {scope.threshold:.1f} nats"
        sentences = [Sentence("threshold", "", f"{threshold}, from {scope.runs} healthy runs.", threshold)]
        if scope.models:
            models = f"the models were {', '.join(scope.models)}"
            sentences.append(Sentence("models", "", f"{models}.", models))
        for sentence in (*sentences, *scope.sentences()):
            found[scope.agent, scope.task, sentence.kind, sentence.subject] = sentence
    return found


def difference(old: Profile | None, new: Profile) -> list[ContractChange]:
    """What is claimed differently. A contract that only has more or fewer runs behind it is not a change."""
    before, after = _sentences(old), _sentences(new)
    changes = []
    for key in after | before:
        was, now = before.get(key), after.get(key)
        if was is None or now is None or was.claim != now.claim:
            changes.append(ContractChange(*key[:3], was.text if was else None, now.text if now else None))
    return changes
