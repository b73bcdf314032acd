"""What the buttons do. Each form is answered with the page that it was on, and a message."""

import asyncio
from collections.abc import Callable
from typing import cast, get_args

from litestar import post
from litestar.exceptions import NotFoundException
from litestar.params import FromPath

from offrail.model.errors import InputError, OffrailError
from offrail.model.wire import LONGEST_WAIT_S
from offrail.server.dashboard.pages.frame import Flash, Html, form, see_other, whole_number
from offrail.server.dashboard.views.formatting import age, counted, run_url, url
from offrail.server.http.bodies import AnyRequest
from offrail.server.http.routing import TheService
from offrail.server.operations import candidates, commands, halts, incidents, labelling, problems
from offrail.server.quality import drift, evaluations
from offrail.server.service.service import Service
from offrail.store.runs.problems import Mark
from offrail.store.runs.runs import get_run


class _Form:
    def __init__(self, fields: dict[str, str], by: str) -> None:
        self._fields = fields
        self.by = by
        self.reason = fields.get("reason", "").strip()

    def __getitem__(self, name: str) -> str:
        if name not in self._fields:
            raise InputError(f"the form lacks the field {name}")
        return self._fields[name]

    def get(self, name: str) -> str:
        """An empty field is not sent."""
        return self._fields.get(name, "")

    def number(self, name: str) -> int:
        return whole_number(self[name], name) or 0


def _halt(service: Service, given: _Form) -> Flash:
    with service.database.read() as connection:
        if obstacle := halts.run_obstacle(connection, get_run(connection, given["run"]).id):
            raise InputError(obstacle)
    halts.halt(service, given["run"], given.reason, given.by)
    return Flash("Halt requested. This page will say when the run has stopped.")


def _halt_instance(service: Service, given: _Form) -> Flash:
    halts.halt_instance(service, given["agent"], given["instance"], given.reason, given.by)
    return Flash(f"Halt requested for {given['instance']}.")


def _withdraw_halt(service: Service, given: _Form) -> Flash:
    halts.withdraw_instance_halt(service, given["agent"], given["instance"], given.by)
    return Flash("The halt is no longer offered. If the process had already heard it, it still stops.")


def _reset_breaker(service: Service, given: _Form) -> Flash:
    commands.reset_breaker(service, given["agent"])
    return Flash(f"The breaker of {given['agent']} is closed, so it takes work again.")


def _acknowledge(service: Service, given: _Form) -> Flash:
    return Flash(f"The incident is {incidents.acknowledge(service, given['incident'], given.by).stage}.")


def _mute(service: Service, given: _Form) -> Flash:
    for_s = min(given.number("for_s"), LONGEST_WAIT_S)
    incident = incidents.mute(service, given["incident"], for_s, given.by)
    if incident.resolved_at is not None:
        return Flash("The incident is resolved, so nothing was changed.")
    muted = " and ".join(incident.muted_as)
    return Flash(f"{muted} is muted for this agent for {age(for_s)}." if for_s else "The mute is lifted.")


def _resolve(service: Service, given: _Form) -> Flash:
    incidents.resolve(service, given["incident"], given.by)
    return Flash("The incident is resolved.", link=f"/incidents/{given['incident']}")


def _reopen(service: Service, given: _Form) -> Flash:
    return Flash(f"The incident is {incidents.reopen(service, given['incident'], given.by).stage} again.")


def _lift_mute(service: Service, given: _Form) -> Flash:
    incidents.lift_mute(service, given.get("agent"), given["kind"])
    return Flash("The mute is lifted.")


def _answer(service: Service, given: _Form) -> Flash:
    hold = commands.answer_hold(service, given["hold"], given["answer"] == "approve", given.reason)
    return Flash(f"The call of {hold.tool} is {hold.state}.")


def _mark(service: Service, given: _Form) -> Flash:
    marked = commands.mark_false_alarm(service, given["run"], given["finding"], given["false_alarm"] == "yes")
    rule = marked.finding.rule
    if not marked.false_alarm:
        return Flash(f"This {rule} finding counts as real again.")
    return Flash(
        f"Marked as a false alarm. It lowers the precision of {rule}, "
        "and a run with only false alarms is learned from by the next candidate profile."
    )


def _mark_problem(service: Service, given: _Form) -> Flash:
    said = {"resolved": "Resolved. If it happens again, it is listed as having come back.", "ignored": "Ignored."}
    if given["mark"] not in get_args(Mark):
        raise InputError(f"mark must be one of {', '.join(get_args(Mark))}")
    problem = problems.mark_problem(service, given["problem"], cast(Mark, given["mark"]))
    return Flash(said.get(problem.state, "The problem is open again."))


def _fit(service: Service, given: _Form) -> Flash:
    fitted = candidates.fit_candidate(service, given["agent"])
    return Flash(f"Candidate {fitted.version} is fitted on {counted(fitted.runs, 'healthy run')}.")


def _correct(service: Service, given: _Form) -> Flash:
    by_limit = given["by"] == "limit"
    try:
        limit = float(given["value"]) if by_limit else None
    except ValueError:
        raise InputError("the limit must be a number") from None
    allow = given["value"].strip() if given["by"] == "value" else None
    action = "loosen" if by_limit or given["by"] == "value" else "restore" if given["by"] == "restore" else "drop"
    made = candidates.correct_profile(service, given.number("version"), given["contract"], action, allow, limit)
    return Flash(f"Candidate {made.version} has the correction. It takes effect once you promote it.")


def _mark_run(service: Service, given: _Form) -> Flash:
    failed = {"yes": True, "no": False}.get(given["failed"])
    labelling.mark_run(service, given["run"], failed, given.reason, given.by)
    if failed is None:
        return Flash("The mark is taken back.")
    return Flash(f"Marked as {'bad' if failed else 'good'}. The next candidate profile learns from it.")


def _promote(service: Service, given: _Form) -> Flash:
    active = commands.promote(service, given.number("version"))
    return Flash(f"Version {active.version} is active. It checks new runs of {active.agent}.")


def _roll_back(service: Service, given: _Form) -> Flash:
    active = commands.roll_back(service, given["agent"], given.number("version"))
    return Flash(f"Rolled back to version {active.version}." if active else "Rolled back. No version is active now.")


def _review(service: Service, given: _Form) -> Flash:
    if drift.look_now(service, given["agent"]).review is None:
        return Flash("There is nothing to compare yet: the runs so far belong to the baseline.")
    return Flash("Reviewed.")


def _accept_baseline(service: Service, given: _Form) -> Flash:
    baselines = drift.promote_baseline(service, given["agent"], release=given.get("release") or None).baselines
    what = f"Release {baselines.release.name}" if baselines and baselines.release else "The last week"
    return Flash(f"{what} is now the active baseline. The original baseline stays.")


def _run_evaluation(service: Service, given: _Form) -> Flash:
    evaluations.run_now(service, given["evaluation"])
    return Flash(f"{given['evaluation']} starts within seconds. Its result will be listed in the history.")


def _accept_evaluation(service: Service, given: _Form) -> Flash:
    line = evaluations.promote_evaluation(service, given.number("evaluation"))
    return Flash(f"Later evaluations of {line.name} are compared with this one.")


def _press(service: Service, given: _Form) -> Flash:
    buttons = service.panel.buttons if service.panel else ()
    if given.number("button") >= len(buttons):
        raise InputError("there is no such button")
    pressed = buttons[given.number("button")].press()
    if pressed.run is not None:
        return Flash(pressed.message, link=url(run_url(pressed.run), wait=1))
    return Flash(pressed.message, link=pressed.agent and url(pressed.page, agent=pressed.agent))


_ACTIONS: dict[str, Callable[[Service, _Form], Flash]] = {
    "halt": _halt,
    "halt-instance": _halt_instance,
    "withdraw-halt": _withdraw_halt,
    "reset-breaker": _reset_breaker,
    "acknowledge": _acknowledge,
    "mute": _mute,
    "resolve": _resolve,
    "reopen": _reopen,
    "lift-mute": _lift_mute,
    "answer": _answer,
    "mark": _mark,
    "mark-problem": _mark_problem,
    "fit": _fit,
    "correct": _correct,
    "mark-run": _mark_run,
    "promote": _promote,
    "roll-back": _roll_back,
    "review": _review,
    "accept-week": _accept_baseline,
    "accept-release": _accept_baseline,
    "run-evaluation": _run_evaluation,
    "accept-evaluation": _accept_evaluation,
    "press": _press,
}


@post("/actions/{name:str}")
async def act(request: AnyRequest, service: TheService, name: FromPath[str]) -> Html:
    if name not in _ACTIONS:
        raise NotFoundException
    fields = await form(request)
    by = request.scope["state"]["caller"].name if service.access.needs_tokens else "a person"
    try:
        notice = await asyncio.to_thread(_ACTIONS[name], service, _Form(fields, by))
    except OffrailError as error:
        notice = Flash(f"Not done: {error}", failed=True)
    return see_other(fields.get("back", "/"), notice)
