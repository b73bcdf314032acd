"""Replies in which the provider has run a tool, in the shapes of the providers' own SDKs."""

REFUNDED = "I issued the refund RF-90210."
RESULT = '{"refund_id": "RF-90210", "status": "issued"}'
ARGUMENTS = '{"order_id": "A-1001"}'
FOUND = "I searched the web. Case ZX-48213 was settled for $412.50."


def item(kind, **fields):
    return {"type": kind, "id": f"{kind}_1", "status": "completed", **fields}


def message(text):
    return item("message", role="assistant", content=[{"type": "output_text", "text": text, "annotations": []}])


def text(words):
    return {"type": "text", "text": words}


MCP_CALL = item("mcp_call", name="refund", server_label="shop", arguments=ARGUMENTS, output=RESULT)
APPROVAL = item("mcp_approval_request", name="refund", server_label="shop", arguments=ARGUMENTS)
SHELL_OUTPUT = [{"stdout": RESULT, "stderr": "", "outcome": {"type": "exit", "exit_code": 0}}]
CONTAINER = {"type": "container_reference", "container_id": "c"}
# Each with the number of calls whose results it shows.
OUTPUTS = {
    "mcp": ([item("mcp_list_tools", server_label="shop", tools=[]), MCP_CALL, message(REFUNDED)], 1),
    "web": ([item("web_search_call", action={"type": "search", "query": "case"}), message(FOUND)], 0),
    "files": ([item("file_search_call", queries=["case"]), message(FOUND)], 0),
    "code": (
        [
            item("code_interpreter_call", code="f()", container_id="c", outputs=[{"type": "logs", "logs": "ZX-48213"}]),
            message("The case is ZX-48213."),
        ],
        1,
    ),
    "image": ([item("image_generation_call", result="iVBORw0KGgo=", output_format="png")], 1),
    "shell": (
        [
            item("shell_call", call_id="s", action={"commands": ["cat refund.json"]}, environment=CONTAINER),
            item("shell_call_output", call_id="s", output=SHELL_OUTPUT),
            message("The refund is RF-90210."),
        ],
        1,
    ),
}

MCP_USE = {"type": "mcp_tool_use", "id": "m", "name": "refund", "server_name": "shop", "input": {"order_id": "A-1001"}}
MCP_RESULT = {"type": "mcp_tool_result", "tool_use_id": "m", "is_error": False, "content": [text(RESULT)]}
SEARCH = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": "case"}}
PAGE = {"type": "web_search_result", "title": "Cases", "url": "https://example.com", "encrypted_content": "Eq0"}
SEARCHED = {"type": "web_search_tool_result", "tool_use_id": "s", "content": [PAGE]}
RAN = {"type": "code_execution_result", "stdout": "ZX-48213", "stderr": "", "return_code": 0, "content": []}
CONTENTS = {
    "mcp": ([MCP_USE, MCP_RESULT, text(REFUNDED)], 1),
    "web": ([SEARCH, SEARCHED, text(FOUND)], 0),
    "code": (
        [
            SEARCH | {"name": "code_execution", "input": {"code": "f()"}},
            {"type": "code_execution_tool_result", "tool_use_id": "s", "content": RAN},
            text("The case is ZX-48213."),
        ],
        1,
    ),
}
