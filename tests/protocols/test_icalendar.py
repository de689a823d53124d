"""A calendar's feed, read by Python's icalendar."""

from datetime import datetime
from zoneinfo import ZoneInfo

import httpx
import icalendar
from harness import node

LOBBY = "shop/home/lobby"
NOTE = "Brakes; gears, and a \\ bell\nEND:VEVENT\n" + "自行车 🚲 " * 40 + "."


def test_the_feed_parses_with_its_times_and_words_whole():
    with node() as it:
        calendar = {"resources": {"stand": {"name": "Stand, first"}}, "slot": "1h"}
        file = {"network": "shop", "timezone": "Europe/Berlin", "embeddings": "none", "modules": {"calendar": calendar}}
        it.call("PUT", "/v1/networks/shop", file)
        path = it.post("/v1/calendar-feeds", {"room": LOBBY})["path"]
        assert icalendar.Calendar.from_ical(httpx.get(it.url + path).content).events == []

        # Summer time begins between these two.
        starts = ["2040-03-24T10:00", "2040-03-25T10:00", "2040-03-26T10:00"]
        made = [it.post("/v1/bookings", {"room": LOBBY, "start": at, "name": "Zoë", "note": NOTE}) for at in starts]
        it.call("PATCH", f"/v1/bookings/{made[1]['id']}", {"start": "2040-03-25T11:00"})
        it.delete(f"/v1/bookings/{made[2]['id']}")
        reply = httpx.get(it.url + path)

    assert reply.headers["content-type"] == "text/calendar; charset=utf-8"
    assert max(map(len, reply.content.split(b"\r\n"))) == 75
    events = icalendar.Calendar.from_ical(reply.content).events
    berlin = ZoneInfo("Europe/Berlin")
    assert [(event["UID"], event.start, event.end, event["SEQUENCE"]) for event in events] == [
        (made[0]["id"], datetime(2040, 3, 24, 10, tzinfo=berlin), datetime(2040, 3, 24, 11, tzinfo=berlin), 0),
        (made[1]["id"], datetime(2040, 3, 25, 11, tzinfo=berlin), datetime(2040, 3, 25, 12, tzinfo=berlin), 1),
    ]
    assert [(it.errors, it["SUMMARY"], it["DESCRIPTION"]) for it in events] == [([], "Stand, first: Zoë", NOTE)] * 2
