"""offrail hooks"""

import json
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from offrail.cli.reporter import ServerOption
from offrail.client.link import Link
from offrail.formats.hooks import AGENT_HEADER, HOOKS, INSTANCE_HEADER, RELAYED
from offrail.model.errors import InputError
from offrail.model.wire import NAME_CHARS

TIMEOUT_S = 3  # Claude Code's own default would let a hung server hold each tool call for ten minutes


def command(
    agent: Annotated[str | None, typer.Option(metavar="NAME", help="Default: OFFRAIL_AGENT, or claude-code.")] = None,
    server: ServerOption = None,
    http: Annotated[
        bool, typer.Option("--http", help="For a machine without offrail. Tokens and CLAUDE.md are then not seen.")
    ] = False,
) -> None:
    """Print the Claude Code settings that send its hooks to the server."""
    if agent is not None and not (agent.isascii() and agent.isprintable() and 0 < len(agent) <= NAME_CHARS):
        raise InputError(f"the agent's name goes in an HTTP header, so it takes 1 to {NAME_CHARS} ASCII characters")
    url = f"{Link(server).url}/v1/hooks/claude-code"
    direct = {
        "type": "http",
        "url": url,
        "timeout": TIMEOUT_S,
        "headers": {
            "Authorization": "Bearer $OFFRAIL_TOKEN",
            AGENT_HEADER: agent or "$OFFRAIL_AGENT",
            INSTANCE_HEADER: "$OFFRAIL_INSTANCE",
        },
        "allowedEnvVars": ["OFFRAIL_TOKEN", "OFFRAIL_AGENT", "OFFRAIL_INSTANCE"],
    }
    python, script = Path(sys.executable).as_posix(), Path(__file__).with_name("hook_relay.py").as_posix()
    words = shlex.join([python, "-I", "-S", script, url, *([agent] if agent else [])])
    # Python exits with 2 if the script is gone, and to Claude Code that code means "refuse the call".
    relayed = {"type": "command", "command": f"{words} || exit 1", "timeout": TIMEOUT_S + 2}
    # With no matcher, a hook applies to every tool.
    hooks = {name: [{"hooks": [relayed if name in RELAYED and not http else direct]}] for name in HOOKS}
    print(json.dumps({"hooks": hooks}, indent=2))
    print("Merge this into ~/.claude/settings.json, or .claude/settings.json for one project.", file=sys.stderr)
