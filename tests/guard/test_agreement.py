import msgspec
import pytest

from bench.guard import Live, lines, same
from offrail.engine.engine import Engine
from offrail.formats.readers.chat import read_run
from tests import outside

RUNS_OF_EACH = 30  # bench/guard.py takes them all


@pytest.mark.parametrize("suite", ["scenarios", "organic-booking", "injected-research", "wild-airline", "wild-coding"])
def test_the_guard_and_check_give_the_same_verdict(suite):
    engine, live = Engine(), Live()
    for line in lines(outside.data("runs", suite, "test.jsonl.gz"))[:RUNS_OF_EACH]:
        recording = read_run(msgspec.json.decode(line))
        assert same(live.play(recording), engine.check(recording)), recording.info.id
    assert not live.faults
