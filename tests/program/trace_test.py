from collections import defaultdict
from itertools import pairwise

import pytest
from matrices import PRODUCT, load_report, random, save

OUTPUTS = ("--trace", "trace.json", "--report", "report.json")


def tracks_of(path="trace.json"):
    """The slices of each (worker, track name), in order."""
    events = load_report(path)["traceEvents"]
    names = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
    tracks = defaultdict(list)
    for event in events:
        if event["ph"] == "X":
            tracks[event["pid"] - 1, names[event["tid"]]].append(event)
    return tracks


def seconds(slices):
    return sum(event["dur"] for event in slices) / 1e6


def test_a_trace_has_every_workers_queues_and_agrees_with_the_report(gridgemm, each_backend):
    save(A=random(700, 900), B=random(900, 600))
    options = ("--devices", "0,0", "--grid", "2x2", "--tile", "64", *OUTPUTS)
    assert "of communication was hidden" in gridgemm(*PRODUCT, *options, ranks=2).stdout
    tracks, report = tracks_of(), load_report()
    for worker in range(4):
        phases = {event["name"]: event for event in tracks[worker, "phase"]}
        assert list(phases) == ["start-up", "read", "multiply", "verify", "write"]
        arrived = {event["name"]: event["ts"] + event["dur"] for event in tracks[worker, "comm"]}
        assert tracks[worker, "compute"]
        for event in tracks[worker, "compute"]:
            assert event["ts"] >= phases["multiply"]["ts"]
            assert event["ts"] + event["dur"] <= phases["verify"]["ts"] + 1e4
            assert f"broadcast B {event['args']['step']}" in arrived
        assert tracks[worker, "compute"][0]["ts"] + 1 >= tracks[worker, "comm"][0]["ts"]
    for (_, name), slices in tracks.items():
        assert name == "phase" or all(x["ts"] + x["dur"] <= y["ts"] + 1e-3 for x, y in pairwise(slices))

    split = report["split"]
    for part, track in (("compute", "compute"), ("communication", "comm")):
        mean = sum(seconds(tracks[worker, track]) for worker in range(4)) / 4
        assert split[part] == pytest.approx(mean, rel=0.01, abs=1e-4)
    assert 0 < split["exposed_communication"] <= split["communication"]
    assert (
        split["compute"] + split["exposed_communication"] + split["exposed_io"]
        <= report["seconds"]["multiply"] + 0.01
    )


def test_bench_traces_one_run_of_each_size(gridgemm):
    gridgemm("bench", "--size", "100:200:100", "--seconds", "0", *OUTPUTS)
    assert [event["name"] for event in tracks_of()[0, "compute"]] == ["multiply 0"] * 2


def test_a_trace_never_replaces_another_file(gridgemm):
    save(A=random(3, 3), B=random(3, 3))
    assert "also the file of A" in gridgemm.refuses(*PRODUCT, "--trace", "in.h5")
    assert "also the file of --" in gridgemm.refuses(*PRODUCT, "--trace", "x.json", "--report", "x.json")
