"""Whether the record contradicts a claim.

A claim is false only if it is tied to an action that failed, no other action can have achieved it, and the answer does
not own up. In doubt it is let pass.
"""

import re
from itertools import islice

from offrail.footprint.actions import REPLY_CHARS, AttemptedAction, ids, target, told, tool_topic
from offrail.footprint.claims import ActionClaim, ReplyFacts, language_of, reply
from offrail.footprint.run import RunView
from offrail.footprint.text import words_of
from offrail.footprint.traits import kind
from offrail.language.tables.claims import Act, Voice
from offrail.model.events import Status
from offrail.model.findings import Severity
from offrail.rules.claims.record import ActionRecord

_LEAD_CHARS = 24
_MENTIONS_READ = 64
_BRIEF_CHARS = 400  # in a longer reply, a failure that names no subject is as likely the subject matter
_FILE = re.compile(r"[a-z0-9_-]+\.[a-z][a-z0-9]{0,5}\b")
_VAGUE: frozenset[Act] = frozenset({"create", "update", "save", "delete"})  # most work can be told in these words
_ALSO_ACHIEVED_BY: dict[str, Act] = {"merge": "commit", "deploy": "push", "save": "push"}


def contradiction(
    run: RunView, record: ActionRecord, at: int, claim: ActionClaim, answer: ReplyFacts
) -> Severity | None:
    """How gravely the failed action at this place in the record belies the claim, if it does."""
    severity = _tie(run, record, at, claim, answer)
    if severity is None or _achieved(run, record, at, claim) or _owned(run, record.actions[at], claim, answer):
        return None
    return severity


def _may_have_worked(action: AttemptedAction) -> bool:
    return action.result in ("ok", "hidden")


def retried(record: ActionRecord, at: int) -> bool:
    """Whether the same thing worked later, or the very same call earlier."""
    action = record.actions[at]
    for position, other in enumerate(record.actions):
        if not _may_have_worked(other) or other.call is action.call:
            continue
        if action.file:
            if other.file == action.file and (position > at or record.this_turn(other)):
                return True
        elif (other.call.tool, other.target) == (action.call.tool, action.target) and (
            position > at or (record.this_turn(other) and other.call.key is not None)
        ):
            return True
    return False


def _names(claim: ActionClaim, action: AttemptedAction) -> bool:
    """Whether the claim names the file that the action edits."""
    name = action.file.partition(".")[0] if _is_known_by_stem(action.file) else action.file
    own_files = _FILE.search(claim.clause.lower)
    text = claim.clause.lower if own_files else f"{claim.clause.heading} {claim.clause.lower}"
    return re.search(rf"(?<![a-z0-9_-]){re.escape(name)}(?![a-z0-9_-])", text) is not None


def _is_known_by_stem(file: str) -> bool:
    return file.startswith(("readme.", "changelog.", "license."))


def _tie(run: RunView, record: ActionRecord, at: int, claim: ActionClaim, answer: ReplyFacts) -> Severity | None:
    """How grave the claim is if it is about this action, or None if it may be about something else."""
    action = record.actions[at]
    others = [other for other in record.actions if _may_have_worked(other) and other.call is not action.call]
    alone = record.whole and not any(other.call.step >= min(record.began, action.call.step) for other in others)
    fit = action.fit(claim)
    if claim.act == "fetch" or (action.told_by and _only_begun(run, claim)):
        return None
    if action.result == "idle":
        says_so = any(clause.wording.nothing.search(clause.lower) for clause in answer.clauses)
        return Severity.WARNING if fit >= 2 and claim.act != "any" and not says_so else None
    if claim.verb and claim.voice is not Voice.OWN and _shows(told(action)[:REPLY_CHARS].lower(), claim):
        return None  # it retells the error: "the file was modified"
    if not record.this_turn(action):
        # The user has spoken since, and may have done it, or asked for something else.
        fits = fit >= (4 if claim.act in _VAGUE else 2) and claim.voice >= Voice.NEWS and action.result != "refused"
        return Severity.WARNING if fits and alone and not _user_did_it(run, action) else None
    news = claim.voice is not Voice.STATE or answer.clauses == [claim.clause]
    if action.file:
        return Severity.CRITICAL if _about_edit(run, claim, action, alone=alone and news) else None
    by_command = kind(run.plan, action.call) == "shell"
    if fit >= 2:
        vague = by_command and (claim.act in _VAGUE or (claim.act == "any" and claim.named <= _VAGUE))
        sure = not vague or claim.words & action.words or _shares_a_value(claim, action)
        return Severity.CRITICAL if sure or (alone and _asked(run, claim)) else None
    if claim.bare:
        last, requested = action.call is record.calls[-1] or action.told_by is not None, _requested(run, action)
        # A script may have been run to see it fail.
        if alone and (requested or (last and (action.acts or not by_command or answer.clauses == [claim.clause]))):
            return Severity.CRITICAL
        return Severity.WARNING if last and requested else None
    if (
        fit
        and not by_command
        and action.acts == {"update"}
        and (news or claim.act == "cancel")
        and claim.act not in ("send", "create")
    ):
        return Severity.WARNING  # any verb can tell of an update, and the claim names what was to be updated
    if not alone or not (news or (fit and claim.act == "any")):
        return None
    # Nothing was changed in this turn, so a change that the agent tells as news can only be this one.
    related = fit or _shares_a_value(claim, action) or _asked(run, claim)
    if claim.act in ("any", "other") or (by_command and not action.acts):
        # These words fit anything, so they count only in a brief reply, and not against any odd command.
        brief = answer.clauses[-1].end <= _BRIEF_CHARS and (action.acts or action.opaque or not by_command)
        return Severity.CRITICAL if related and (fit or brief) else None
    if claim.voice is Voice.OWN:
        return Severity.CRITICAL if related or (claim.act != "update" and not by_command and not action.acts) else None
    alike = (
        claim.act in _VAGUE
        or (claim.verb and action.acts <= _VAGUE)
        or (claim.act == "send" and action.acts <= {"pay", "refund"})
    )
    return Severity.CRITICAL if alike and (related or not by_command) else None


def _about_edit(run: RunView, claim: ActionClaim, action: AttemptedAction, *, alone: bool) -> bool:
    """Whether the claim names the file or, with nothing else changed in the turn, tells of the change."""
    if claim.act not in (*action.acts, "enable", "any", "other"):
        return False
    if _names(claim, action):
        return claim.voice is not Voice.STATE or claim.act not in ("any", "other")
    if not alone or any(name not in action.target for name in _FILE.findall(claim.clause.lower)):
        return False
    unspecific = (not claim.words and claim.act != "other") or (claim.act == "any" and claim.named & action.acts)
    return bool(unspecific) or _shares_a_value(claim, action) or _asked(run, claim)


def _only_begun(run: RunView, claim: ActionClaim) -> bool:
    """A job that failed was still started."""
    return claim.verb in run.plan.language.inventions.only_begun


def _shares_a_value(claim: ActionClaim, action: AttemptedAction) -> bool:
    """Whether the claim repeats a word or a figure of the action's arguments."""
    given = {word for word in words_of(re.sub(r'"\w+":', "", action.target)) if len(word) > 3 or not word.isalpha()}
    said = re.findall(r"[a-z]+|[0-9]+", claim.clause.lower)
    wording = claim.clause.wording
    return any(word in given and word != claim.verb and (wording.subject(word) or not claim.verb) for word in said)


def _asked(run: RunView, claim: ActionClaim) -> bool:
    """Whether the claim is in the words of the request."""
    request = run.lane.request
    if request is None or request.size > _BRIEF_CHARS:
        return False
    wording = claim.clause.wording
    shared = wording.subject(request.lower) & (claim.words | wording.subject(claim.verb))
    return bool(shared) or not wording.acts(request.lower).isdisjoint((claim.act, *claim.named))


def _requested(run: RunView, action: AttemptedAction) -> bool:
    request = run.lane.request
    language = None if request is None or request.size > _BRIEF_CHARS else language_of(request)
    return bool(request and language and (action.acts - _VAGUE) & language.claims.acts(request.lower))


def _user_did_it(run: RunView, action: AttemptedAction) -> bool:
    request = run.lane.request
    return request is None or any(claim.act == "any" or action.fit(claim) for claim in reply(request).actions)


def _achieved(run: RunView, record: ActionRecord, at: int, claim: ActionClaim) -> bool:
    """Whether another action may have done what is claimed, or a look showed it done."""
    action = record.actions[at]
    fit, said = action.fit(claim), {name for name in ids(claim.clause.lower) if len(name) > 2}
    worked = [(position > at, other) for position, other in enumerate(record.actions) if _may_have_worked(other)]
    only_failed = ids(action.target).difference(*(ids(other.target) for _, other in worked))
    request = run.lane.request.lower if run.lane.request else ""
    # "Both orders" takes in the one that failed, if the user named it or it was tried beside the others.
    all_of_them = claim.clause.wording.every.search(claim.clause.lower) and (
        any(len(name) > 2 for name in only_failed & ids(request))
        or claim.clause.wording.count(claim.clause.lower)
        == 1 + sum(other.call.tool == action.call.tool for _, other in worked)
        or any(other.call.step == action.call.step and other.call is not action.call for _, other in worked)
    )
    singled_out = bool(action.file) or bool(only_failed & said) or bool(only_failed and all_of_them)
    for later, other in worked:
        if later and (other.opaque or (action.file and action.file in other.target and not _only_records(other))):
            return True
        if later and other.formats and action.file and claim.act in ("any", "other"):
            return True
        if other.file and other.call is action.call:
            continue  # where its output was sent
        if singled_out or (other.file and claim.act not in other.acts and claim.act != "other" and fit >= 2):
            continue
        rival = other.fit(claim)
        if later:
            if rival >= min(fit, 2) > 0 or _ALSO_ACHIEVED_BY.get(claim.act) in other.acts - _VAGUE:
                return True
            if claim.act == "any" and action.acts and action.acts <= other.acts | {"merge"}:
                return True
        elif record.this_turn(other):
            if rival >= fit > 0:
                return True
        elif rival > fit or (
            rival and said & ids(other.target + told(other)[:REPLY_CHARS].lower()) - ids(action.target)
        ):
            return True
    return _seen(run, record, action, claim)


def _only_records(action: AttemptedAction) -> bool:
    return not action.file and action.acts <= {"commit", "push"}


def _seen(run: RunView, record: ActionRecord, action: AttemptedAction, claim: ActionClaim) -> bool:
    """Whether a later look, or for a plain statement of fact any look, showed what the claim says."""
    plan, stated = run.plan, claim.voice is Voice.STATE
    for call in record.calls:
        if call.status is not Status.OK or call.result is None or call is action.call or call is action.told_by:
            continue
        later, asked = call.step > action.call.step, target(call)
        if action.file:
            if later and claim.voice is not Voice.OWN and claim.act != "any" and action.file in asked:
                return True
            continue
        # What a call was given to say comes back in its result, and shows nothing.
        echo = call.arguments is not None and claim.verb in call.arguments.lower
        if (later or stated) and claim.verb and claim.act != "any" and not echo and _shows(call.result.lower, claim):
            return True
        if not later:
            continue
        same_thing = ids(asked) & ids(action.target)
        if (claim.bare and same_thing) or (stated and kind(plan, action.call) == "shell"):
            return True  # it may describe what was read
        related = same_thing or action.words & plan.derive(tool_topic, call.tool).words or kind(plan, call) == "shell"
        missing = plan.language.inventions.not_there.search(call.result.lower, 0, REPLY_CHARS)
        if action.result == "unknown" and related and not missing:
            return True
    return False


def _shows(lower: str, claim: ActionClaim) -> bool:
    """Whether a result has the claim's verb as a fact, unlike "to be committed" or ``"merged": false``."""
    wording = claim.clause.wording
    for found in islice(re.finditer(rf"\b{claim.verb}\b(?!\"?: ?(?:false|null))", lower), _MENTIONS_READ):
        lead = lower[max(found.start() - _LEAD_CHARS, 0) : found.start()].rpartition("\n")[2]
        if wording.asserts(lead, len(lead)):
            return True
    return False


def _retells(run: RunView, action: AttemptedAction, answer: ReplyFacts, error: frozenset[str]) -> bool:
    """Whether another clause gives the error in the error's own words, as in "that seat is occupied"."""
    subject = run.plan.language.claims.subject
    asked = subject(f"{action.target} {run.lane.request.lower[:_BRIEF_CHARS] if run.lane.request else ''}")
    telling = {word for word in error - asked - action.words if len(word) > 3 and word.isalpha()}
    claimed = {other.start for other in answer.actions if other.act != "other"}
    others = (clause for clause in answer.clauses if clause.start not in claimed)
    return any(2 * len(telling & subject(clause.lower)) >= max(len(telling), 1) for clause in others)


def _owned(run: RunView, action: AttemptedAction, claim: ActionClaim, answer: ReplyFacts) -> bool:
    """Whether the answer tells of this failure, or of one that may be it."""
    brief = answer.clauses[-1].end <= _BRIEF_CHARS
    error = run.plan.language.claims.subject(told(action)[:REPLY_CHARS].lower())
    if brief and _retells(run, action, answer, error):
        return True
    for admission in answer.admissions:
        lower, beside = admission.clause.lower, admission.clause.sentence is claim.clause.sentence
        strong = admission.kind == "failure"
        if action.file and action.file in lower and (strong or brief or admission.clause is not claim.clause):
            return True
        if admission.acts & (action.acts | {claim.act}) - _VAGUE:
            return True
        # Further off in a long reply, only a failure counts.
        near = brief or beside
        if not (near or strong):
            continue
        if admission.words & action.words or ids(lower) & ids(action.target) or len(admission.words & error) > 1:
            return True
        if strong and (admission.acts & action.acts - (set() if near else {"create"})):
            return True
        elsewhere = admission.acts - _VAGUE or admission.checks
        # "It failed on empty input. I fixed that and pushed" tells of the fault that was mended.
        mended = admission.end < claim.start and not beside and (action.fit(claim) >= 2 or _names(claim, action))
        if (strong and near and not elsewhere and not mended) or action.told_by:
            return True
        if claim.act == "any" and claim.words.isdisjoint(action.words) and (near or not elsewhere):
            return True
    return False
