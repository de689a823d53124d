"""Streams an answer through OpenAI's client. Usage: WARDROOM_KEY=KEY python with_openai.py NETWORK LON LAT"""

import os
import sys

from openai import OpenAI

network, lon, lat = sys.argv[1:]
url, key = os.environ.get("WARDROOM_URL", "http://127.0.0.1:7700"), os.environ["WARDROOM_KEY"]

client = OpenAI(base_url=f"{url}/v1", api_key=key, default_headers={"Wardroom-Location": f"{lon},{lat}"})
chunks = client.chat.completions.create(
    model=network, messages=[{"role": "user", "content": "When do you close?"}], stream=True
)
for chunk in chunks:
    print(chunk.choices[0].delta.content or "", end="", flush=True)
print()
