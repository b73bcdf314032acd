"""offrail demo"""

import os
from functools import partial
from typing import Annotated

import typer

from offrail.cli.serve import server_extra
from offrail.model.errors import InputError

_USUAL_PORT = 4318


def command(
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help=f"Default: {_USUAL_PORT}, or any free port if it is taken.")
    ] = None,
    base_url: Annotated[
        str | None,
        typer.Option(metavar="URL", help="An OpenAI-compatible endpoint to use in place of the scripted model."),
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="The model at --base-url. Its key is OPENAI_API_KEY.")
    ] = None,
) -> None:
    """Start a server and a few guarded agents, and break them from the dashboard."""
    with server_extra("offrail demo"):
        from offrail.demo.demo import Demo, usable_port

    if (base_url is None) != (model is None):
        raise InputError("give both --base-url and --model, or neither")
    if base_url is not None and not base_url.startswith(("http://", "https://")):
        raise InputError(f"--base-url must look like http://127.0.0.1:8080/v1, not {base_url!r}")
    # Tokens and addresses meant for a real server would lock the demo's own agents out.
    for name in [name for name in os.environ if name.startswith("OFFRAIL_")]:
        del os.environ[name]
    endpoint = (base_url, model) if base_url and model else None
    Demo(usable_port(port, _USUAL_PORT), endpoint, partial(print, flush=True)).run()
