"""Serves one tool over Streamable HTTP with the official SDK, on the loopback port given."""

import sys

from mcp.server.mcpserver import MCPServer

server = MCPServer("orders")


@server.tool()
def find_order(order_id: str) -> dict[str, str]:
    """Say when an order ships."""
    return {"order": order_id, "ships": "Friday"}


server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
