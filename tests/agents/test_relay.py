"""The command that `offrail hooks` prints, run by a shell as Claude Code runs it."""

import json
import subprocess

import pytest

from tests.outside import free_port, offrail
from tests.served import Served

REPLY = {"id": "m", "content": [{"type": "text", "text": "Hi."}], "usage": {"input_tokens": 7, "output_tokens": 2}}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Served(tmp_path_factory.mktemp("server")) as server:
        yield server


def relay(url, home):
    settings = json.loads(offrail("hooks", "--server", url, "--agent", "it's mine").stdout)
    command = settings["hooks"]["Stop"][0]["hooks"][0]["command"]

    def send(name, **fields):
        hook = {"session_id": home.name, "transcript_path": str(home / "log"), "hook_event_name": name, **fields}
        options = {"env": {"HOME": str(home)}, "input": json.dumps(hook), "capture_output": True, "text": True}
        done = subprocess.run(command, shell=True, **options)
        return done.returncode, done.stdout, done.stderr

    return send


@pytest.mark.parametrize("host", ["127.0.0.1", "Localhost"])  # the second takes the way of any other host
def test_whole_lines_are_sent_and_bad_ones_passed_over(server, tmp_path, host):
    send = relay(f"http://{host}:{server.port}", tmp_path)
    assert send("UserPromptSubmit", prompt="Grüß mich.") == (0, "{}", "")
    line = json.dumps({"type": "assistant", "message": REPLY})
    (tmp_path / "log").write_text(f'\n[]\n{{"type": "user"}}\n{line}\r\n{line[:30]}')
    assert send("Stop", last_assistant_message="Hi.") == (0, "{}", "")
    server.drained()
    run = server.get(f"/api/v1/runs/{tmp_path.name}")
    assert (run["agent"], run["steps"], run["input_tokens"]) == ("it's mine", 1, 7)


def test_without_a_place_for_bookmarks_the_hook_is_still_checked(server, tmp_path):
    (tmp_path / ".cache").touch()
    code, reply, complaint = relay(server.url, tmp_path)("UserPromptSubmit", prompt="Hello.")
    assert (code, reply, complaint.startswith("offrail: tokens are not counted")) == (0, "{}", True)


def test_a_failure_is_told_and_blocks_nothing(tmp_path):
    code, reply, complaint = relay(f"http://127.0.0.1:{free_port()}", tmp_path)("Stop")
    assert (code, reply, complaint.startswith("offrail: this hook was not checked")) == (1, "", True)
