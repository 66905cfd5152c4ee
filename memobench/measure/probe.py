"""The probe: fixed work whose time tells how fast the machine was beside a block."""

from ..cases.clock import Clock


def _work() -> int:
    # This is part of the file format. Changing it would bend every comparison with a saved run.
    total = 0
    seen = {}
    for number in range(400):
        total = (total * 31 + number) % 65_521
        seen[total & 63] = number
    return total + len(seen)


def probe_ns(clock: Clock) -> int:
    """Return the median time of five calls."""
    times = []
    for _ in range(5):
        started = clock()
        _work()
        times.append(clock() - started)
    return sorted(times)[2]
