BAN = {"tool": "Bash", "condition": r"!args.command.matches(r'git\s+push')", "message": "A person pushes."}


def test_a_hook_denies_the_call_that_breaks_a_precondition_and_no_other(make_rig):
    rig = make_rig({"mode": "enforce"}, preconditions=[BAN])
    rig.hook("UserPromptSubmit", prompt="Ship it.")
    replies = [
        rig.hook("PreToolUse", tool_name="Bash", tool_input={"command": command}, tool_use_id=f"t{number}")
        for number, command in enumerate(["git push", "git status", "git  push -f"])
    ]
    decisions = [reply.get("hookSpecificOutput", {}) for reply in replies]
    assert [decision.get("permissionDecision") for decision in decisions] == ["deny", None, "deny"]
    assert "A person pushes." in decisions[0]["permissionDecisionReason"]
    assert not any("continue" in reply for reply in replies)
