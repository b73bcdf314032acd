"""offrail run"""

import os
from pathlib import Path
from typing import Annotated

import typer

from offrail.cli.app import new_app
from offrail.cli.reporter import InstanceOption, IntervalOption, Reporter, ServerOption, TaskOption
from offrail.cli.terminal import complain
from offrail.client.shipper import Shipper
from offrail.model.errors import OffrailError

BREAKER_OPEN = 75  # EX_TEMPFAIL, which schedulers know as "try again later"

app = new_app()


@app.command("run", context_settings={"allow_interspersed_args": False})
def command(
    program: Annotated[list[str], typer.Argument(metavar="COMMAND", help="The program and its arguments, after --.")],
    agent: Annotated[str | None, typer.Option(metavar="NAME", help="Default: the program's or script's name.")] = None,
    instance: InstanceOption = None,
    task: TaskOption = None,
    server: ServerOption = None,
    interval: IntervalOption = None,
    service: Annotated[bool, typer.Option("--service", help="It is idle until it says otherwise.")] = False,
    interactive: Annotated[bool, typer.Option("--interactive", help="A person uses it: silence never pages.")] = False,
    breaker: Annotated[bool, typer.Option("--breaker", help="Exit with 75 if the agent's breaker is open.")] = False,
    fail_on_halt: Annotated[
        bool, typer.Option("--fail-on-halt", help="Exit with 1 if a hook or a guard halted one of its runs.")
    ] = False,
    retries: Annotated[int, typer.Option(min=0, help="Restarts allowed after it is stopped as overdue.")] = 0,
    grace: Annotated[float, typer.Option(metavar="SECONDS", min=0, help="Time between SIGTERM and SIGKILL.")] = 10,
) -> None:
    """Supervise a program: send heartbeats, read its status lines, report its exit, and stop it when told to."""
    if os.name != "posix":
        raise OffrailError("`offrail run` needs Linux or macOS; here, use `offrail tail` on the program's log")
    from offrail.cli.supervisor import Supervisor

    # A supervisor inside another speaks for its own program.
    if os.environ.pop("OFFRAIL_SUPERVISED", None):
        os.environ.pop("OFFRAIL_INSTANCE", None)
    supervisor = Supervisor(program, service=service, grace_s=grace, fail_on_halt=fail_on_halt)
    shipper = Shipper(
        agent or _name(program),
        server,
        instance=instance,
        interval_s=interval,
        on_directive=supervisor.obey,
        source=None,
        vouch=supervisor.vouch,
        halts=True,
    )
    if breaker and not (admission := shipper.admit(ask=True)).allowed:
        complain(f"the breaker of {shipper.agent} is open; try again in {admission.retry_after_s:.0f} s")
        raise typer.Exit(BREAKER_OPEN)
    raise typer.Exit(supervisor.supervise(shipper, Reporter(shipper, task, interactive=interactive), retries))


def _name(program: list[str]) -> str:
    """``python agent.py`` is the agent "agent", or every Python program would share one breaker."""
    scripts = [word for word in program[1:3] if Path(word).suffix in (".py", ".js", ".mjs", ".ts", ".sh", ".rb")]
    if program[1:2] == ["-m"] and len(program) > 2:
        return program[2]
    return Path(scripts[0] if scripts else program[0]).stem or "program"
