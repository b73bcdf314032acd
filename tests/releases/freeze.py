"""``python -m tests.releases.freeze`` writes this release's stored files into a new folder named for its version.

Until that version is released, ``--again`` replaces the folder.
"""

import json
import os
import shutil
import socket
import sys
import tempfile
import tomllib
from contextlib import suppress
from decimal import Decimal
from pathlib import Path

import offrail
from offrail.formats.readers.chat import write_run
from offrail.learned.corrections import contract_id
from tests.learned.tickets import labelled, ticket
from tests.outside import ROOT
from tests.outside import offrail as command
from tests.releases import history
from tests.releases.traffic import agent
from tests.served import Served, until

CONFIGURATION = """\
version = 1

[budget]
steps = 30

[tools.refund]
writes = true
result_schema = { type = "object", required = ["refund_id"] }

[tools.reply]
kind = "answer"

[[agents.support-agent.require]]
tool = "get_policy"

[[agents.ticket-agent.preconditions]]
tool = "refund_order"
records.order = { tool = "get_order", key = "order_id", required = true }
condition = "order.sale != 'final'"
message = "A final sale is not refunded."

[rules."loop.repeat".tools.get_time]
mute = true

[problems]
mute = ["get_time: *"]

[guard]
max_repairs = 1
stream = "live"
halt_reply = "A colleague will take over."

[server.storage]
keep_days = 36500
snapshot_events = 2

[server.profiles]
every_hours = 0

[server.objectives]
latency_s = 60

[quality.alerts.hallucination]
warning = 0.1
"""
EVALUATION = '[quality.evaluations.shop]\ngolden = "golden.jsonl"\ncommand = "python shop_agent.py"\nrepeats = 1'
EXAMPLES, CAPTURES = ROOT / "examples", ROOT / "tests/server/ingest/captures"


def keyed_amount(guard, amount):
    """With no annotation, so that only the ledger knows the result's type."""
    with guard.run("Credit account B-7"):
        return guard.tool(lambda account: Decimal(amount), name="credit", key="account")("B-7")


def corrected(record=None, server=None):
    """A run with a secret, a write that is settled later, and an answer that is sent back."""
    guard = offrail.Guard(
        "pay-agent", "enforce", contract=offrail.Contract(), release="1.4", record=record, server=server
    )

    @guard.tool(key="account")
    def charge(account: str, password: str) -> str:
        raise TimeoutError

    with guard.run("Charge account B-7", id="corrected") as run:
        with suppress(TimeoutError):
            charge("B-7", "correct-horse-battery")
        run.settle(run.writes[0], True)
        assert run.review("I have charged account B-7, and your reference is ZX-90817.").repair
        run.finish("I have charged account B-7.")
    return guard


def write_lines(path, items):
    path.write_text("".join(f"{json.dumps(item)}\n" for item in items))


def freeze_outcomes(folder, scratch):
    runs, labels = labelled(60, agent="ticket-agent")
    write_lines(scratch / "history.jsonl", map(write_run, runs))
    write_lines(folder / "labels.jsonl", ({"id": id, "failed": x.failed, "group": x.group} for id, x in labels.items()))
    tickets = [ticket(seed, seed % 3 == 0, agent="ticket-agent") for seed in (0, 1)]
    tickets.append(ticket(2, False, item="toaster", agent="ticket-agent"))
    write_lines(folder / "tickets.jsonl", (write_run(each.recording()) for each in tickets))
    profile = folder / "outcomes.profile"
    command("fit", scratch / "history.jsonl", "--labels", folder / "labels.jsonl", "--out", profile, check=True)
    fitted = offrail.Profile.load(profile)
    items = next(each for each in fitted.scopes[0].sentences() if "kettle" in each.text)
    fitted.correct(contract_id("ticket-agent", None, items.kind, items.subject), "toaster").save(profile)
    command("profile", "export", folder / "support.profile", "--out", folder / "pinned.toml", check=True)


def freeze_database(folder, scratch):
    for name in ("golden.jsonl", "shop_agent.py"):
        shutil.copy(EXAMPLES / name, scratch)
    path = {"PATH": str(Path(sys.executable).parent)}
    with Served(scratch, config=CONFIGURATION + EVALUATION, env=path) as server:
        history.fill(server)
        corrected(server=server.url)._uplink.shipper.close(timeout_s=60)
        command("import", folder / "tickets.jsonl", "--server", server.url, check=True)
        for signal in ("logs", "traces"):
            body, kind = (CAPTURES / f"details-{signal}.pb").read_bytes(), {"Content-Type": "application/x-protobuf"}
            server.client.post(f"/v1/{signal}", content=body, headers=kind).raise_for_status()
        server.drained()
        server.client.post("/v1/outcomes", content=(folder / "labels.jsonl").read_bytes()).raise_for_status()
        server.post("/api/v1/runs/ticket-0/mark", {"failed": True, "note": "It was a final sale."})
        problem = server.get("/api/v1/problems")["items"][-1]["id"]
        server.post(f"/api/v1/problems/{problem}/ignore")
        contract = server.get("/api/v1/profiles/1/contracts")["items"][0]["id"]
        server.post("/api/v1/profiles/1/corrections", {"contract": contract, "action": "drop"})
        server.post("/api/v1/drift/reviews", {"agent": "order-agent"})
        until(lambda: server.get("/api/v1/evaluations")["items"])
        more = ["/runs/corrected/detail", "/runs/ticket-0", "/runs/ticket-0/mark", "/profiles/2/contracts"]
        more += ["/runs?search=marmalade", "/runs?search=toaster", f"/runs?problem={problem}", "/evaluations"]
        (folder / "answers.json").write_text(json.dumps(history.answers(server, *more), separators=(",", ":")))
        command("db", "backup", folder / "offrail.db", "--db", server.db, check=True)


def freeze(folder, scratch):
    (folder / "offrail.toml").write_text(CONFIGURATION)
    shutil.copy(EXAMPLES / "runs.jsonl", folder)
    command("fit", EXAMPLES / "healthy.jsonl", "--out", folder / "support.profile", check=True)
    evaluated = ("examples/golden.jsonl", "--agent", "examples/shop_agent.py:answer")
    command("eval", *evaluated, "--save-baseline", folder / "baseline.json", cwd=ROOT)
    agent(offrail.Guard("order-agent", record=folder / "recording.jsonl"), "recorded", 1)
    corrected(record=folder / "corrected.jsonl")
    guard = offrail.Guard("order-agent", "enforce", ledger=folder / "ledger.db")
    with guard.run("Refund order A-1001"):
        guard.tool(lambda order_id: "refunded once", name="refund", key="order_id")("A-1001")
    keyed_amount(guard, "12.50")
    freeze_outcomes(folder, scratch)
    freeze_database(folder, scratch)


def main():
    target = Path(__file__).with_name(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"])
    if target.exists() and "--again" not in sys.argv:
        sys.exit(f"{target} exists, and a release's files are never rewritten; if it is not out yet, give --again")
    os.environ["OFFRAIL_INSTANCE"] = "worker-1"  # in place of this host's name
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "frozen")
        folder.mkdir()
        freeze(folder, Path(scratch))
        local = [scratch, str(ROOT), sys.prefix, f"{socket.gethostname()}-"]
        if found := [
            (file.name, text) for file in folder.iterdir() for text in local if text.encode() in file.read_bytes()
        ]:
            sys.exit(f"these name this machine: {found}")
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(folder, target)


if __name__ == "__main__":
    main()
