"""A worker inside a larger program, and jobs enqueued through penstock."""

import json
import subprocess
import time

import pytest

from support import BUILD, ids, wait_until
from support.process import PATIENCE


@pytest.mark.threads
@pytest.mark.libraries
def test_a_program_enqueues_from_threads_runs_the_jobs_and_stops_from_a_handler(fleet):
    fleet.job(partitions=2, handler="linked", on_unknown="review")
    del fleet.config["admin"]
    command = [BUILD / "tests/system/workers/embedder", json.dumps(fleet.config)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert (result.returncode, result.stderr) == (0, ""), result.stdout
    lines = result.stdout.splitlines()
    ran = sorted(line for line in lines if line.startswith("ran "))
    assert ran == sorted(f"ran {name} acme body" for name in [*ids(60), "before-run"])
    assert any(line.startswith("log 1 ") and "stopping" in line for line in lines)
    assert fleet.lag() == 0


def test_a_sent_job_is_read_back_as_asked_or_refused(fleet, gateway):
    fleet.job(when={"header:type": "charge"}, id="key", tenant="json:/account")
    fleet.job("refund", topic=fleet.topic("charge"), when={"json:/kind": "refund"}, tenant=None)
    refused = [
        (["charge"], '{"account": "acme"}', "id from key"),
        (["charge", "--id", "a", "--key", "b"], '{"account": "acme"}', "differs"),
        (["charge", "--id", "a", "--tenant", "other"], '{"account": "acme"}', "differs"),
        (["charge", "--id", "a"], "{}", "json:/account"),
        (["refund", "--id", "a"], "{}", "`when`"),
        (["refund", "--id", "a", "--tenant", "acme"], '{"kind": "refund"}', "no `tenant`"),
    ]
    for args, body, cause in refused:
        assert cause in fleet.cli("send", *args, stdin=body, status=2).stderr
    assert not fleet.read("charge")

    fleet.start()
    sent = time.time()
    fleet.cli("send", "charge", "--id", "one", "--in", "1s", stdin='{"account": "acme"}')
    fleet.cli("send", "refund", "--id", "two", stdin='{"kind": "refund"}')
    wait_until(lambda: len(gateway.calls) == 2)
    calls = {(call.job, call.tenant, call.id): call for call in gateway.calls}
    assert calls.keys() == {("charge", "acme", "one"), ("refund", "default", "two")}
    assert calls["charge", "acme", "one"].time >= sent + 1
