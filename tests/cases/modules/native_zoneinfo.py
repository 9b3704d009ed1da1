import io, statistics, struct
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

def zone(rule):
    part = b"TZif2" + bytes(15) + struct.pack(">6l", 0, 0, 0, 0, 0, 0)
    return ZoneInfo.from_file(io.BytesIO(part + part + b"\n" + rule + b"\n"), key="Test")

for rule in (b"CET-1CEST,M3.5.0,M10.5.0/3", b"IST-1GMT0,M10.5.0,M3.5.0/1", b"<+0530>-5:30", b"AAA3BBB,J60/-1,J298/25"):
    place = zone(rule)
    for moment in (datetime(2026, 3, 29, 1), datetime(2026, 10, 25, 0, 30), datetime(2026, 10, 25, 1, 30)):
        local = moment.replace(tzinfo=UTC).astimezone(place)
        print(local, local.fold, local.tzname(), local.dst())
    print(place, place.utcoffset(None))

for rule in (b"AAA", b"AAA3BBB", b"AAA3BBB,M13.1.0,M1.1.0"):
    try:
        zone(rule)
    except ValueError as error:
        print(error)

print([statistics.NormalDist().inv_cdf(p) for p in (1e-20, 0.01, 0.6)])
