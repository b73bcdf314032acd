"""Replay: the user's agent runs against the recorded model and tool replies, with time frozen."""

import gzip
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from threading import Lock

import msgspec
import time_machine

from offrail.formats.readers.chat import read_run
from offrail.guard.rehearsal import Rehearsal, rehearsing
from offrail.guard.replay.recorder import VERSION, Recorder, ReturnedValue, Script, links
from offrail.guard.replay.stand_in import StandIn
from offrail.guard.serializer import parse
from offrail.guard.state.run_state import RunState
from offrail.model.errors import InputError
from offrail.model.events import Prompt, Recording, ToolResult
from offrail.model.findings import Verdict
from offrail.testing.player import Diverged, Player

__all__ = ["Diverged", "record", "replay"]

_Take = tuple[Recording, Script]


class Replay(Rehearsal):
    """`verdicts` are those of the runs that were replayed, by today's rules and configuration."""

    def __init__(self, takes: list[_Take], traveller: time_machine.Traveller) -> None:
        super().__init__()
        self._waiting = takes
        self._traveller = traveller
        self._players: dict[RunState, Player] = {}
        self._lock = Lock()

    @property
    def verdicts(self) -> list[Verdict]:
        return [state.verdict or state.monitor.verdict() for state in self._players]

    def join(self, state: RunState, prompt: str | None) -> StandIn:
        with self._lock:
            above = self._players.get(state.tree.parent) if state.tree.parent else None
            fitting = [
                take
                for take in self._waiting
                if take[0].info.parent == (above.recording.info.id if above else None)
                and take[0].info.agent in (None, state.context.info.agent)
            ]
            alike = state.context.plan.redact.alike
            asked = None if prompt is None else alike(prompt)
            # Runs that were started side by side are told apart by their ids or their prompts.
            take = max(
                fitting,
                key=lambda t: (t[0].info.id == state.context.info.id, alike(_prompt(t[0])) == asked),
                default=None,
            )
            if take is not None:
                self._waiting.remove(take)
            recording, script = take or (Recording(state.context.info, []), Script(VERSION))
            player = self._players[state] = Player(state, recording, script, self._traveller.move_to)
        if take is None:
            player.diverge("the agent started a run that was not recorded", "", f"a run of {state.context.info.agent}")
        return player

    def divergence(self) -> Diverged | None:
        """The first difference, or else the first thing that the recording has and the agent left out."""
        for player in self._players.values():
            if player.diverged is not None:
                return player.diverged
        for player in self._players.values():
            if missed := player.left_out():
                return missed
        for recording, _ in self._waiting:
            if recording.info.parent is None:
                return Diverged(recording.info.id, 0, "the agent never started this run", "")
        return None


@contextmanager
def replay(path: str | PathLike[str], run: str | None = None) -> Iterator[Replay]:
    """Run your agent inside this. Raises `Diverged` at its first step that differs from the recording.

    The agent has to make every run in the file, or with ``run`` only the one with that id.
    """
    takes = _load(Path(path), run)
    with time_machine.travel(_start(takes[0]), tick=False) as traveller, rehearsing(Replay(takes, traveller)) as played:
        try:
            yield played
        except Exception as error:
            # An agent that was stopped at a divergence may fail in any way after it.
            first = next((player.diverged for player in played._players.values() if player.diverged), None)
            if first is None or isinstance(error, Diverged):
                raise
            raise first from error
    if diverged := played.divergence():
        raise diverged


@contextmanager
def record(path: str | PathLike[str]) -> Iterator[None]:
    """Record the runs of every guard inside this. If all goes well they replace the file."""
    draft = Path(f"{path}.draft")
    draft.unlink(missing_ok=True)
    try:
        with rehearsing(Rehearsal(Recorder(draft))):
            yield
        if not draft.stat().st_size:
            raise InputError(f"nothing was recorded for {path}; the agent must start and end a run of a guard")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _load(path: Path, wanted: str | None) -> list[_Take]:
    takes = []
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if line := line.removeprefix(b"\xef\xbb\xbf").strip():
                    takes.append(_take(line, f"{path}:{number}"))
    except (OSError, EOFError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None
    ids = {recording.info.id for recording, _ in takes}
    chosen = []
    for recording, script in takes:
        if recording.info.id == wanted or (wanted is None and recording.info.parent not in ids):
            as_root = msgspec.structs.replace(recording.info, parent=None)
            chosen.append((Recording(as_root, recording.events), script))
        elif recording.info.parent is not None:
            chosen.append((recording, script))
    if all(recording.info.parent for recording, _ in chosen):
        raise InputError(f"{path} holds no run" + (f" with the id {wanted!r}" if wanted else ""))
    return sorted(chosen, key=lambda take: (take[0].info.parent is not None, _start(take)))


def _guessed_script(recording: Recording) -> Script:
    """For a run that no guard wrote to a file, such as a download: a tool that gave JSON most likely gave a value."""
    remarks = {
        index: ReturnedValue(is_text=False, status=event.status)
        for index, event in enumerate(recording.events)
        if isinstance(event, ToolResult) and isinstance(parse(event.text), dict | list)
    }
    return Script(VERSION, remarks)


def _take(line: bytes, where: str) -> _Take:
    links(line, where)
    try:
        fields = msgspec.json.decode(line, type=dict)
        script = msgspec.convert(fields.get("replay", {"version": VERSION}), Script, str_keys=True)
        if script.version > VERSION:
            raise InputError(f"it was recorded in version {script.version} of the format; upgrade offrail")
        recording = read_run(fields, where)
        return recording, script if "replay" in fields else _guessed_script(recording)
    except (ValueError, RecursionError, InputError) as error:
        raise InputError(f"{where}: {error}") from None


def _start(take: _Take) -> float:
    return next((event.at for event in take[0].events if event.at is not None), 0.0)


def _prompt(recording: Recording) -> str:
    asked = (event.text for event in recording.events if isinstance(event, Prompt) and event.role == "user")
    return next(asked, None) or ""
