"""The one table of what agents call their tools. `[tools.NAME] kind` adds to it."""

from typing import Any

from offrail.footprint.steps import Call
from offrail.model.config.settings import ToolKind

__all__ = ["KINDS", "ToolKind", "fields", "first_text", "plain_keys"]

# Claude Code, Codex, Gemini CLI, Cursor, Cline and Roo, opencode, Copilot, OpenHands, SWE-agent, and the frameworks.
_NAMES: dict[ToolKind, str] = {
    "shell": "bash shell powershell exec exec_command shell_command local_shell container.exec command_execution"
    " run_shell_command run_terminal_cmd run_terminal_command execute_command run_command run_commands run_in_terminal"
    " execute_bash terminal bash_command launch-process",
    "script": "execute_ipython_cell python python_interpreter code_interpreter",
    "edit": "edit multiedit notebookedit apply_patch applypatch patch file_change replace edit_file search_replace"
    " strreplace str_replace delete delete_file replace_in_file apply_diff insert_content search_and_replace editor"
    " replace_string_in_file multi_replace_string_in_file insert_edit_into_file str_replace_editor"
    " str_replace_based_edit_tool text_editor file_editor insert",
    "write": "write write_file writefile write_to_file create_file save_file create",
    "read": "read notebookread read_file read_files readfile read_many_files read_text_file view view_file open"
    " open_file ls list list_dir list_directory list_files",
    "search": "grep glob grep_search file_search search_file_content search_files codebase_search semantic_search"
    " search_codebase find_file search_dir search_file",
    "todo": "todowrite todo_write todoread taskcreate taskupdate tasklist taskget update_plan write_todos todo_list"
    " update_todo update_todos update_todo_list manage_todo_list task_tracker todo todos",
    "wait": "bashoutput taskoutput agentoutputtool write_stdin wait wait_agent await awaitshell read_bash read_shell"
    " read_powershell read_agent get_terminal_output command_status read-process",
    "answer": "final_answer finalanswer final_result final_output final_response submit submit_answer answer"
    " attempt_completion finish task_complete task_done complete_task submit_and_exit",
    "message": "message send_message reply respond respond_to_user reply_to_user send_message_to_user message_user"
    " message_notify_user notify_user sendusermessage send_reply plan_mode_respond",
    "ask": "askuserquestion ask_followup_question ask_user ask_question request_user_input question",
    "delegate": "task agent spawn_agent new_task runsubagent delegate sendmessage send_input followup_task",
}
KINDS: dict[str, ToolKind] = {name: kind for kind, names in _NAMES.items() for name in names.split()}


def plain_keys(data: dict[str, Any]) -> dict[str, Any]:
    """Agents spell one argument `file_path`, `filePath` or `FilePath`: all become `filepath`."""
    return {key.lower().replace("_", ""): value for key, value in data.items()}


def fields(call: Call) -> dict[str, Any]:
    """A call's arguments under plain keys. Empty if they are hidden, or no JSON object."""
    found: dict[str, Any] | None = call.__dict__.get("fields")
    if found is None:
        data = None if call.arguments is None or call.arguments.cut else call.arguments.data
        found = call.__dict__["fields"] = plain_keys(data) if isinstance(data, dict) else {}
    return found


def first_text(given: dict[str, Any], keys: tuple[str, ...]) -> str | None:
    for key in keys:
        if isinstance(value := given.get(key), str):
            return value
    return None
