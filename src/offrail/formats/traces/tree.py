"""What the parent links of some spans say: who made each call, which spans repeat others, and the order of events."""

from collections.abc import Iterable

from msgspec.structs import replace

from offrail.formats.traces.span import Span
from offrail.model.events import Usage

# JavaScript rounds start times to milliseconds, so spans that follow each other can seem to overlap by this much.
CLOCK_SLACK_S = 0.002

Position = tuple[float, float, int, str]
_INHERITED = ("usage", "model", "finish_reason", "fingerprint", "inputs", "reply", "tools", "agent")


def position(span: Span) -> Position:
    """A model call sorts by its start, as it may enclose the tools it asked for; anything else by its end."""
    moment = span.start if span.kind == "model" else max(span.start, span.end - CLOCK_SLACK_S)
    return moment, span.end, len(span.inputs or ()), span.id


class Tree:
    """``calls`` holds each real model or tool call once, in order, and ``scope`` says within what each span ran.

    A scope is the id of the nearest agent or tool span above, or of the root, or of the first ancestor that is missing.
    """

    def __init__(self, spans: dict[str, Span]) -> None:
        self.scope: dict[str, str] = {}
        self._wrapper: dict[str, Span] = {}  # the nearest model span above, within the same scope
        self._spans = spans
        downwards = self._descend()
        calls = {span.id: span for span in downwards if span.kind in ("model", "tool")}
        for span in downwards:
            if span.ends_parent and span.parent in calls:
                calls[span.parent] = replace(calls[span.parent], status=span.status)
        self._drop_repeats(downwards, calls)
        if any(span.usage is not None and span.id not in calls for span in downwards):
            self._share_totals(downwards, calls)
        self.calls = _ordered(calls.values())

    def _descend(self) -> list[Span]:
        """Place every span, parents first. Spans whose parents form a circle count as having none."""
        children: dict[str, list[Span]] = {}
        downwards = []
        for span in self._spans.values():
            if span.parent in self._spans:
                children.setdefault(span.parent, []).append(span)
            else:
                self.scope[span.id] = span.parent
                downwards.append(span)
        for parent in downwards:
            encloses = parent.kind in ("agent", "tool") or (not parent.parent and parent.kind != "model")
            scope = parent.id if encloses else self.scope[parent.id]
            wrapper = None if encloses else parent if parent.kind == "model" else self._wrapper.get(parent.id)
            for child in children.get(parent.id, ()):
                self.scope[child.id] = scope
                if wrapper is not None:
                    self._wrapper[child.id] = wrapper
                downwards.append(child)
        if len(downwards) < len(self._spans):
            circled = [span for span in self._spans.values() if span.id not in self.scope]
            self.scope.update((span.id, "") for span in circled)
            downwards += circled
        return downwards

    def _drop_repeats(self, downwards: list[Span], calls: dict[str, Span]) -> None:
        """Two instrumentations often describe one call, one span inside the other."""
        inner: dict[str, list[str]] = {}
        for span in reversed(downwards):
            if span.kind == "model":
                real = inner.pop(span.id, None)
                if real:
                    del calls[span.id]
                if real and len(real) == 1:
                    calls[real[0]] = _completed(calls[real[0]], span)
                if span.id in self._wrapper:
                    inner.setdefault(self._wrapper[span.id].id, []).extend((real or [span.id])[:2])
            elif span.call:
                outer = self._spans.get(self.scope[span.id], span)
                if outer is not span and outer.call and outer.call.tool == span.call.tool:
                    del calls[span.id]

    def _share_totals(self, downwards: list[Span], calls: dict[str, Span]) -> None:
        """A parent's tokens count only where nothing below it reports any."""
        reported: set[str] = set()
        silent: dict[str, list[str]] = {}
        for span in reversed(downwards):
            call = calls.get(span.id)
            below = silent.pop(span.id, [])
            if call is not None and call.usage is not None:
                reported.add(span.id)
            elif call is not None and call.kind == "model":
                below.append(span.id)
            elif span.usage is not None and span.id not in reported:
                reported.add(span.id)
                for share, name in zip(_shares(span.usage, len(below)), sorted(below), strict=True):
                    calls[name] = replace(calls[name], usage=share)
                if not below:
                    calls[span.id] = replace(span, kind="model", start=span.end)
                    self.scope[span.id] = span.id
            if span.id in reported:
                reported.add(span.parent)
            elif below:
                siblings = silent.get(span.parent, [])
                longer, shorter = (below, siblings) if len(below) > len(siblings) else (siblings, below)
                longer += shorter
                silent[span.parent] = longer


def _completed(inner: Span, outer: Span) -> Span:
    return replace(inner, **{field: getattr(outer, field) for field in _INHERITED if not getattr(inner, field)})


def _shares(total: Usage, parts: int) -> list[Usage]:
    counts = (total.input_tokens, total.output_tokens, total.cache_read_tokens, total.cache_write_tokens)
    shares = []
    for part in range(parts):
        fresh, output, read, written = ((count + part) // parts for count in counts)
        shares.append(Usage(fresh, output, read, written, None if total.usd is None else total.usd / parts))
    return shares


def _ordered(calls: Iterable[Span]) -> list[Span]:
    """By time, except that a tool never comes before the reply that asked for it, whatever the clocks say."""
    ordered = sorted(calls, key=position)
    asked: set[str] = set()
    unasked = {call.id for span in ordered if span.reply for call in span.reply.calls if call.id}
    early: dict[str, list[Span]] = {}
    result = []
    for span in ordered:
        if span.call and span.call.id in unasked and span.call.id not in asked:
            early.setdefault(span.call.id, []).append(span)
            continue
        result.append(span)
        for call in span.reply.calls if span.reply else ():
            asked.add(call.id)
            result += early.pop(call.id, ())
    return result
