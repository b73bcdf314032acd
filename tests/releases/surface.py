"""The public interface as lines of text. ``python -m tests.releases.surface`` adds what is new to surface.txt."""

import enum
import inspect
import pkgutil
import re
from importlib import import_module
from pathlib import Path

import msgspec
import typer
from litestar import Litestar, Router
from litestar.di import Provide
from litestar.testing import TestClient

import offrail
import offrail.integrations
from offrail.cli.main import app
from offrail.engine.engine import Engine
from offrail.footprint.plan import Plan
from offrail.footprint.run import Lane, RunView, Totals
from offrail.footprint.steps import Call, Step
from offrail.footprint.text import Text
from offrail.guard.answers.answer import Review
from offrail.guard.approval import Request
from offrail.guard.gate.gate import Admission
from offrail.guard.ledger import Write, WriteState
from offrail.guard.run import Run
from offrail.guard.stops import Escalation
from offrail.model.events import Compaction, Handoff, RunInfo, Status, ToolSpec, Usage, Wait
from offrail.server import app as server
from tests.docs import configuration

PINNED = Path(__file__).with_name("surface.txt")
# Users' code receives these, from a guard or in a rule's hook, and never imports them.
FROM_A_GUARD = (Run, Admission, Review, Write, WriteState, Request, Escalation)
IN_A_HOOK = (RunView, RunInfo, Plan, Totals, Lane, Step, Call, Text, Status, ToolSpec, Usage)
NOTICES = (Wait, Compaction, Handoff)
HANDLERS = [server.Probes, server.openapi.document, server.Ingest, server.OutcomeRoutes, *server.ROUTES]
# Members of public classes that only offrail's other packages call. No page of the docs names them.
INTERNAL = re.compile(
    r"Config\.(check_rules|settings)|Contract\.(check_turn|judge)|Profile\.(of|select|scopes)|Rule\.concerns"
    r"|Run\.recorded_reply|Admission\.substitute|\.again$"
    r"|Write\.(move|repeats|claimed|policy)|RunView\.fresh|Totals\.(keys|counts)|Text\.(release|whole_digest)"
    r"|Lane\.recent_chars|Step\.(chars|closed)|Plan\.derive"
    r"|Lane\.(succeeded|haystack)|RunView\.(earlier|session)|Text\.(view|masked)|Totals\.spoken_calls|Halted\.with_reply"
    r"|Write\.(first|run|sounded_failed|undoing)|Profile\.(correct|corrections|outcomes|restore|with_corrections)"
)


def python():
    found = pkgutil.iter_modules(offrail.integrations.__path__)
    names = ["offrail", "offrail.testing", *(f"offrail.integrations.{m.name}" for m in found if m.name[0] != "_")]
    for module in map(import_module, names):
        for name in module.__all__:
            yield from described(f"{module.__name__}.{name}", getattr(module, name))
    for kind in (*FROM_A_GUARD, *IN_A_HOOK, *NOTICES):
        yield from members(kind.__name__, kind)


def described(name, thing):
    yield f"python {name}"
    if inspect.isclass(thing):
        yield from members(name, thing)
        thing = vars(thing).get("__init__")
    if inspect.isfunction(thing):
        parameters = [each for each in inspect.signature(thing).parameters.values() if each.name not in ("self", "cls")]
        for place, each in enumerate(parameters):
            position = f" at {place}" if each.kind is each.POSITIONAL_OR_KEYWORD else ""
            yield f"python {name}({each.name}{position})"


def members(name, kind):
    if issubclass(kind, enum.Enum):
        yield from (f"python {name}.{member.name}" for member in kind)
    elif not name.startswith("offrail.integrations.") or kind.__base__ is object:  # other methods are the framework's
        fields = kind.__struct_fields__ if issubclass(kind, msgspec.Struct) else ()
        for member in {*fields, *vars(kind)}:
            if member[0] != "_" and not INTERNAL.search(f"{name}.{member}"):
                yield from described(f"{name}.{member}", getattr(kind, member))


def commands(name="offrail", command=None):
    command = command or typer.main.get_command(app)
    yield f"command {name}"
    for parameter in command.params:
        yield from (f"command {name} {flag}" for flag in parameter.opts if flag.startswith("-"))
    for inner in command.list_commands(None) if hasattr(command, "list_commands") else ():
        yield from commands(f"{name} {inner}", command.get_command(None, inner))


def routes():
    for route in Router("/", route_handlers=HANDLERS).routes:
        path = re.sub(r"\{[^}]*\}", "{}", route.path)
        if not path.startswith(("/actions", "/static")):  # only the dashboard's own pages use these
            yield from (f"route {method} {path}" for method in route.methods if method != "OPTIONS")


def schemas():
    """Generated clients name their classes after these."""
    unused = {name: Provide(lambda: None, sync_to_thread=False) for name in ("service", "intake")}
    described = Litestar(HANDLERS, dependencies=unused, openapi_config=server.openapi.config(), logging_config=None)
    with TestClient(described) as client:
        return [f"schema {name}" for name in client.get("/openapi.json").json()["components"]["schemas"]]


def keys():
    table = ""
    for line in configuration.current().partition(configuration.MARK)[2].splitlines():
        if line.startswith("### `"):
            table = f"{line[4:].strip('`[]')}."
        elif key := re.match(r"\| `(\w+)`", line):
            yield f"key {table}{key[1]}"


def current():
    return {*python(), *commands(), *routes(), *schemas(), *keys(), *(f"rule {rule}" for rule in Engine().checks)}


def pinned():
    return set(PINNED.read_text().splitlines())


if __name__ == "__main__":
    PINNED.write_text("".join(f"{line}\n" for line in sorted(pinned() | current())))
