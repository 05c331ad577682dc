"""The daily report example, from its own configuration."""

import subprocess
import sys

import yaml

from daily_report import CONFIG, Mailbox, stand_ins
from support import BUILD, ROOT, free_port
from support.process import PATIENCE
from support.results import idempotency_key, results

PROGRAM = BUILD / "examples/daily-report"


def test_one_command_runs_it():
    command = [sys.executable, ROOT / "tests/demo/daily_report.py", PROGRAM]
    ran = subprocess.run(command, capture_output=True, text=True, timeout=3 * PATIENCE)
    assert ran.returncode == 0, ran.stderr
    assert "Subject: Daily report for" in ran.stdout and "- busiest city: 杭州" in ran.stdout


def test_its_page_shows_what_check_prints():
    checked = subprocess.run([PROGRAM, "check", "-c", CONFIG.name], cwd=CONFIG.parent, capture_output=True, text=True)
    worst = [line.strip() for line in checked.stdout.splitlines() if "calls" in line]
    assert checked.returncode == 0 and worst
    assert [line for line in worst if line not in CONFIG.with_name("README.md").read_text()] == []


def test_each_way_that_mail_can_go(fleet, gateway):
    example = yaml.safe_load(CONFIG.read_text())
    fleet.config |= {key: value for key, value in example.items() if key not in ("name", "admin")}
    fleet.config["workflows"]["report"]["results"] = fleet.topic("results")
    fleet.config["jobs"]["mail"]["retry"] = {"base": "50ms"}
    del fleet.config["schedules"], fleet.config["calendars"]
    fleet.kafka.create_topic(fleet.topic("results"))
    fleet.program = PROGRAM
    mailbox = Mailbox()
    with stand_ins(gateway, mailbox, free_port()) as variables:
        fleet.start(env=variables)
        cases = [
            ("busy", ["451 later"], "done", 1),
            ("unwanted", ["554 no"], "failed", 0),
            ("lost", [None], "unknown", 1),
        ]
        for count, (run, replies, want, delivered) in enumerate(cases, 1):
            mailbox.replies = replies
            fleet.cli("send", "report", "--id", run, stdin="{}")
            assert results(fleet, count)[run]["outcome"] == want
            assert mailbox.messages.qsize() == delivered
            for _ in range(delivered):
                message = mailbox.messages.get()
                assert (
                    message["Message-ID"]
                    == f"<{idempotency_key(fleet.name, 'mail', 'default', run)}@daily-report.invalid>"
                )
    assert {call.headers["content-type"] for call in gateway.calls} == {"application/json"}
