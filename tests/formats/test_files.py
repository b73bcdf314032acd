"""Files as people save them, and files that went wrong."""

import bz2
import csv
import gzip
import io
import json
import lzma
import sys
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from offrail.engine.engine import Engine
from offrail.formats.files import FORMATS, BadInput, read_paths
from offrail.formats.parsing import records
from offrail.model.errors import InputError
from tests.formats.readers.logs import zipfile, zstd
from tests.formats.traces.spans import agent, chat, request, span, tool
from tests.outside import data

MESSAGES = [{"role": "user", "content": "Héllo"}, {"role": "assistant", "content": "Hi"}]
RUNS = [{"id": name, "messages": MESSAGES} for name in "abc"]
LINES = [json.dumps(run, ensure_ascii=False).encode() for run in RUNS]
PLAIN = b"\n".join(LINES) + b"\n"
SAVED = {
    "no last newline": PLAIN.strip(),
    "windows": b"\xef\xbb\xbf" + PLAIN.replace(b"\n", b"\r\n"),
    "blank lines": b"\n\n" + PLAIN.replace(b"\n", b"\n  \n"),
    "joined files": b"".join(b"\xef\xbb\xbf" + line + b"\n" for line in LINES),
    "gzip": gzip.compress(PLAIN),
    "joined archives": b"".join(gzip.compress(line + b"\n") for line in LINES),
    "bzip2": bz2.compress(PLAIN),
    "xz": lzma.compress(PLAIN),
    "zstandard": zstd.compress(PLAIN),
    "array": json.dumps(RUNS).encode(),
    "indented array": b"\n" + json.dumps(RUNS, indent=2).encode(),
    "array of lines": b"[" + b",\n".join(LINES) + b"]",
    "array with NaN": json.dumps([run | {"cost": float("nan")} for run in RUNS]).encode(),
    "indented documents": "\n".join(json.dumps(run, indent=2) for run in RUNS).encode(),
    "unknown fields": b"\n".join(json.dumps(run | {"x": "\ud800", "type": "user"}).encode() for run in RUNS),
}


@pytest.fixture
def read(tmp_path):
    def read(content, input_format=None):
        (tmp_path / "f").write_bytes(content)
        items = list(read_paths([tmp_path / "f"], input_format))
        bad = [f"{item.source}: {item.cause}" for item in items if isinstance(item, BadInput)]
        runs = [item for item in items if not isinstance(item, BadInput)]
        return runs, [line.removeprefix(f"{tmp_path}/") for line in bad]

    return read


def ids(runs):
    return "".join(run.info.id for run in runs)


@pytest.mark.parametrize("way", SAVED)
def test_however_it_was_saved(read, way):
    runs, bad = read(SAVED[way])
    assert not bad
    assert [(run.info, run.events) for run in runs] == [(run.info, run.events) for run in read(PLAIN)[0]]


@pytest.mark.parametrize(
    "content", [json.dumps(RUNS[0], indent=1), json.dumps(MESSAGES, indent=1), "\n".join(map(json.dumps, MESSAGES))]
)
def test_one_run(read, content):
    assert [run.events for run in read(content.encode())[0]] == [read(PLAIN)[0][0].events]


@pytest.mark.parametrize("place", range(4))
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (LINES[0][:30], "cut off"),
        (b'{"id": "x",', "cut off"),
        (b"Starting agent", "not valid JSON"),
        (b'{"id": "x", "messages": 3}', "needs `messages`"),
        (b'{"messages": [{"role": "user", "content": "\xe9"}]}', "not UTF-8"),
        (b'{"messages": ' + b"[" * 100_000, "nested too deeply"),
    ],
    ids=range(6),
)
def test_a_bad_line_is_named_and_the_rest_is_read(read, place, line, cause):
    runs, (bad,) = read(b"\n".join([*LINES[:place], line, *LINES[place:]]))
    assert ids(runs) == "abc"
    assert bad.startswith(f"f:{place + 1}: ")
    assert cause in bad


def test_a_bad_item_of_an_array(read):
    runs, bad = read(json.dumps([RUNS[0], 7, RUNS[1]], indent=1).encode())
    assert (ids(runs), bad) == ("ab", ["f[1]: expected a JSON object"])


def test_a_cut_off_archive_gives_what_it_has(read):
    runs, bad = read(gzip.compress(PLAIN)[:-8])
    assert (ids(runs), bad) == ("abc", ["f: the gzip data is cut off"])


def test_a_half_written_transcript(read):
    path = data("exports", "codex", "agtrace--codex_session.jsonl")
    (run,), (bad,) = read(path.read_bytes().rstrip()[:-40])
    assert Engine().check(run).tool_calls == 5
    assert "cut off" in bad


@pytest.mark.parametrize(
    "content", [b"a,b\n1,2\n", b'{"a": 1}\n{"a": 2}\n', b"\x89PNG\r\n\x1a\n\0\0", b"[1, 2]", b"[table]\na = 1\n"]
)
def test_an_unrecognised_file_gets_the_list_of_formats(read, content):
    runs, (bad,) = read(content)
    assert not runs
    assert all(name in bad for name in FORMATS)


def test_empty_missing_and_utf16_files(read, tmp_path):
    assert read(b"")[1] == ["f: it is empty"]
    assert "save it as UTF-8" in read(PLAIN.decode().encode("utf-16"))[1][0]
    assert "No such file" in next(read_paths([tmp_path / "absent"])).cause


@pytest.mark.parametrize("start", [b"", b"[\n{\n"])
def test_the_size_limit_counts_after_decompression(read, monkeypatch, start):
    monkeypatch.setattr(records, "DOCUMENT_BYTES", 1 << 20)
    assert "larger than the limit of 1 MiB" in read(gzip.compress(start + b"1" * (3 << 20)))[1][0]


def test_endless_blank_lines_are_refused(read):
    assert "blank lines" in read(gzip.compress(b"\n" * 10**6))[1][0]


def test_the_format_can_be_forced(read):
    assert "resourceSpans" in read(PLAIN, "otlp")[1][0]
    assert ids(read(PLAIN, "RUNS")[0]) == "abc"
    with pytest.raises(InputError, match="choose from atif"):
        read(PLAIN, "csv")


@pytest.mark.parametrize("name", sorted(set(FORMATS) - {"runs", "cline", "mini-swe-agent"}))  # those hold chat messages
def test_a_wrongly_forced_format_is_no_pass(read, name):
    runs, bad = read(PLAIN, name)
    assert (runs, bool(bad)) == ([], True)


def test_the_collectors_files(read):
    lines = [request([tool(2, 1, 0, "get")]), {"resourceMetrics": []}, request([agent(1, 0, 0, 1)])]
    (run,), bad = read("\n".join(map(json.dumps, lines)).encode())
    assert (Engine().check(run).tool_calls, bad) == (1, [])
    bodies = [path.read_bytes() for path in sorted(data("otlp", "pydantic-ai", "loop").iterdir())]
    (run,), bad = read(b"".join(len(body).to_bytes(4) + body for body in bodies))
    assert (Engine().check(run).tool_calls, bad) == (6, [])
    assert "cut off" in read(bodies[0][:-5])[1][0]


def test_a_protobuf_request_that_starts_like_json(read):
    body = ExportTraceServiceRequest()
    source = body.resource_spans.add().scope_spans.add().spans.add(trace_id=b"a" * 16, span_id=b"b" * 8)
    source.attributes.add(key="gen_ai.tool.name").value.string_value = "get"
    while not body.SerializeToString().startswith(b"\n{"):
        source.name += "x"
    assert len(read(body.SerializeToString())[0]) == 1


def test_traces_with_no_agent_in_them(read):
    assert "no span describes" in read(json.dumps(request([span(1, 0, 0, 1)])).encode())[1][0]


def test_a_folder(tmp_path):
    (tmp_path / "deep/.git").mkdir(parents=True)
    files = {"deep/1.jsonl.gz": gzip.compress(LINES[0]), "2.log": LINES[1], "README.md": b"# Runs", "empty.json": b""}
    for name, content in (files | {"deep/.git/x.json": b"?", "other.json": b"{}"}).items():
        (tmp_path / name).write_bytes(content)
    second, bad, first = read_paths([tmp_path])
    assert (ids([first, second]), bad.source) == ("ab", str(tmp_path / "other.json"))


def zipped(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def test_an_archive_is_read_as_a_folder(read):
    deep = zipped({"c.jsonl": LINES[2], "more.zip": zipped({})})
    members = {
        "1/a.jsonl": LINES[0],
        "2.gz": gzip.compress(LINES[1]),
        "3.zip": deep,
        "__MACOSX/x.json": b"?",
        "R.md": "#",
    }
    runs, bad = read(zipped(members))
    assert (ids(runs), bad) == ("abc", ["f/3.zip/more.zip: skipped, since archives are read to a depth of 2"])
    assert "ZIP data cannot be read" in read(zipped(members)[:-30])[1][0]
    assert "what it holds" in read(zipped({"R.md": "#"}))[1][0]


@pytest.mark.parametrize("codec", [bz2, lzma, zstd])
def test_damaged_compressed_files_are_named(read, codec):
    content = codec.compress(PLAIN)
    assert "cut off" in read(content[:-6])[1][-1]
    assert read(content[:8] + bytes(len(content)))[1]


def test_links_are_followed_once_and_broken_ones_named(tmp_path):
    for name in ("logs", "elsewhere"):
        (tmp_path / name).mkdir()
    (tmp_path / "elsewhere/a.jsonl").write_bytes(LINES[0])
    for name, target in {"one": "elsewhere", "two": "elsewhere", "loop": "logs", "gone": "absent"}.items():
        (tmp_path / "logs" / name).symlink_to(tmp_path / target)
    bad, run = read_paths([tmp_path / "logs"])
    assert (bad, run.info.id) == (BadInput(str(tmp_path / "logs/gone"), "skipped, since it is a broken link"), "a")


def test_a_flood_of_bad_lines_is_counted(read):
    runs, bad = read(LINES[0] + b"\nno" * 2000 + b"\n" + LINES[1])
    assert (ids(runs), len(bad), bad[-1]) == ("ab", 6, "f: 1,995 more of its records cannot be read")


@pytest.mark.parametrize(
    "content", [b"[]", b'{"data": [], "meta": {}}', b'{"runs": []}', b"id,traceId,type,startTime\n"]
)
def test_an_empty_export_is_no_error(read, content):
    assert read(content) == ([], [])


def test_a_blank_file_is_no_export(read):
    assert read(b" \n\n") == ([], ["f: it is empty"])


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("spell", [str, json.dumps])
def test_langfuse_csv_reads_as_its_json_does(read, separator, spell):
    row = {"traceId": "t", "type": "GENERATION", "startTime": "2026-01-01T00:00:00.000Z", "totalCost": "0", "name": ""}
    row = {"id": "o", **row, "input": json.dumps(MESSAGES[:1]), "output": 'Hi,\n"you"', "usageDetails": '{"input": 7}'}
    table = io.StringIO()
    csv.writer(table, delimiter=separator).writerows([row, map(spell, row.values()), []])
    (run,), bad = read(table.getvalue().encode("utf-8-sig"))
    assert (run.events, bad) == (read(json.dumps(row).encode())[0][0].events, [])
    assert Engine().check(run).input_tokens == 7
    runs, (bad,) = read(f"{table.getvalue()}Total\n".encode())
    assert (len(runs), "cut short" in bad) == (1, True)
    assert "without their observations" in read(b"id,timestamp,sessionId,input,output\n1,2,3,4,5\n")[1][0]


def test_langsmith_parquet(read, monkeypatch):
    import pyarrow.parquet

    when = datetime.fromisoformat("2026-01-01T00:00:00")
    root = {"id": "r", "trace_id": "r", "parent_run_id": None, "run_type": "chain", "name": "get", "error": None}
    root |= {"start_time": when, "end_time": when, "inputs": '{"n": 1}'}
    rows = [root, root | {"id": "t", "parent_run_id": "r", "run_type": "tool", "error": "Boom()"}]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), content := io.BytesIO())
    (run,), bad = read(content.getvalue())
    assert (Engine().check(run).tool_errors, bad) == (1, [])
    assert "not valid Parquet" in read(content.getvalue()[:-9])[1][0]
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    assert "offrail[parquet]" in read(content.getvalue())[1][0]


SAMPLES = [
    {
        "id": "r",
        "tools": [{"name": "get"}],
        "messages": [*MESSAGES, {"role": "assistant", "usage": {"input_tokens": 1}}],
    },
    request([chat(2, 1, 0, MESSAGES, MESSAGES[1], (1, 1)), tool(3, 1, 1, "get", error="no", exception="Boom")]),
    {"type": "assistant", "uuid": "u", "sessionId": "s", "message": {"id": "m", "content": [{"type": "text"}]}},
    {"type": "response_item", "payload": {"type": "function_call", "name": "get", "call_id": "c", "arguments": "{}"}},
    {
        "trace": {"id": "t"},
        "observations": [{"id": "o", "type": "GENERATION", "input": MESSAGES, "usage": {"input": 1}}],
    },
    {"id": "r", "run_type": "llm", "end_time": 1, "inputs": {"messages": MESSAGES}, "outputs": {"choices": [{}]}},
]


def damaged(value, random):
    if random.random() < 0.06:
        return random.choice([None, True, -1, 10**30, float("inf"), "", "\0\ud800", [], [[]], {}, {"type": []}])
    if isinstance(value, dict):
        return {key: damaged(item, random) for key, item in value.items()}
    return [damaged(item, random) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize("sample", SAMPLES)
@given(random=st.randoms(use_true_random=True))
def test_damage_gives_a_message_or_a_run_but_no_crash(tmp_path_factory, sample, random):
    path = tmp_path_factory.getbasetemp() / "damaged"
    path.write_text("\n".join(json.dumps(damaged(sample, random)) for _ in range(6)))
    for item in read_paths([path]):
        assert item.cause if isinstance(item, BadInput) else Engine().check(item).id
