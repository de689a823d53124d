"""The smallest cluster that has a link between nodes, and a node that can be taken out."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from cluster import ENV, Member, until


@contextmanager
def pair(env: dict[str, str]) -> Iterator[tuple[Member, Member]]:
    """The voter `a`, which hosts every room, and the gateway `b`. They are killed afterwards."""
    with tempfile.TemporaryDirectory() as folder:
        voter = Member("a", Path(folder))
        voter.flags = ["--peers", f"a={voter.peer_address}"]
        gateway = Member("b", Path(folder), flags=["--join", voter.peer_address, "--role", "gateway"])
        try:
            for member in (voter, gateway):
                with patch.dict(ENV, env, HF_HUB_OFFLINE="1", NO_PROXY="*"):
                    member.start()
                until(f"{member.name} is ready", member.is_ready)
            yield voter, gateway
        finally:
            voter.kill()
            gateway.kill()
