"""The network that these tests run in."""

DESK, REPAIRS, VAULT = "acme/west/desk", "acme/east/repairs", "acme/west/vault"
PLAIN = "acme/west/plain"
WEST, EAST = {"lon": 10.5, "lat": 50.5}, {"lon": 11.5, "lat": 50.5}


def square(west):
    return {"type": "Polygon", "coordinates": [[[west, 50], [west + 1, 50], [west + 1, 51], [west, 51], [west, 50]]]}


def network(world, tools=None):
    tools = {
        "book": {"http": {"url": f"{world}/tools/book"}},
        "refund": {"http": {"url": f"{world}/tools/refund"}, "approval": True},
        "count": {"http": {"url": f"{world}/tools/count"}, "effect": "idempotent"},
    } | (tools or {})
    built_in = ["person.ask", "artifacts.write", "conversation.staff", "memory.write", "agent.assistant"]
    step = {"id": "only", "tool": "count", "args": {"n": "{{ input.n }}"}}
    rooms = [
        {"id": "desk", "context": "DESK-FACT"},
        {"id": "plain", "topics": ["zither"], "agents": {"assistant": {"capabilities": []}}},
        {"id": "broke", "topics": ["xylophone"], "budget": {"tokens": 1, "per": "total"}},
        {"id": "vault", "name": "Hidden Vault", "audience": ["staff"], "topics": ["bullion"]},
        {"id": "other", "topics": ["quince"], "agents": {"assistant": {"model": "other"}}},
    ]
    return {
        "network": "acme",
        "embeddings": "none",
        "models": {
            "default": {"provider": "openai", "base_url": f"{world}/v1", "model": "any", "max_tokens": 500},
            "other": {"provider": "anthropic", "base_url": f"{world}/v1", "model": "any"},
        },
        "tools": tools,
        "agents": {"assistant": {"capabilities": [*tools, *built_in]}},
        "workflows": {"tally": {"capabilities": ["count"], "steps": [step]}},
        "communities": [
            {"id": "west", "area": square(10), "rooms": rooms},
            {
                "id": "east",
                "area": square(11),
                "context": "EAST-FACT",
                "rooms": [{"id": "repairs", "topics": ["tyre"]}],
            },
        ],
    }
