"""How many decisions a second each in-process brain gives, and how many are right, on model-labelled scenes."""

import time
from typing import Any

from harness import node

from benchmarks.live import events, metrics
from benchmarks.rig import Rig, show
from cluster import until

INTENTS = {
    "repair": "A bicycle is broken and needs to be repaired.",
    "directions": "Someone is lost and needs directions to a place.",
    "medic": "Someone is hurt or ill and needs first aid.",
    "refund": "Someone was charged wrongly and wants their money back.",
}
SAYINGS = {
    "repair": [
        "My front tyre is flat.",
        "The chain keeps falling off.",
        "The brakes do not work any more.",
        "A pedal has snapped.",
        "The gears are stuck.",
        "My wheel is bent.",
    ],
    "directions": [
        "Which way is the ferry?",
        "I cannot find the station.",
        "Where is the nearest bridge?",
        "How do I get to the museum from here?",
        "I have no idea where I am.",
        "Is this the road to the park?",
    ],
    "medic": [
        "I fell and my knee is bleeding.",
        "My friend has fainted.",
        "I think my wrist is broken.",
        "I feel dizzy and sick.",
        "A wasp stung me and it is swelling.",
        "He cannot breathe properly.",
    ],
    "refund": [
        "You billed me twice.",
        "My card was charged for a ride I never took.",
        "I paid too much for this.",
        "Give me back my deposit.",
        "The fee on my receipt is wrong.",
        "I cancelled, so why did I pay?",
    ],
}
ROUNDS = {"embedding": 20, "default": 2}


def decisions(rig: Rig) -> None:
    labelled = [(label, saying) for label, sayings in SAYINGS.items() for saying in sayings]
    for brain, rounds in ROUNDS.items():
        emit = {name: [{"emit": {"name": name, "data": "{{ entity.id }}"}}] for name in INTENTS}
        intents = {name: {"description": about, "cooldown": "1h", "do": emit[name]} for name, about in INTENTS.items()}
        agent = {"hz": 10, "brain": brain, "fresh": "10m", "scene": "{{ entity.attributes.says }}", "intents": intents}
        areas = [{"circle": {"lon": number, "lat": 0, "radius_m": 100}} for number in range(len(labelled))]
        places = [{"id": f"c{number}", "area": area} for number, area in enumerate(areas)]
        with node() as alone:
            alone.call("PUT", "/v1/networks/desk", {"network": "desk", "live": {"it": agent}, "communities": places})
            counter = f'live_decisions_total{{by="{"embedding" if brain == "embedding" else "model"}"}}'

            def decide(prefix: str, texts: list[str], counter: str = counter, alone: Any = alone) -> float:
                """Has one entity say each text, and returns the decisions a second."""
                fixes = [
                    {"entity": f"{prefix}{n}", "lon": n % len(labelled), "lat": 0, "attributes": {"says": text}}
                    for n, text in enumerate(texts)
                ]
                wanted, began = metrics(alone)[counter] + len(texts), time.perf_counter()
                alone.call("POST", "/v1/networks/desk/positions", fixes)
                until("every scene is decided", lambda: metrics(alone)[counter] >= wanted, 900, pause_s=0.1)
                return len(texts) / (time.perf_counter() - began)

            decide("labelled-", [saying for _, saying in labelled])
            time.sleep(1)
            chosen = {event["data"]: event["name"] for event in events(alone, "desk", "agent.emitted")}
            right = sum(chosen.get(f"labelled-{n}") == label for n, (label, _) in enumerate(labelled))
            for number in range(len(labelled)):
                alone.delete(f"/v1/networks/desk/entities/labelled-{number}")
            # A number makes each text new, so that none is answered from the cache.
            rate = decide("timed-", [f"{it} (Ticket {n}.)" for n, (_, it) in enumerate(labelled * rounds)])
            print(f"  {'the embedding model' if brain == 'embedding' else 'the language model'}")
            show("  new scenes", rate, unit="decisions/s")
            show(f"  right, of {len(labelled)} with {len(INTENTS)} intents", right)
