"""Claude Code and Codex, each with a home folder of its own, no inherited environment, and a scripted model."""

import json
import os
import subprocess
import sys
import uuid
from pathlib import Path

from tests.agents.model import ScriptedModel
from tests.outside import ROOT, missing, offrail, program

INSTALLED = Path(os.environ.get("OFFRAIL_AGENTS", ROOT / ".venv-agents")).absolute()
COUNTS = ("steps", "tool_calls", "tool_errors", "input_tokens", "output_tokens", "cost_usd")
CODEX_SETTINGS = """
model_provider = "scripted"
check_for_update_on_startup = false
sandbox_mode = "danger-full-access"
approval_policy = "never"
analytics.enabled = false
feedback.enabled = false
otel = {{ exporter = "none", metrics_exporter = "none", trace_exporter = "none" }}
features = {{ plugins = false, apps = false }}
model_providers.scripted = {{ name = "scripted", base_url = "{url}/v1", wire_api = "responses" }}
"""


class Workplace:
    """A home folder, and in it a repository with one commit and a remote."""

    def __init__(self, home):
        self.home, self.work = home, home / "work"
        self.work.mkdir(parents=True)
        path = os.pathsep.join([str(Path(program("node")).parent), "/usr/bin", "/bin"])
        self.environment = {"HOME": str(home), "TMPDIR": str(home), "PATH": path}
        self.shell(
            "git init -q --bare ../origin && git init -qb main && git remote add origin ../origin && echo hello > a.txt"
            " && git add . && git -c user.name=n -c user.email=n@example.com commit -qm start"
        ).check_returncode()

    def shell(self, command):
        return self.run(["sh", "-c", command])

    def run(self, command, **more):
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 150}
        return subprocess.run(command, cwd=self.work, env=self.environment | more, **options)

    def check(self, folder, *options):
        """The verdicts on the logs that the agent left."""
        done = offrail("check", self.home / folder, "--format", "jsonl", *options)
        assert done.returncode in (0, 1), done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]


class ClaudeCode(Workplace):
    def __init__(self, home, server, *hook_options, allow=("Bash", "Edit", "Write")):
        super().__init__(home)
        self.server, self.session = server, str(uuid.uuid4())
        self.settings = json.loads(offrail("hooks", "--server", server.url, *hook_options).stdout)
        self.settings["permissions"] = {"allow": list(allow)}
        self._begun = False

    def ask(self, prompt, script, *options, mode="default", under=(), **environment):
        """One run of `claude -p`. A second one resumes the session."""
        (self.home / ".claude").mkdir(exist_ok=True)
        (self.home / ".claude/settings.json").write_text(json.dumps(self.settings))
        session = "--resume" if self._begun else "--session-id", self.session
        self._begun = True
        with ScriptedModel(script if isinstance(script, dict) else {"": script}) as self.model:
            return self.run(
                [*under, _installed("claude"), "-p", prompt, "--permission-mode", mode, *session, *options],
                ANTHROPIC_BASE_URL=self.model.url,
                ANTHROPIC_API_KEY="scripted",
                CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1",
                DISABLE_AUTOUPDATER="1",
                DISABLE_ERROR_REPORTING="1",
                DISABLE_TELEMETRY="1",
                **environment,
            )

    def supervised(self, *options):
        return [sys.executable, "-m", "offrail", "run", "--server", self.server.url, *options, "--"]

    def live(self):
        self.server.drained()
        return self.server.get(f"/api/v1/runs/{self.session}")

    def logs(self):
        """The session's verdict, then those of its sub-agents."""
        return sorted(
            self.check(".claude/projects", "--config", self.server.folder / f"serve-{self.server.port}.toml"),
            key=lambda run: run["id"],
        )


class Codex(Workplace):
    def ask(self, prompt, script):
        (self.home / ".codex").mkdir(exist_ok=True)
        with ScriptedModel({"": script}) as model:
            (self.home / ".codex/config.toml").write_text(CODEX_SETTINGS.format(url=model.url))
            return self.run([_installed("codex"), "exec", prompt])


def findings(verdict):
    return [(found["rule"], found["step"], found["severity"], found["message"]) for found in verdict["findings"]]


def rules(verdict):
    return {found["rule"] for found in verdict["findings"] if found["severity"] != "info"}


def _installed(name):
    path = INSTALLED / "node_modules/.bin" / name
    return str(path) if path.exists() else missing(f"needs {name}, which `make test-agents` installs")
