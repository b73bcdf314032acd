"""Which files of a folder are read, and in what order."""

import os
import re

# A file with such a name is reported if it cannot be read. Any other is passed over.
_DATA_SUFFIXES = (
    *(".json", ".jsonl", ".ndjson", ".pb", ".binpb", ".traj", ".eval", ".parquet"),
    *(".gz", ".bz2", ".xz", ".zst", ".zip", ".tar", ".tgz", ".7z", ".rar"),
)
# What agents keep beside their logs.
_NO_LOGS = (".meta.json", "sessions-index.json", "ui_messages.json", "task_metadata.json", "context_history.json")
_NO_LOG_FOLDERS = ("__MACOSX", "event_cache")
_EVENT_FILE = re.compile(r"(?:event-)?(\d+)(?:-[0-9a-f-]{36})?\.json")


def list_files(folder: str) -> list[str]:
    """To any depth and through links, each once. What cannot be opened is listed too, so that it is reported."""
    names: list[str] = []
    seen: set[str] = set()

    def is_new(path: str) -> bool:
        size = len(seen)
        seen.add(os.path.realpath(path))
        return len(seen) > size

    def note(error: OSError) -> None:
        names.append(error.filename)

    for place, folders, files in os.walk(folder, onerror=note, followlinks=True):
        if not is_new(place):
            folders.clear()
        elif event_files(place):
            names.append(place)
        else:
            folders[:] = sorted(filter(is_wanted, folders))
            paths = (os.path.join(place, name) for name in sorted(files) if is_wanted(name))
            names.extend(filter(is_new, (path for path in paths if os.path.isfile(path) or not os.path.exists(path))))
    return names


def is_wanted(name: str) -> bool:
    return not name.startswith(".") and not name.endswith(_NO_LOGS) and name not in _NO_LOG_FOLDERS


def is_data(name: str) -> bool:
    return name.lower().endswith(_DATA_SUFFIXES)


def event_files(folder: str) -> list[str]:
    """The files in order, if the folder is one log with a file for each event, as OpenHands writes it."""
    if os.path.basename(os.path.normpath(folder)) != "events":
        return []
    found = [_EVENT_FILE.fullmatch(name) for name in os.listdir(folder) if is_wanted(name)]
    numbered = sorted((int(name[1]), name[0]) for name in found if name)
    return [name for _, name in numbered] if len(numbered) == len(found) else []
