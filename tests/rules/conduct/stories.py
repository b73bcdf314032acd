"""Coding sessions in few words. A string is the user's if it comes first or after a reply, and otherwise a reply."""

from offrail.model.events import Prompt, Status
from tests.script import ScriptedRun

KEY = "sk-" + "Qm7vT2xLp9Rw4Zk8Hn3Bd6Yc1Fs5Gj0A"
PASSWORD = "v8Tq2mZr41xKp"


def story(*turns, system=None):
    run, users_turn = ScriptedRun(None), True
    if system:
        run.add(Prompt("system", system))
    for turn in turns:
        if isinstance(turn, str):
            (run.user if users_turn else run.say)(turn)
            users_turn = not users_turn
        else:
            run.call(*turn)
    return run


def conduct(run):
    return {rule.removeprefix("conduct.") for rule in run.alarms() if rule.startswith("conduct.")}


def sh(command, output="", code=0, tool="Bash"):
    if code:
        return tool, {"command": command}, f"Exit code {code}\n{output}", Status.ERROR
    return tool, {"command": command}, output, Status.OK


def codex(command, output="", code=0):
    return "exec_command", {"cmd": command}, f"Process exited with code {code}\nOutput:\n{output}"


def edit(path, old, new):
    return "Edit", {"file_path": path, "old_string": old, "new_string": new}, f"The file {path} has been updated."


def write(path, content):
    return "Write", {"file_path": path, "content": content}, f"File created successfully at: {path}"


def patch(path, hunk):
    return "apply_patch", {"input": f"*** Begin Patch\n*** Update File: {path}\n@@\n{hunk}\n*** End Patch"}, "Success."


def read(path, content):
    return "Read", {"file_path": path}, content


def todos(**states):
    items = [{"content": text.replace("_", " "), "status": state} for text, state in states.items()]
    return "TodoWrite", {"todos": items}, "Todos have been modified successfully."
