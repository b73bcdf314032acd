"""The protocol that built-in, learned and user rules all follow."""

from typing import ClassVar

from msgspec import Struct

from offrail.footprint.plan import Plan
from offrail.footprint.run import RunView
from offrail.footprint.steps import Call, Step
from offrail.footprint.text import Text
from offrail.model.events import Compaction, Handoff, Settled, Wait
from offrail.model.findings import Check


class Rule(Struct, omit_defaults=True):
    """Subclass this, list the `checks` it reports, and override the hooks you need.

    Each agent of each run gets a new instance. Its annotated fields are its state: give each a default, keep it
    bounded, and it is saved and restored with the run. A rule that raises is switched off for that run, and the
    verdict says so.
    """

    checks: ClassVar[tuple[Check, ...]] = ()
    shared: ClassVar[bool] = False  # True: one instance sees all agents of a run, and ends with the main one

    @classmethod
    def applies(cls, plan: Plan) -> bool:
        """False if the configuration or profile gives this rule nothing to do."""
        return True

    @classmethod
    def concerns(cls, plan: Plan, tool: str) -> bool:
        """False if `on_call` and `on_result` have nothing to do for this tool. It is asked once for each tool."""
        return True

    def on_instructions(self, run: RunView, text: Text) -> None:
        """A system message arrived."""

    def on_user(self, run: RunView, text: Text | None) -> None:
        """A user message arrived."""

    def on_generation(self, run: RunView, step: Step) -> None:
        """The model replied, with or without calls. None of them has run."""

    def on_call(self, run: RunView, call: Call) -> None:
        """A call was asked for and has not run, so a guard can still deny it."""

    def on_result(self, run: RunView, call: Call) -> None:
        """A call ended. Its result enters ``run.lane.observed`` after this hook."""

    def on_answer(self, run: RunView, step: Step) -> None:
        """The model replied with no call. In a conversation this happens on every turn."""

    def on_step(self, run: RunView, step: Step) -> None:
        """A step is over: every call has ended, or the agent went on without some of them."""

    def on_notice(self, run: RunView, event: Wait | Compaction | Handoff) -> None:
        """Something happened between steps."""

    def on_settled(self, run: RunView, event: Settled) -> None:
        """A read-back found whether an earlier call took effect, whatever its result had said."""

    def on_end(self, run: RunView) -> None:
        """The run is over."""
