import json

import pytest

from offrail.engine.config import Config
from offrail.engine.engine import Engine
from offrail.footprint.steps import Call
from offrail.footprint.text import Text
from offrail.footprint.traits import SideEffect, effect, polls, traits


def plan(config=None):
    return Engine(Config(config)).ruleset(None, None).plan


def call(tool, **arguments):
    return Call("c", tool, 0, Text.of(json.dumps(arguments)))


WRITERS = (
    "run_payroll refund_order createIssue mcp__github__create_pull_request send_email Edit Write stripe_charge book"
)
READERS = "get_refund order_status exchange_rate listOrders issue_search can_send_mms run_tests think refund_policy"


@pytest.mark.parametrize(
    ("tool", "expected"),
    [(name, SideEffect.WRITE) for name in WRITERS.split()]
    + [(name, SideEffect.READ) for name in READERS.split()]
    + [(name, SideEffect.UNKNOWN) for name in ("hotel", "click", "工具", "")],
)
def test_names(tool, expected):
    assert effect(plan(), call(tool)) is expected


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("grep -rn 'a > b' . | head -5", SideEffect.READ),
        ("cd app && python -m pytest -x 2>&1", SideEffect.READ),
        ("git status; ls > /dev/null", SideEffect.READ),
        ("sed -n 1,5p a.py", SideEffect.READ),
        ("sed -i 's/a/b/' a.py", SideEffect.WRITE),
        ("cat <<'EOF' > a.py\nprint(1)\nEOF", SideEffect.WRITE),
        ("sudo pip install x", SideEffect.WRITE),
        ("git commit -m 'x'", SideEffect.WRITE),
        ("curl -X POST localhost/pay", SideEffect.WRITE),
        ("python - <<EOF\nopen('a', 'w').write('x')\nEOF", SideEffect.WRITE),
        ("python script.py", SideEffect.UNKNOWN),
    ],
)
def test_commands(line, expected):
    assert effect(plan(), call("bash", command=line)) is expected


def test_arguments_can_name_the_action():
    assert effect(plan(), call("http_request", method="POST")) is SideEffect.WRITE
    assert effect(plan(), call("str_replace_editor", command="view")) is SideEffect.READ
    assert effect(plan(), call("sql_query", query="DELETE FROM t")) is SideEffect.WRITE


def test_polling():
    assert polls(plan(), call("get_job_status"))
    assert polls(plan(), call("shell", cmd="sleep 30 && cat out.log"))
    assert not polls(plan(), call("set_status"))
    assert not polls(plan(), call("get_order"))


def test_the_configuration_comes_first():
    declared = plan({"tools": {"get_*": {"writes": True, "polls": True}, "bash": {"writes": False, "polls": False}}})
    assert effect(declared, call("get_order")) is SideEffect.WRITE
    assert polls(declared, call("get_order"))
    assert effect(declared, call("bash", command="rm a")) is SideEffect.READ
    assert not polls(declared, call("bash", command="sleep 1"))


def test_roles():
    roles = {"TodoWrite": "think", "ask_user": "ask", "transfer_to_billing": "handoff", "browser_click": "click"}
    assert {tool: traits(plan(), tool).role for tool in roles} == roles
