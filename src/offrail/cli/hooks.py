"""offrail hooks"""

import json
import sys
from typing import Annotated

import typer

from offrail.cli.reporter import ServerOption
from offrail.client.link import Link
from offrail.formats.hooks import AGENT_HEADER, HOOKS, INSTANCE_HEADER
from offrail.model.errors import InputError
from offrail.model.wire import NAME_CHARS

TIMEOUT_S = 3  # Claude Code's own default would let a hung server hold each tool call for ten minutes


def command(
    agent: Annotated[str | None, typer.Option(metavar="NAME", help="Default: OFFRAIL_AGENT, or claude-code.")] = None,
    server: ServerOption = None,
) -> None:
    """Print the Claude Code settings that send its hooks to the server."""
    if agent is not None and not (agent.isascii() and agent.isprintable() and 0 < len(agent) <= NAME_CHARS):
        raise InputError(f"the agent's name goes in an HTTP header, so it takes 1 to {NAME_CHARS} ASCII characters")
    hook = {
        "type": "http",
        "url": f"{Link(server).url}/v1/hooks/claude-code",
        "timeout": TIMEOUT_S,
        "headers": {
            "Authorization": "Bearer $OFFRAIL_TOKEN",
            AGENT_HEADER: agent or "$OFFRAIL_AGENT",
            INSTANCE_HEADER: "$OFFRAIL_INSTANCE",
        },
        "allowedEnvVars": ["OFFRAIL_TOKEN", "OFFRAIL_AGENT", "OFFRAIL_INSTANCE"],
    }
    # With no matcher, a hook applies to every tool.
    print(json.dumps({"hooks": {name: [{"hooks": [hook]}] for name in HOOKS}}, indent=2))
    print("Merge this into ~/.claude/settings.json, or .claude/settings.json for one project.", file=sys.stderr)
