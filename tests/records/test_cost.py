from types import SimpleNamespace

import pytest

from consolibench.records.cost import Meter
from consolibench.records.record import Cost


@pytest.mark.parametrize(("platform", "count"), [("darwin", 30 << 30), ("linux", 30 << 20)])
def test_the_peak_memory_is_read_in_the_platforms_unit(monkeypatch, platform, count):
    usage = SimpleNamespace(ru_utime=1.0, ru_stime=0.0, ru_maxrss=count)
    monkeypatch.setattr("resource.getrusage", lambda _: usage)
    monkeypatch.setattr("consolibench.records.cost.sys", SimpleNamespace(platform=platform))
    assert Meter().read(Cost()).peak_memory_mb == 30 * 1024
