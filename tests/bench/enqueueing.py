"""Requests a second to `POST /api/jobs/JOB` on one worker, which also runs the jobs and serves its console."""

import time
from urllib.request import Request, urlopen

from rig import PARTITIONS, PROGRAMS, SLOTS, WARM_UP, Figures, Rig, cpu_seconds

from support import free_port, wait_until

CONNECTIONS = 64
TOKENS: dict[str, dict[str, object]] = {
    "app": {"token": "producer-0123456789abcdef", "role": "producer", "jobs": ["job"]},
    "console": {"token": "viewer-0123456789abcdef", "role": "viewer"},
}
PAGE = ("/", "/api/session", "/api/status")
PAGE_GAP_SECONDS = 0.25


def page_ms(port: int) -> float:
    began = time.monotonic()
    for path in PAGE:
        headers = {"Authorization": f"Bearer {TOKENS['console']['token']}"}
        with urlopen(Request(f"http://127.0.0.1:{port}{path}", headers=headers)) as reply:
            reply.read()
    return 1000 * (time.monotonic() - began)


def over_http(rig: Rig) -> Figures:
    jobs, port = rig.jobs // 5, free_port()
    warm = int(jobs * WARM_UP)
    with rig.run(jobs) as run:
        topic = run.create_topic(partitions=PARTITIONS)
        worker = run.start_penstock(topic, slots=SLOTS, admin={"listen": f"127.0.0.1:{port}", "tokens": TOKENS})
        wait_until(lambda: "ready: " in worker.log, "the worker")
        settings = {"port": port, "token": TOKENS["app"]["token"], "connections": CONNECTIONS}
        poster = run.start([PROGRAMS / "poster"], first=0, end=warm, **settings)
        assert poster.wait() == 0, poster.log
        page_ms(port)

        cpu, pages = cpu_seconds(worker), []
        poster = run.start([PROGRAMS / "poster"], first=warm, end=jobs, **settings)
        while poster.alive:
            pages.append(page_ms(port))
            time.sleep(PAGE_GAP_SECONDS)
        assert poster.wait() == 0, poster.log
        run.wait(worker, lambda: run.tally.count >= jobs)
        figures = {
            "requests_per_s": (jobs - warm) / int(poster.log) * 1e6,
            "page_ms": max(pages),
            "cpu_us": (cpu_seconds(worker) - cpu) / (jobs - warm) * 1e6,
            "peak_mb": run.peak_mb(worker),
        }
        run.finish(worker, jobs)
        return figures
