"""What reading costs in each format, and that ten times the input costs ten times as much."""

import json
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from offrail.footprint.secrets.redaction import Redactor
from offrail.formats.files import BadInput, read_paths
from offrail.formats.traces.otlp import decode
from offrail.formats.traces.trace import Trace
from offrail.model.config.settings import Redaction
from tests.formats.traces import spans as make

USUAL_STEPS = 500
RESULT = "The order was delivered on time, and the customer signed for it at the door. " * 4
Records = Iterator[dict[str, Any]]


def run_file(steps: int) -> Records:
    messages: list[dict[str, Any]] = [{"role": "user", "content": "Check the orders."}]
    for n in range(steps):
        call = {"id": f"c{n}", "type": "function", "function": {"name": "get", "arguments": json.dumps({"n": n})}}
        messages.append({"role": "assistant", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": f"c{n}", "content": f"{n} {RESULT}"})
    yield {"id": "run", "messages": messages}


def otlp(steps: int) -> Records:
    history = [make.says("user", "Check the orders.")]
    for n in range(steps):
        asked = make.asks(f"c{n}", "get", {"n": n})
        yield make.request([make.chat(2 * n + 2, 1, n, history, asked, (100, 10))])
        yield make.request([make.tool(2 * n + 3, 1, n + 0.6, "get", {"n": n}, f"{n} {RESULT}", f"c{n}")])
        history = [history[0], asked, make.gets(f"c{n}", f"{n} {RESULT}")]
    yield make.request([make.agent(1, 0, 0, steps)])


def claude_code(steps: int) -> Records:
    for n in range(steps):
        use = {"type": "tool_use", "id": f"c{n}", "name": "get", "input": {"n": n}}
        result = {"type": "tool_result", "tool_use_id": f"c{n}", "content": f"{n} {RESULT}"}
        yield {"type": "assistant", "uuid": f"a{n}", "sessionId": "s", "message": {"id": f"m{n}", "content": [use]}}
        yield {"type": "user", "uuid": f"u{n}", "sessionId": "s", "message": {"content": [result]}}


def codex(steps: int) -> Records:
    for n in range(steps):
        call = {"type": "function_call", "call_id": f"c{n}", "name": "get", "arguments": json.dumps({"n": n})}
        result = {"type": "function_call_output", "call_id": f"c{n}", "output": f"{n} {RESULT}"}
        yield from ({"type": "response_item", "payload": item} for item in (call, result))


def langfuse(steps: int) -> Records:
    row = {"traceId": "t", "type": "TOOL", "name": "get"}
    rows = [row | {"id": f"o{n}", "startTime": n + 1, "input": {"n": n}, "output": RESULT} for n in range(steps)]
    yield {"trace": {"id": "t"}, "observations": rows}


def langsmith(steps: int) -> Records:
    for n in range(steps):
        yield {"id": f"r{n}", "trace_id": "t", "run_type": "tool", "start_time": n + 1, "inputs": {"n": n}}
        yield {"id": f"r{n}", "operation": "patch", "trace_id": "t", "end_time": n + 1, "outputs": {"output": RESULT}}


def cpu_seconds(work: Callable[[], object]) -> float:
    timings = []
    for _ in range(3):
        start = time.process_time()
        work()
        timings.append(time.process_time() - start)
    return min(timings)


def reading(write: Callable[[int], Records], steps: int) -> tuple[int, float]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "input.jsonl")
        size = path.write_text("".join(json.dumps(record) + "\n" for record in write(steps)))
        (recording,) = read_paths([path])
        if isinstance(recording, BadInput):
            raise SystemExit(recording.cause)
        return size, cpu_seconds(lambda: list(read_paths([path])))


def arriving(steps: int, order: int) -> tuple[int, float]:
    """One span a request, as a server gets them."""
    bodies = [json.dumps(request).encode() for request in otlp(steps)][::order]

    def assemble() -> None:
        trace = Trace(make.TRACE)
        for body in bodies:
            trace.add(decode(body, json=True).spans)
        trace.settle()

    return sum(map(len, bodies)), cpu_seconds(assemble)


def masking(unit: str, steps: int) -> tuple[int, float]:
    redactor, text = Redactor(Redaction()), unit * (steps * 400 // len(unit))
    return len(text), cpu_seconds(lambda: redactor.tagged(text))


def main() -> None:
    cases: dict[str, Callable[[int], tuple[int, float]]] = {
        write.__name__.replace("_", " "): lambda steps, write=write: reading(write, steps)
        for write in (run_file, otlp, claude_code, codex, langfuse, langsmith)
    }
    cases["otlp, a span at a time"] = lambda steps: arriving(steps, 1)
    cases["the same, backwards"] = lambda steps: arriving(steps, -1)
    cases["masking prose"] = lambda steps: masking(RESULT, steps)
    cases["masking near-secrets"] = lambda steps: masking(
        "token=eyJaaaaaaaa-sk-a://b:4111 1111 1111 11 @Bearer ", steps
    )
    print(
        f"{'one run of':<24}{USUAL_STEPS:>9,} steps{10 * USUAL_STEPS:>10,} steps   cost per byte at ten times the size"
    )
    for name, measure in cases.items():
        usual, large = (size / seconds / 1e6 for size, seconds in map(measure, (USUAL_STEPS, 10 * USUAL_STEPS)))
        print(f"{name:<24}{usual:>10.1f} MB/s{large:>11.1f} MB/s   x{usual / large:.2f}")


if __name__ == "__main__":
    main()
