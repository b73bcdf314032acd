"""The second process decodes as the server does, and the server does without it."""

import os
import threading

import psutil
import pytest

from offrail.model.config.settings import Redaction
from offrail.model.errors import InputError
from offrail.server.ingest import decoder
from offrail.server.ingest.exports import Export, ExportReader, ExportSettings
from offrail.server.service import child
from tests import spans
from tests.served import Served, until

pytestmark = pytest.mark.skipif(os.cpu_count() == 1, reason="there is no second core")

SETTINGS = ExportSettings(Redaction(patterns=("delivered",)), content=True)
SPANS = [span for number in range(1, 300) for span in spans.healthy(number)]
LARGE = Export("traces", True, spans.request([*SPANS, {"name": "has no id"}]), 2**20)


def children(process=None):
    living = [each for each in (process or psutil.Process()).children() if not is_over(each)]
    return [each for each in living if decoder.__name__ in each.cmdline()]


def is_over(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def busy(monkeypatch):
    """A decoder whose child answers, and the exports that it has since read itself."""
    local, read = [], ExportReader.read
    monkeypatch.setattr(ExportReader, "read", lambda self, export: local.append(export) or read(self, export))
    made = decoder.Decoder(SETTINGS)

    def answers():
        local.clear()
        return made.read(LARGE) and not local

    with made.child.allowed():
        until(answers)
        yield made, local
    until(lambda: not children())


def test_it_masks_and_rejects_alike(busy):
    made, local = busy
    decoded = made.read(LARGE)
    assert not local
    assert decoded == ExportReader(SETTINGS).read(LARGE)
    assert (len(decoded.traces), decoded.rejected) == (299, 1)
    assert not any(b"delivered" in trace.content for trace in decoded.traces)


def test_a_bad_request_is_refused_and_the_child_goes_on(busy):
    made, local = busy
    with pytest.raises(InputError, match="not an OTLP trace request"):
        made.read(Export("traces", False, LARGE.body, 2**20))
    local.clear()
    assert made.read(LARGE).traces
    assert not local


def test_the_server_decodes_when_the_child_is_killed(busy):
    made, local = busy
    expected = made.read(LARGE)
    children()[0].kill()
    assert [made.read(LARGE), made.read(LARGE)] == [expected] * 2
    assert len(local) == 2


def test_the_child_comes_with_load_and_goes_with_it(monkeypatch):
    monkeypatch.setattr(child, "QUIET_S", 0.5)
    made, threads = decoder.Decoder(SETTINGS), set(threading.enumerate())
    with made.child.allowed():
        made.read(Export("traces", True, spans.request(SPANS[:100]), 2**20))
        assert set(threading.enumerate()) <= threads
        for _ in range(2):
            until(lambda: made.read(LARGE) and children())
            until(lambda: not children())


def test_the_child_ends_with_a_killed_server_and_nothing_is_lost(tmp_path):
    with Served(tmp_path) as server:
        server.traces(LARGE.body, spans.JSON).raise_for_status()
        (process,) = until(lambda: children(psutil.Process(server.process.pid)))
        server.kill()
        until(lambda: is_over(process))
        assert server.start().drained()["spans_stored"] == len(SPANS)
