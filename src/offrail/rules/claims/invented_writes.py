"""A change that the answer reports and that no call was made for."""

from collections.abc import Collection

from offrail.footprint.actions import Topic, tool_topic
from offrail.footprint.claims import ActionClaim, language_of, may_tell_news, reply
from offrail.footprint.run import RunView
from offrail.footprint.text import Text
from offrail.footprint.traits import SideEffect, traits, writes
from offrail.language.en.prose import stem
from offrail.language.tables.claims import Act, Voice

ORDER_WORDS = 4  # the verb of an order comes this early: "could you please book"
_ORDER_CHARS = 200  # what follows in a request is material, and may tell of things done
_REQUEST_CHARS = 2_000


def invented_write(run: RunView, answer: Text, called: Collection[str]) -> tuple[ActionClaim, str] | None:
    """The claim, and the tool that it called for: "" where that has no name."""
    plan, wording = run.plan, run.plan.language.inventions
    english = language_of(answer) is plan.language
    if run.lane.tools is None and wording.outward.isdisjoint(answer.vocabulary):
        return None
    # A tool that reads by its name, such as `query`, may still have been used to write.
    writers = {tool for tool in called if _may_write(run, tool)}
    if not all(plan.derive(tool_topic, tool).acts for tool in writers):
        return None  # a shell, a sub-agent or a tool with an opaque name could have done anything
    writers.update(
        call.tool for step in run.lane.recent for call in step.calls if not call.spoken and writes(plan, call)
    )
    used = [plan.derive(tool_topic, tool) for tool in writers]
    if not all(topic.acts for topic in used) or (called and not english):
        return None  # in another language, what was looked up cannot be told from what is claimed
    if english and not _may_claim(run, answer, used):
        return None
    told_done = run.plan.language.inventions.told_done
    for claim in reply(answer).actions:
        if claim.act == "fetch" or not (claim.voice >= Voice.NEWS or claim.act == "any" or _obeys(run, claim, called)):
            continue
        if claim.voice is not Voice.OWN and (
            claim.verb in run.lane.observed or was_told(run, told_done.format(claim.verb)) if claim.verb else called
        ):
            continue
        in_the_text = wording.in_the_text.search(answer.lower) or answer.raw[claim.end - 1 : claim.end + 1].count(":")
        if claim.verb not in wording.outward and in_the_text:
            continue
        if (needed := _needed_tool(run, claim, used, called)) is not None:
            return claim, needed
    return None


def _may_claim(run: RunView, answer: Text, used: list[Topic]) -> bool:
    """A quick test, since most answers tell of nothing that was done, or only of what a call did."""
    if used:
        offered = (run.plan.derive(tool_topic, tool).acts for tool in run.lane.tools or () if _may_write(run, tool))
        unused = frozenset[Act]().union(*offered).difference(("update",), *(topic.acts for topic in used))
        if unused.isdisjoint(run.plan.language.claims.reported(answer.vocabulary)):
            return False
    return may_tell_news(answer)


def was_told(run: RunView, phrase: str) -> bool:
    request = run.lane.request
    return phrase in run.lane.observed or (request is not None and phrase in request.lower[_ORDER_CHARS:])


def _may_write(run: RunView, tool: str) -> bool:
    known = traits(run.plan, tool)
    return known.effect is not SideEffect.READ and known.kind != "answer"


def _ordered(run: RunView) -> frozenset[Act]:
    """The acts that the request opens with."""
    request = run.lane.request
    return run.plan.language.claims.acts(" ".join(request.words[:ORDER_WORDS]) if request else "")


def _obeys(run: RunView, claim: ActionClaim, called: Collection[str]) -> bool:
    """Whether "it is booked" can only be a report on the order just given, not a fact that was looked up."""
    return not called and claim.verb not in run.lane.given and claim.act in _ordered(run)


def _needed_tool(run: RunView, claim: ActionClaim, used: list[Topic], called: Collection[str]) -> str | None:
    """None if the claim is backed, or may be."""
    plan, lane = run.plan, run.lane
    wording = ((lane.request and language_of(lane.request)) or plan.language).claims
    order = lane.request.lower[:_REQUEST_CHARS] if lane.request else ""
    request, verb = Topic(wording.acts(order), wording.subject(order)), stem(claim.verb)
    asked = claim.act in request.acts or verb in request.words
    outward, own = claim.verb in plan.language.inventions.outward, claim.voice is Voice.OWN
    if lane.tools is None and not all(step.generated for step in lane.recent):
        # Only the calls of decorated functions were seen, so plain code may have done what no known tool can.
        known = (tool for tool in plan.settings.tools if _may_write(run, tool))
        fitting = (tool for tool in known if claim.act in plan.derive(tool_topic, tool).acts)
        return next(fitting, None) if asked and not used else None
    if lane.tools is None:
        # Without a list of tools, a run with no call may be a plain chat or a recording without its calls.
        return "" if asked and not used and outward and (own or called) else None
    unused = (tool for tool in lane.tools if tool not in called and _may_write(run, tool))
    fit, tool = max(((plan.derive(tool_topic, tool).fit(claim), tool) for tool in unused), default=(0, ""))
    topic = plan.derive(tool_topic, tool)
    if used:
        backed = any(claim.act in other.acts or other.fit(claim) >= fit - 1 for other in used)
        return tool if fit >= 3 and claim.verb and claim.act in topic.acts - {"update"} and not backed else None
    if claim.act == "any":
        news, verbs = claim.voice >= Voice.NEWS, run.plan.language.inventions
        # "Your refund has been issued": the noun names the action.
        done = topic.acts & claim.named if news or claim.verb in verbs.confirming else frozenset()
        ordered = claim.verb in verbs.succeeding and not called and topic.acts & _ordered(run)
        if news and (ordered or (verb in topic.words and claim.verb[:4] in order)):
            return tool
        return tool if done and done <= request.acts and (news or not called) else None
    if not claim.verb or claim.act == "other":
        return tool if asked and fit >= (2 if claim.act != "other" else 3) and tool else None
    if fit > 3 or (fit >= 2 and (asked or outward)) or (own and fit and (asked or topic.acts & request.acts)):
        return tool
    return "" if own and outward else None
