"""A Claude Code command hook: it posts the hook to the server, with the transcript's new lines, and prints the reply.

No hook carries the model's text, its tokens or the instructions that it was given. The transcript does, and it is read
here, on the agent's machine. This file starts twice for each step, so it is run as a script and imports little.
"""

import json
import os
import socket
import sys
import time

TIMEOUT_S = 2.0
LAG_S = 0.5  # Claude Code writes its transcript about every 0.1 s
SENT_BYTES = 4 * 2**20  # with one hook, and then up to the end of the step; the rest goes with the next
_INSTRUCTIONS = ("instructions", "nested_memory")
_ATTACHMENTS = (*_INSTRUCTIONS, "hook_additional_context", "queued_command")
_UNSENT = ("toolUseResult", "source", "thinking", "signature")  # copies of results, images, and reasoning
_MISSING = -1  # as a place: there was no transcript, so do not wait for one

TYPE_CHECKING = False  # importing `typing` would add a quarter to the start
if TYPE_CHECKING:
    from typing import Any

    Record = dict[str, Any]


def main(url: str, agent: str = "") -> None:
    sys.stdout.buffer.write(relay(url, agent, json.loads(sys.stdin.buffer.read())))


def relay(url: str, agent: str, hook: "Record") -> bytes:
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = os.path.join(cache, "offrail", "hooks", os.path.basename(hook["session_id"]))
    try:
        return _with_transcript(url, agent, hook, folder)
    except _NoBookmark as error:
        print(f"offrail: tokens are not counted: {error}", file=sys.stderr)
        return _post(url, agent, hook)
    finally:
        if hook["hook_event_name"] == "SessionEnd" and os.path.isdir(folder):
            for name in os.listdir(folder):
                os.remove(os.path.join(folder, name))
            os.rmdir(folder)


class _NoBookmark(Exception):
    pass


def _with_transcript(url: str, agent: str, hook: "Record", folder: str) -> bytes:
    """A bookmark says how much of a transcript was sent. Its lock keeps the hooks of parallel calls in order."""
    lane = os.path.basename(hook.get("agent_id") or "")
    path = hook.get("transcript_path") or ""
    if lane:
        beside = os.path.join(path.removesuffix(".jsonl"), "subagents", f"agent-{lane}.jsonl")
        path = hook.get("agent_transcript_path") or beside
    try:
        os.makedirs(folder, 0o700, exist_ok=True)
        descriptor = os.open(os.path.join(folder, lane or "main"), os.O_RDWR | os.O_CREAT, 0o600)
    except OSError as error:
        raise _NoBookmark(error) from None
    with open(descriptor, "r+") as bookmark:
        if sys.platform != "win32":
            os.lockf(descriptor, os.F_LOCK, 0)

        def mark(place: int) -> None:
            bookmark.seek(0)
            bookmark.write(f"{place:<20}")
            bookmark.flush()

        saved = bookmark.read().strip()
        if saved or lane:
            start = int(saved or 0)
            lines, end = _news(hook, path, start)
        else:
            # Earlier steps of a resumed session were checked when they were taken, but its instructions still hold.
            history, end = _read(path, 0, None)
            lines, start = [line for _, line in history if _attachment(line) in _INSTRUCTIONS], end
        mark(end)
        if not lines:
            bookmark.close()
        try:
            return _post(url, agent, hook | {"transcript": lines, "sent_at": time.time()})
        except ConnectionError:  # after a timeout they are probably stored, and must not count twice
            if lines:
                mark(start)
            raise


def _news(hook: "Record", path: str, start: int) -> "tuple[list[Record], int]":
    patient = start != _MISSING or os.path.exists(path)
    start, deadline = max(start, 0), time.monotonic() + LAG_S * patient
    found, end = _read(path, start, SENT_BYTES)
    while _lags(hook, [line for _, line in found], start):
        if time.monotonic() >= deadline:
            end = end if end or os.path.exists(path) else _MISSING
            break
        time.sleep(0.02)
        found, end = _read(path, start, SENT_BYTES)
    replies = [(place, line["message"].get("id")) for place, line in found if line["type"] == "assistant"]
    if replies and hook["hook_event_name"] == "PreToolUse":
        # A call starts while the model still writes, so the newest reply is whole only when its calls have ended.
        end = next(place for place, reply in replies if reply == replies[-1][1])
    return [line for place, line in found if place < end], end


def _lags(hook: "Record", lines: "list[Record]", start: int) -> bool:
    """Whether the transcript has yet to reach the moment of the hook."""
    name = hook["hook_event_name"]
    spoken = [line for line in lines if line["type"] in ("user", "assistant")]
    if name == "PostToolBatch":
        ended = {block.get("tool_use_id") for line in spoken for block in _blocks(line)}
        return any(call.get("tool_use_id") not in ended for call in hook.get("tool_calls") or ())
    if name in ("Stop", "SubagentStop") and hook.get("last_assistant_message"):
        return not (spoken and spoken[-1]["type"] == "assistant" and any("text" in b for b in _blocks(spoken[-1])))
    return name == "PreToolUse" and not start and not lines  # the instructions come before the first call


def _read(path: str, start: int, most_bytes: int | None) -> "tuple[list[tuple[int, Record]], int]":
    """The whole lines from ``start`` on that tell of the run, each with its place, and the place after them."""
    found: list[tuple[int, Record]] = []
    place, size = start, 0
    try:
        with open(path, "rb") as transcript:
            transcript.seek(start)
            for raw in transcript:
                if not raw.endswith(b"\n") or (most_bytes and size > most_bytes and found[-1][1]["type"] == "user"):
                    break
                if (most_bytes or b'"attachment"' in raw) and (line := _line(raw)):
                    found.append((place, line))
                    size += len(json.dumps(line))
                place += len(raw)
    except OSError:
        pass
    return found, place


def _line(raw: bytes) -> "Record | None":
    try:
        line: Record = json.loads(raw)
        if line["type"] not in ("user", "assistant"):
            return line if _attachment(line) in _ATTACHMENTS else None
        results = (block["content"] for block in _blocks(line) if isinstance(block.get("content"), list))
        for part in (line, *_blocks(line), *(part for result in results for part in result)):
            for key in _UNSENT:
                part.pop(key, None)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
    return line


def _attachment(line: "Record") -> object:
    return (line.get("attachment") or {}).get("type")


def _blocks(line: "Record") -> "list[Record]":
    content = line["message"].get("content")
    return content if isinstance(content, list) else []


def _post(url: str, agent: str, hook: "Record") -> bytes:
    """Raises ConnectionError if it would help to send the same again."""
    scheme, _, rest = url.partition("://")
    address, slash, path = rest.partition("/")
    body = json.dumps(hook).encode()
    headers = {
        "Host": address,
        "Content-Type": "application/json",
        "Content-Length": str(len(body)),
        "Authorization": f"Bearer {os.environ.get('OFFRAIL_TOKEN', '')}",
        "X-Offrail-Agent": agent or os.environ.get("OFFRAIL_AGENT", ""),
        "X-Offrail-Instance": os.environ.get("OFFRAIL_INSTANCE", ""),
    }
    headers = {name: " ".join(value.split()) for name, value in headers.items()}
    if url.startswith(("http://127.0.0.1:", "http://localhost:")):
        status, reply = _on_loopback(address, slash + path, headers, body)
    else:
        status, reply = _anywhere(scheme, address, slash + path, headers, body)
    if status != 200:
        failure = ValueError if status in (400, 413) else ConnectionError
        raise failure(f"the server answered {status}: {reply[:300].decode(errors='replace')}")
    return reply


def _on_loopback(address: str, path: str, headers: dict[str, str], body: bytes) -> tuple[int, bytes]:
    """Importing `http.client` takes as long as all the rest of a hook."""
    host, _, port = address.rpartition(":")
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    with socket.create_connection((host, int(port)), TIMEOUT_S) as connection:
        connection.sendall(f"POST {path} HTTP/1.0\r\n{head}\r\n".encode() + body)
        with connection.makefile("rb") as response:
            status, _, reply = response.read().partition(b"\r\n\r\n")
    return int(status[9:12] or 0), reply


def _anywhere(scheme: str, address: str, path: str, headers: dict[str, str], body: bytes) -> tuple[int, bytes]:
    from http.client import HTTPConnection, HTTPSConnection

    connection = (HTTPSConnection if scheme == "https" else HTTPConnection)(address, timeout=TIMEOUT_S)
    try:
        connection.connect()
    except OSError as error:
        raise ConnectionError(error) from None
    connection.request("POST", path, body, {name: value.encode() for name, value in headers.items()})
    response = connection.getresponse()
    return response.status, response.read()


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except Exception as error:  # exit code 1 shows the message, and lets the agent go on
        sys.exit(f"offrail: this hook was not checked: {error}")
