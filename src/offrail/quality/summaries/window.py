"""A window of recorded runs, as summaries."""

import random
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from offrail.engine import problems
from offrail.engine.engine import Engine
from offrail.fleet.drift.release import PROMPT
from offrail.model.bounded import keep_newest
from offrail.model.events import Recording
from offrail.model.findings import Verdict
from offrail.model.summary import DriftSummary
from offrail.quality.judges.judge import Judge, Unjudged
from offrail.quality.judges.rubric import grade
from offrail.quality.summaries.summariser import Summariser
from offrail.quality.transcript import transcribe

_BATCH_RUNS = 32
_JUDGES_AT_ONCE = 4
_PROMPTS_KEPT = 64  # a prompt that is common enough to be a release is among those met last


class Window:
    """Up to `max_runs` summaries, sampled evenly, with ``judged`` of the runs kept whole for the judge."""

    def __init__(self, recordings: Iterable[Recording], engine: Engine, summariser: Summariser, judged: int) -> None:
        self.seen = 0
        self.problems = problems.new_problem_set(engine)
        self.prompts: dict[str, str] = {}  # by digest, unmasked
        self._engine = problems.with_rules(engine)
        self._dice = random.Random(0)
        self._for_judge: dict[int, Recording] = {}
        size = engine.config.file.quality.drift.max_runs
        slots: dict[int, DriftSummary] = {}
        picks = self._sample(recordings, size)
        while batch := list(islice(picks, _BATCH_RUNS)):
            summaries = summariser.summarise([(recording, self._check(recording)) for _, recording in batch])
            for (slot, recording), summary in zip(batch, summaries, strict=True):
                if slot in self._for_judge or len(self._for_judge) < judged:
                    self._for_judge[slot] = recording
                elif slot not in slots and self._dice.randrange(len(slots) + 1) < judged:
                    del self._for_judge[self._dice.choice(list(self._for_judge))]
                    self._for_judge[slot] = recording
                slots[slot] = summary
                self._keep_prompt(summary, recording)
        self.summaries = list(slots.values())

    def _check(self, recording: Recording) -> Verdict:
        monitor = problems.replay(self._engine, recording)
        self.problems.add_runs(None)
        for found in (*problems.failures(monitor).found.values(), *problems.alarms(monitor)):
            self.problems.add(found, recording.info.id, None)
        return monitor.verdict()

    def _keep_prompt(self, summary: DriftSummary, recording: Recording) -> None:
        if (digest := summary.release.get(PROMPT)) is not None:
            self.prompts[digest] = self.prompts.pop(digest, "") or transcribe(recording).system or ""
            keep_newest(self.prompts, _PROMPTS_KEPT)

    def _sample(self, recordings: Iterable[Recording], size: int) -> Iterator[tuple[int, Recording]]:
        """A reservoir: each run with the slot that it takes."""
        for recording in recordings:
            slot = self.seen if self.seen < size else self._dice.randrange(self.seen + 1)
            self.seen += 1
            if slot < size:
                yield slot, recording

    def add_outcomes(self, outcomes: Mapping[str, bool]) -> None:
        for summary in self.summaries:
            if summary.id in outcomes:
                summary.flags["outcome"] = outcomes[summary.id]

    def add_marks(self, judge: Judge) -> list[Unjudged]:
        """Returns why some runs have no mark."""
        with ThreadPoolExecutor(_JUDGES_AT_ONCE) as pool:
            grades = list(pool.map(lambda recording: grade(judge, transcribe(recording)), self._for_judge.values()))
        for slot, marks in zip(self._for_judge, grades, strict=True):
            if not isinstance(marks, Unjudged):
                self.summaries[slot].numbers["judge"] = marks.mean
        return [marks for marks in grades if isinstance(marks, Unjudged)]
