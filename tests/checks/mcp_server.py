"""An MCP server on the official SDK, for the tests of wardroom-tools whose names start with python_sdk_.

Usage: mcp_server.py [PORT]   (Streamable HTTP on that loopback port; without one, standard input and output)
"""

import asyncio
import os
import sys
from typing import Any

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("checks", log_level="WARNING")
waiting = 0


@server.tool()
def add(a: int, b: int) -> int:
    """Adds two numbers."""
    return a + b


@server.tool()
def refuse() -> str:
    """Fails."""
    raise ToolError("sold out")


@server.tool()
async def wait() -> None:
    """Runs until it is cancelled."""
    global waiting
    waiting += 1
    try:
        await asyncio.Event().wait()
    finally:
        waiting -= 1


@server.tool()
async def grow(context: Context) -> None:
    """Adds a tool, and announces it."""
    server.add_tool(add, name="sum")
    await context.notify_tools_changed()


@server.tool()
def crash() -> None:
    """Ends the process before it answers."""
    os._exit(1)


@server.tool()
def about(context: Context) -> dict[str, Any]:
    """Describes the process and the request."""
    return {
        "pid": os.getpid(),
        # Over HTTP the environment is the test runner's, and none of the client's business.
        "environment": None if sys.argv[1:] else dict(os.environ),
        "waiting": waiting,
        "revision": context.protocol_version,
        "meta": context.request_context.meta,
    }


if __name__ == "__main__":
    if sys.argv[1:]:
        server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
    else:
        server.run("stdio")
