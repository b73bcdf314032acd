"""How one profile differs from another, contract by contract."""

from collections.abc import Iterator

from msgspec import Struct

from offrail.learned.evidence.support import MIN_NATS, Sentence
from offrail.learned.profile import Profile
from offrail.learned.scope import Scope

_LIMIT_FACTOR = 1.25  # a learned limit moves by less from one fit to the next
_HELD_SHARE = 0.02


class ContractChange(Struct, frozen=True):
    """``before`` is None for a contract that was gained, and ``after`` for one that was lost."""

    agent: str | None
    task: str | None
    kind: str
    before: str | None
    after: str | None


_Key = tuple[str | None, str | None, str, str]


def _overall(scope: Scope) -> Iterator[Sentence]:
    threshold = f"the alarm threshold is {scope.threshold:.1f} nats"
    yield Sentence("threshold", "", f"{threshold}, from {scope.runs} healthy runs.", threshold, limit=scope.threshold)
    if scope.models:
        models = f"the models were {', '.join(scope.models)}"
        yield Sentence("models", "", f"{models}.", models)


def _sentences(profile: Profile | None) -> dict[_Key, Sentence]:
    found: dict[_Key, Sentence] = {}
    for scope in profile.scopes if profile else ():
        for sentence in (*_overall(scope), *scope.sentences()):
            found[scope.agent, scope.task, sentence.kind, sentence.subject] = sentence
        if scope.risk is not None:
            text = f"a risk model from {scope.risk}. Expect {scope.risk.quality}."
            found[scope.agent, None, "risk", ""] = Sentence("risk", "", text, text)
    return found


def _differs(was: Sentence | None, now: Sentence | None) -> bool:
    if was is None or now is None:
        only = was or now
        return only is not None and (only.support is None or only.support.nats >= MIN_NATS)
    if was.limit and now.limit:
        return not 1 / _LIMIT_FACTOR < now.limit / was.limit < _LIMIT_FACTOR
    if (was.claim, was.values, was.rare) != (now.claim, now.values, now.rare):
        return True
    before, after = was.support, now.support
    return bool(before and after and abs(before.held / before.runs - after.held / after.runs) >= _HELD_SHARE)


def difference(old: Profile | None, new: Profile) -> list[ContractChange]:
    """What is checked differently, with what a person changed first.

    Left out: more or fewer runs behind a contract, a small move of a limit, and a contract too weak to matter.
    """
    before, after = _sentences(old), _sentences(new)
    edited = set(old.corrections if old else ()) ^ set(new.corrections)
    by_hand = {(correction.kind, correction.subject) for correction in edited}
    changes = []
    for key in sorted(after | before, key=lambda key: key[2:] not in by_hand):
        was, now = before.get(key), after.get(key)
        if _differs(was, now) or (key[2:] in by_hand and (was and was.claim) != (now and now.claim)):
            changes.append(ContractChange(*key[:3], was.text if was else None, now.text if now else None))
    return changes
