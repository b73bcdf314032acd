"""The items that a call puts on the agent's own to-do list."""

import re
from typing import Any

from msgspec import Struct

from offrail.footprint.steps import Call
from offrail.footprint.tool_kinds import fields, first_text, plain_keys

_LIST_KEYS = ("todos", "plan", "todolist", "tasklist", "items", "tasks", "steps", "taskprogress")
_TEXT_KEYS = ("content", "step", "subject", "title", "text", "task", "description", "name")
_OPEN_STATES = frozenset({"pending", "inprogress", "notstarted", "todo", "open", "active", "doing"})
_CHECKBOX = re.compile(r"^[ \t]*(?:[-*]|\d+\.)? ?\[([ xX~-])\] +(.+)", re.MULTILINE)
_NEW_ID = re.compile(r"#(\w+)")


class Todo(Struct, frozen=True, array_like=True):
    id: str
    text: str  # empty if the call does not repeat it
    open: bool


class TodoChange(Struct, frozen=True):
    items: list[Todo]
    whole: bool  # they replace the list


def todo_change(call: Call) -> TodoChange | None:
    """None if the call only reads the list. An item that is added by itself has its id from the call's result."""
    given = fields(call)
    for key in _LIST_KEYS:
        listed = given.get(key)
        if isinstance(listed, str):
            return TodoChange([Todo(text, text, mark in " -") for mark, text in _CHECKBOX.findall(listed)], True)
        if isinstance(listed, list):
            items = [_item(plain_keys(item), "") for item in listed if isinstance(item, dict)]
            return TodoChange(items, whole=given.get("merge") is not True)
    if "taskid" in given or "id" in given:
        return TodoChange([_item(given, "")], False) if "status" in given else None
    made = _NEW_ID.search(call.result.raw, 0, 80) if call.result is not None else None
    return TodoChange([_item(given, made[1])], False) if made and first_text(given, _TEXT_KEYS) else None


def _item(given: dict[str, Any], name: str) -> Todo:
    text = first_text(given, _TEXT_KEYS) or ""
    state = first_text(given, ("status", "state"))
    ticked = given.get("completed") is True or given.get("done") is True
    is_open = not ticked if state is None else re.sub("[^a-z]", "", state.lower()) in _OPEN_STATES
    return Todo(str(given.get("taskid") or given.get("id") or name or text), text, is_open)
