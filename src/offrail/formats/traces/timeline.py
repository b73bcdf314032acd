"""The calls of a trace, dealt out to the agents that made them."""

from collections import Counter

from offrail.formats.traces.lane import LaneBuilder
from offrail.formats.traces.span import Span
from offrail.formats.traces.tree import CLOCK_SLACK_S, Position, Tree, position
from offrail.model.events import Event, ToolCall, ToolResult

_LANES_HELD = 64  # agents at once whose newest step waits for its tool spans


class LaneAssignment:
    """The first agent to act has the main lane. ``whole`` says that no span of the trace is missing."""

    def __init__(self, spans: dict[str, Span], whole: bool) -> None:
        self.events: list[Event] = []
        self.by_scope: dict[str, LaneBuilder] = {}  # the lane that was last active in each scope
        self._spans = spans
        self._whole = whole
        self._by_agent: dict[tuple[str, str | None], LaneBuilder] = {}
        self._by_call: dict[str, LaneBuilder] = {}
        self._lanes = 0
        self._calls_in: Counter[str] = Counter()
        self._last_in: dict[str, Position] = {}  # an agent in the background outlives the call that started it
        self._unflushed: dict[LaneBuilder, str] = {}  # with the scope of the step that each holds

    def extend(self, tree: Tree, *, last: bool) -> bool:
        """Returns False if these calls change events that are already out; the timeline is then of no more use."""
        self._calls_in.update(tree.scope[span.id] for span in tree.calls)
        self._last_in |= {tree.scope[span.id]: position(span) for span in tree.calls}
        for span in tree.calls:
            scope = tree.scope[span.id]
            lane = self._tool_lane(span, span.call, scope) if span.call else self._model_lane(span, scope)
            # A held step must not slip behind what other agents do later.
            for other in [other for other in self._unflushed if other is not lane and self._is_over(other, span)]:
                other.flush()
                del self._unflushed[other]
            if span.call is None:
                owner = self._spans.get(scope)
                lane.model(span, self._agent(span, scope), owner.inputs if owner and owner.kind == "agent" else None)
                for call in lane.latest:
                    self._by_call[call.id] = lane
            elif not lane.tool(span, span.call):
                return False
            self._unflushed[lane] = scope
            if len(self._unflushed) > _LANES_HELD:
                oldest = next(iter(self._unflushed))
                oldest.flush()
                del self._unflushed[oldest]
        for lane in list(self._unflushed):
            if last or not lane.expects_tools:
                lane.flush()
                del self._unflushed[lane]
        return True

    def widen(self, scope: str, wider: str) -> bool:
        """A missing span proved to be a mere wrapper. Returns False if that puts its calls in another lane."""
        lane = self.by_scope[scope]
        self._by_agent.setdefault((wider, lane.agent), lane)
        return self.by_scope.setdefault(wider, lane) is lane

    def _is_over(self, lane: LaneBuilder, now: Span) -> bool:
        owner = self._spans.get(self._unflushed[lane])
        if owner is None or self._last_in[owner.id] > position(now):
            return lane.answered
        return lane.answered or owner.end <= position(now)[0] + CLOCK_SLACK_S

    def _agent(self, span: Span, scope: str) -> str | None:
        owner = self._spans.get(scope)
        return span.agent or (owner.agent if owner else None)

    def _model_lane(self, span: Span, scope: str) -> LaneBuilder:
        agent = self._agent(span, scope)
        lane = self._by_agent.get((scope, agent))
        if lane is None:
            lane = self._continued(span) or self._new_lane(agent)
            self._by_agent[scope, agent] = lane
        self.by_scope[scope] = lane
        return lane

    def _continued(self, span: Span) -> LaneBuilder | None:
        """The lane whose newest step this model call has just been told the result of."""
        result = next((message for message in reversed(span.inputs or ()) if type(message) is ToolResult), None)
        lane = self._by_call.get(result.call_id) if result else None
        return lane if result and lane and any(call.id == result.call_id for call in lane.latest) else None

    def _tool_lane(self, span: Span, call: ToolCall, scope: str) -> LaneBuilder:
        agent = self._agent(span, scope)
        near = self._by_agent.get((scope, agent)) or self.by_scope.get(scope)
        if near is not None and call.id in near.open:
            return near
        asker = self._by_call.get(call.id)
        if asker is not None and (call.id in asker.open or near is None):
            return asker
        if near is not None and (agent is None or near.agent in (None, agent)):
            return near
        if near is None and self._lanes and (self._main.request_for(call) or self._stray(span, scope)):
            return self._main
        lane = self._by_agent[scope, agent] = self.by_scope[scope] = self._new_lane(agent)
        return lane

    def _stray(self, span: Span, scope: str) -> bool:
        """An only child of a missing span is more likely a wrapped call than a sub-agent."""
        return scope not in self._spans and span.agent in (None, self._main.agent) and self._calls_in[scope] == 1

    def _new_lane(self, agent: str | None) -> LaneBuilder:
        self._lanes += 1
        name = "" if self._lanes == 1 else f"{agent or 'agent'}#{self._lanes}"
        lane = LaneBuilder(name, self.events, self._whole)
        lane.agent = agent
        if self._lanes == 1:
            self._main = lane
        return lane
