"""Gives a room a task through A2A's client. Usage: WARDROOM_KEY=KEY python with_a2a.py NETWORK LON LAT"""

import asyncio
import os
import sys

import httpx
from a2a.client import ClientConfig, create_client
from a2a.helpers import get_stream_response_text, new_text_message
from a2a.types import Role, SendMessageRequest

network, lon, lat = sys.argv[1:]
url, key = os.environ.get("WARDROOM_URL", "http://127.0.0.1:7700"), os.environ["WARDROOM_KEY"]


async def main() -> None:
    headers = {"Authorization": f"Bearer {key}", "Wardroom-Location": f"{lon},{lat}"}
    async with httpx.AsyncClient(headers=headers, timeout=300) as http:
        client = await create_client(f"{url}/a2a/{network}", ClientConfig(httpx_client=http))
        message = new_text_message("Find out when you close.", role=Role.ROLE_USER)
        async for event in client.send_message(SendMessageRequest(message=message)):
            if text := get_stream_response_text(event):
                print(text)


asyncio.run(main())
