"""Calls a second to an HTTP server that answers at once: by penstock, by the guarded Go loop and by libcurl alone."""

from rig import PARTITIONS, PROGRAMS, Figures, Load, Rig, Run, assert_recorded, peer_command

from support import free_port
from support.process import Process, accepts

SLOTS = 64  # Not 128: the sink's libmicrohttpd stops reading when just that many connections are ready at once.


def calls(rig: Rig) -> int:
    return rig.jobs // 10


def data(rig: Rig) -> str:
    return rig.data("http", PARTITIONS, Load(calls(rig)))


def start_sink(run: Run) -> str:
    """Returns its URL."""
    port = free_port()
    run.start([PROGRAMS / "sink"], port=port).wait_for(lambda: accepts(port), "the HTTP server")
    return f"http://127.0.0.1:{port}/"


def drain_guarded(run: Run, process: Process) -> Figures:
    figures = run.drain(process, run.tally.jobs)
    assert_recorded(run.tally.jobs, run.fleet.redis)
    return figures


def penstock(rig: Rig) -> Figures:
    topic = data(rig)
    with rig.run(calls(rig)) as run:
        job = {"handler": {"http": {"url": start_sink(run)}}}
        return drain_guarded(run, run.start_penstock(topic, job=job, slots=SLOTS))


def batches(rig: Rig) -> Figures:
    """The same jobs in batches of up to 100. It takes more of them to last long enough."""
    topic = rig.plain()
    with rig.run(rig.jobs) as run:
        job = {"handler": {"http": {"url": start_sink(run) + "batch"}}, "batch": {"size": 100, "wait": "50ms"}}
        return drain_guarded(run, run.start_penstock(topic, job=job, slots=SLOTS))


def go_loop(rig: Rig) -> Figures:
    command, topic = peer_command("go"), data(rig)
    with rig.run(calls(rig)) as run:
        redis = f"127.0.0.1:{run.fleet.redis.port}"
        return drain_guarded(run, run.start(command, topic=topic, redis=redis, url=start_sink(run), slots=SLOTS))


def libcurl(rig: Rig, headers: bool) -> Figures:
    with rig.run(calls(rig)) as run:
        process = run.start([PROGRAMS / "bare_curl"], url=start_sink(run), slots=SLOTS, headers=int(headers))
        return run.drain(process, calls(rig))
