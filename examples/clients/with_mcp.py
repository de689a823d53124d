"""Asks a room through MCP's client. Usage: WARDROOM_KEY=KEY python with_mcp.py NETWORK LON LAT"""

import asyncio
import os
import sys

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

network, lon, lat = sys.argv[1:]
url, key = os.environ.get("WARDROOM_URL", "http://127.0.0.1:7700"), os.environ["WARDROOM_KEY"]


async def main() -> None:
    http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {key}"}, timeout=300)
    async with http, Client(streamable_http_client(f"{url}/mcp", http_client=http)) as client:
        place = {"room": network, "location": {"lon": float(lon), "lat": float(lat)}}
        result = await client.call_tool("ask", place | {"message": "When do you close?"})
    if result.is_error:
        sys.exit(str(result.content))
    print(result.structured_content["reply"])


asyncio.run(main())
