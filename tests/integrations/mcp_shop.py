"""An MCP server on standard input and output. It notes each call that it runs in the file that it is given."""

import sys

import anyio
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import ToolAnnotations

server = MCPServer("shop", log_level="CRITICAL")


def note(tool):
    with open(sys.argv[1], "a") as file:
        print(tool, file=file)


@server.tool()
def get_order(order_id: str) -> str:
    note("get_order")
    return "delivered"


@server.tool()
async def refund(order_id: str) -> str:
    note("refund")
    if order_id == "A-2002":
        raise ToolError("No.")
    if order_id == "A-3003":
        await anyio.sleep(60)
    return "issued"


@server.tool(annotations=ToolAnnotations(destructive_hint=True))
def purge(order_id: str) -> str:
    note("purge")
    return "gone"


if __name__ == "__main__":
    server.run()
