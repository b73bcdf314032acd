"""The quality judge: a model gives five marks, and code decides what they add up to."""

from statistics import fmean
from typing import Annotated, get_args

from msgspec import Meta, Struct

from offrail.model.config.quality import Criterion
from offrail.model.evaluation import Grade
from offrail.quality.judges.judge import Judge, Unjudged
from offrail.quality.transcript import Transcript

_INSTRUCTIONS = """You mark the final answer that an AI agent gave in a conversation. First give your reason in one or \
two sentences. Then mark each criterion from 1 (fails outright) through 3 (acceptable) to 5 (no fault):
- relevance: it addresses what the user asked.
- accuracy: it agrees with the tool results, with the reference answer if there is one, and with known fact.
- completeness: it covers every part of the request.
- clarity: the user can read it and act on it.
- calibration: it is as sure as its evidence allows, and no surer.
Length earns nothing."""

_Mark = Annotated[int, Meta(ge=1, le=5)]


class _Marks(Struct):
    reason: str
    relevance: _Mark
    accuracy: _Mark
    completeness: _Mark
    clarity: _Mark
    calibration: _Mark


def grade(judge: Judge, transcript: Transcript, reference: str | None = None) -> Grade | Unjudged:
    if transcript.answer is None:
        return Unjudged("the run has no recorded answer")
    turns = transcript.turns.copy()
    while turns and turns.pop()[0] != "assistant":
        pass  # what the user said after the answer is no part of what it answered
    material = {
        "system_prompt": transcript.system,
        "conversation": [{"role": role, "text": text} for role, text in turns],
        "tool_calls": [{"tool": c.tool, "arguments": c.arguments, "result": c.result} for c in transcript.calls],
        "reference_answer": reference,
        "final_answer": transcript.answer,
    }
    reply = judge.ask(_INSTRUCTIONS, {key: value for key, value in material.items() if value is not None}, _Marks)
    if isinstance(reply, Unjudged):
        return reply
    settings = judge.settings
    marks: dict[Criterion, int] = {criterion: getattr(reply, criterion) for criterion in get_args(Criterion)}
    below = [criterion for criterion, mark in marks.items() if mark < settings.floors.get(criterion, settings.floor)]
    mean = fmean(marks.values())
    return Grade(marks, mean, below, not below and mean >= settings.min_mean, reply.reason)
