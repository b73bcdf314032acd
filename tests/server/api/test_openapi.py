"""The OpenAPI document, and Schemathesis against a real server."""

import os
import subprocess
import sys

from tests import spans
from tests.served import Served


def test_schemathesis_finds_no_server_error(tmp_path, db):
    with Served(tmp_path, db=db) as server:
        server.traces(spans.request(spans.looping(1)), spans.JSON)
        command = [sys.executable, "-c", "from schemathesis.cli import schemathesis; schemathesis()", "run"]
        command += [f"{server.url}/openapi.json", "--checks=not_a_server_error,response_schema_conformance"]
        command += [f"--max-examples={os.environ.get('OFFRAIL_FUZZ_EXAMPLES', 8)}", "--seed=1", "--no-shrink"]
        command += [f"--phases={os.environ.get('OFFRAIL_FUZZ_PHASES', 'fuzzing')}", "--request-timeout=60"]
        command += ["--suppress-health-check=all", "--generation-database=none"]
        result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
        assert result.returncode == 0, result.stdout + result.stderr
        server.drained()
        assert "Traceback" not in server.log.read_text()
