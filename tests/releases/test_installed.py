"""Commands that need more of the package than its modules. `make test-lowest` runs this on a built wheel."""

import re

import pytest

from tests import spans
from tests.outside import ROOT, offrail
from tests.served import Served


@pytest.mark.parametrize(("command", "code"), [("problems", 0), ("check", 1)])
def test_a_report_is_written_outside_the_checkout(command, code, tmp_path):
    done = offrail(command, ROOT / "examples/runs.jsonl", "--html", "report.html", cwd=tmp_path)
    assert (done.returncode, "loop.repeat" in done.stdout) == (code, True)
    assert "get_order" in (tmp_path / "report.html").read_text()


def test_the_server_makes_its_database_and_serves_a_page_with_its_files(tmp_path):
    with Served(tmp_path) as server:
        server.traces(spans.request(spans.looping(1)), spans.JSON).raise_for_status()
        server.drained()
        page = server.client.get(f"/runs/{spans.trace_id(1)}").text
        assert "loop.repeat" in page
        assert {server.client.get(file).status_code for file in re.findall(r'"(/static/[^"]+)"', page)} == {200}
