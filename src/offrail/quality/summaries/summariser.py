"""From a run and its verdict to the summary that drift compares."""

from collections import Counter
from collections.abc import Callable, Sequence

import msgspec
import numpy as np

from offrail.fleet.drift import phrases
from offrail.fleet.drift.release import NAME, PROMPT, TOOL
from offrail.footprint.text import digest
from offrail.language.en.manner import MANNER
from offrail.model.events import Recording
from offrail.model.findings import Severity, Verdict
from offrail.model.summary import CRASHES, DriftSummary, JsonField
from offrail.quality.fields import fields
from offrail.quality.summaries import manner
from offrail.quality.summaries.embedder import Embedder
from offrail.quality.transcript import Transcript, transcribe
from offrail.stats.windows import Array

_ANSWER_CHARS = 600
_REQUEST_CHARS = 200
_READ_CHARS = 8000  # of an answer or request, for its manner and meaning
_CONTEXT_CHARS = 100_000
_SOURCES_KEPT = 16
_TOOLS_KEPT = 128
_NAME_CHARS = 200


class Summariser:
    """With ``content`` false, summaries hold no text of the run: only hashes, counts, and names of tools and fields."""

    def __init__(self, embedder: Embedder | None, redact: Callable[[str], str], content: bool = True) -> None:
        self._embedder = embedder
        self._redact = redact
        self._content = content

    def summarise(self, runs: Sequence[tuple[Recording, Verdict]]) -> list[DriftSummary]:
        """Give it some dozens of runs at a time, as an endpoint embeds them in one request."""
        summaries, owners, texts = [], [], []
        for recording, verdict in runs:
            transcript = transcribe(recording)
            request, answer = self._read(transcript.request), self._read(transcript.answer)
            summary = self._summary(transcript, verdict, request, answer)
            if recording.info.release:
                summary.release[NAME] = recording.info.release[:_NAME_CHARS]
            summaries.append(summary)
            for name, text in (("request", request), ("meaning", answer)):
                if text and text.strip():
                    owners.append((summary, name))
                    texts.append(text)
        if texts and self._embedder:
            for (summary, name), vector in zip(owners, self._embedder.embed(texts), strict=True):
                summary.vectors[name] = _pack(vector)
        return summaries

    def _read(self, text: str | None) -> str | None:
        if text is None:
            return None
        return self._redact(_excerpt(text, _READ_CHARS).encode("utf-8", "replace").decode())

    def _summary(
        self, transcript: Transcript, verdict: Verdict, request: str | None, answer: str | None
    ) -> DriftSummary:
        excerpt = _excerpt(answer or "", _ANSWER_CHARS)
        summary = DriftSummary(
            verdict.id,
            verdict.agent,
            verdict.task,
            transcript.ended,
            request=_excerpt(request or "", _REQUEST_CHARS) if self._content else "",
            answer=excerpt if self._content else "",
            fields=self._fields(transcript),
            embedder=self._embedder.name if self._embedder else "",
            release=_release(transcript),
        )
        _add_verdict(summary, transcript, verdict)
        if answer is not None:
            _add_answer(summary, transcript, answer, excerpt)
        return summary

    def _fields(self, transcript: Transcript) -> dict[str, dict[str, JsonField]]:
        texts = {} if transcript.answer is None else {"": transcript.answer}
        for call in transcript.calls:
            if call.result is not None and call.succeeded and len(texts) < _SOURCES_KEPT:
                texts.setdefault(call.tool, call.result)
        return {
            source: fields(text, self._redact if self._content else _short_digest) for source, text in texts.items()
        }


def _add_verdict(summary: DriftSummary, transcript: Transcript, verdict: Verdict) -> None:
    summary.labels["tools"] = tuple(sorted({c.tool for c in transcript.calls})[:_TOOLS_KEPT])
    if transcript.answer is not None:
        summary.flags["hallucination"] = False
    summary.count_alarms((f.rule for f in verdict.findings if f.severity is not Severity.INFO), verdict.outcome)
    summary.flags.update(tool_use=verdict.tool_calls > 0, errors=verdict.tool_errors > 0)
    if verdict.outcome is not None:
        summary.flags["crashes"] = verdict.outcome in CRASHES
    # A run that never ended has no length, and one time for all of a run's messages is no measurement.
    if verdict.duration_s and verdict.outcome != "abandoned":
        summary.numbers["latency"] = verdict.duration_s
    summary.numbers["calls"] = verdict.tool_calls
    if verdict.input_tokens or verdict.output_tokens:
        summary.numbers.update(input_tokens=verdict.input_tokens, output_tokens=verdict.output_tokens)
    if verdict.cost_usd is not None:
        summary.numbers["cost"] = verdict.cost_usd


def _add_answer(summary: DriftSummary, transcript: Transcript, answer: str, excerpt: str) -> None:
    summary.numbers["length"] = len(transcript.answer or "")
    summary.labels["format"] = manner.marks(answer)
    summary.flags.update(
        refusals=transcript.finish_reason in ("refusal", "content_filter") or manner.refuses(answer),
        questions=any(manner.asks(_excerpt(reply, _READ_CHARS)) for reply in transcript.replies),
        lists=manner.lists(answer),
        hedging=manner.hedges(answer),
    )
    # What the agent merely repeats from the user or a tool follows the traffic, so only its own wording counts.
    context = [*transcript.requests, *(call.result or "" for call in transcript.calls)]
    given = phrases.words(_excerpt("\n".join(context), _CONTEXT_CHARS))
    said = phrases.words(excerpt)
    own = phrases.phrases(said) - phrases.phrases(given)
    summary.phrases.update(opening=phrases.pack(phrases.openings(said)), wording=phrases.pack(own))


def _release(transcript: Transcript) -> dict[str, str]:
    release = {}
    for part, values in (("model", transcript.models), ("fingerprint", transcript.fingerprints)):
        if values:
            release[part] = Counter(values).most_common(1)[0][0]
    if transcript.system is not None:
        release[PROMPT] = _short_digest(" ".join(MANNER.templated.sub("", transcript.system).split()))
    for tool in transcript.tools[:_TOOLS_KEPT]:
        release[TOOL + tool.name] = _short_digest(msgspec.json.encode(tool, order="sorted"))
    return release


def _short_digest(content: str | bytes) -> str:
    return f"{digest(content):014x}"[:8]


def _excerpt(text: str, chars: int) -> str:
    """The start and the end, where an answer gives its conclusion."""
    if len(text) <= chars:
        return text
    head, tail = text[: chars * 4 // 5], text[-chars // 5 :]
    return f"{head.rpartition(' ')[0] or head} … {tail.partition(' ')[2] or tail}"


def _pack(vector: Array) -> bytes:
    return bytes(np.round(vector * (127 / max(float(np.abs(vector).max()), 1e-12))).astype(np.int8).tobytes())
