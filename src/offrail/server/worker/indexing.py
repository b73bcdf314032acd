"""Keeping search and problems in step with a batch, in its transaction."""

from collections.abc import Sequence

from sqlalchemy import Connection

from offrail.engine.problems import failures
from offrail.server.worker.checking import RunChange
from offrail.store.runs import findings, search
from offrail.store.runs.problems import RunOccurrences, save_occurrences
from offrail.store.runs.words import words_in_findings


def save_index(connection: Connection, changes: Sequence[RunChange]) -> None:
    """The runs' rows and findings are saved."""
    words: dict[str, set[str]] = {}
    failed, alarmed = {}, []
    for change in changes:
        row, tracker = change.row, change.tracker
        if tracker is None or tracker.monitor is None:
            continue
        words[row.id], tracker.words = tracker.words, set()
        found = failures(tracker.monitor).found
        if found or row.progress.failures:
            failed[row.id] = RunOccurrences(found.values(), row.seen_at, row.source == "import")
        if change.new:
            words[row.id] |= words_in_findings(row.verdict.findings)
        elif change.losses_changed or change.before.unindexed or row.verdict.findings != change.before.verdict.findings:
            alarmed.append(row.id)
    save_occurrences(connection, failed, alarms=False)
    findings.restate_alarms(connection, alarmed, words)
    search.add_words(connection, {change.row.id: set() for change in changes} | words)
