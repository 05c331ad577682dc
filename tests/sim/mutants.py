"""Shows that the simulator's checks can fail: breaks a copy of the core in one way at a time, and looks for a seed.

Run by `make mutants`, which passes the build folder and the simulator's sources. ONLY=word picks some by name.
"""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

SEEDS = int(os.environ.get("SEEDS", "20000"))


class Mutant(NamedTuple):
    name: str
    file: str
    right: str
    wrong: str
    tight: bool = False  # It shows only where a bound of the core is reached.


UNFINISHED = "ranges_add(&checkpoint->entries[i].unfinished, seat->offset, rest ? NEVER : seat->offset + 1);"

MUTANTS = [
    Mutant(
        "commit before the dead letter's ack",
        "commit.c",
        UNFINISHED,
        "if (job->record.state != RECORD_DEAD) " + UNFINISHED,
    ),
    Mutant("take a failed publish for an ack", "ending.c", "if (error == NULL) {", "if (true) {"),
    Mutant(
        "leave an unsent ending unpublished",
        "ending.c",
        "record.unsent = publications_of(job, record.state) != 0;",
        "record.unsent = false;",
    ),
    Mutant(
        "forget the record when moving to the wait topic",
        "ending.c",
        "if (!job->recordless)\n        envelope->record",
        "if (false)\n        envelope->record",
    ),
    Mutant("believe absent before settle", "call.c", "job->started >= settled_at &&", ""),
    Mutant("believe absent by another epoch's clock", "call.c", "&& !job_has_foreign_deadline(core, job)", ""),
    Mutant("take an unknown result for a plain failure", "call.c", "job->record.unknown = true;", ""),
    Mutant("start a call past its deadline", "call.c", "&& core->now < job->deadline &&", "&&"),
    Mutant("drop the fence", "commit.c", "return core->now < partition->lease_until;", "return true;"),
    Mutant("start jobs above the committed horizon", "commit.c", "job->offset < track->granted && ", ""),
    Mutant("take a failed commit for a success", "commit.c", "if (!core->commits.items[i].ok) {", "if (false) {"),
    Mutant("leave running jobs out of the checkpoint", "commit.c", UNFINISHED, "if (job_idle(job)) " + UNFINISHED),
    Mutant("ignore doubt", "job.c", "if (partition == NULL || !(job->inherited || job->doubted))", "if (true)"),
    Mutant("trust a record that may have expired", "job.c", "since + job_policy(job)->keep_ms", "since + NEVER"),
    Mutant("write an ending after the record has expired", "exchange.c", "*void_at = job->void_at;", ";"),
    Mutant(
        "forget a loss of data when ranges are merged",
        "track.c",
        "partition->epoch != core->epoch ? track->inherited : 0",
        "0",
        tight=True,
    ),
    Mutant(
        "keep a loss of data from the next owner",
        "core.c",
        "partition->tracks[i]->lost = partition->tracks[i]->reach;",
        ";",
    ),
    Mutant(
        "take over a dead worker's call as if it had no effect",
        "job.c",
        "record->unknown = job->dirty = true;\n    record->due = 0;",
        "job->dirty = true;\n    record->due = 0;",
    ),
    Mutant("release a key while a doubted attempt may run", "job.c", "&& core->now < doubt_end(core, job)", "&& false"),
    Mutant("run delayed jobs at once", "job.c", "if (job->wake != 0)", "if (false)"),
    Mutant("allow one attempt too many", "job.c", ">= policy->retry.max_attempts", "> policy->retry.max_attempts"),
    Mutant(
        "let another copy's record swallow a redrive",
        "merge.c",
        "if (ahead && theirs->state != RECORD_DONE) {",
        "if (ahead && theirs->state > RECORD_DONE) {",
    ),
    Mutant("overwrite done with a redrive", "merge.c", "if (ahead && theirs->state != RECORD_DONE) {", "if (ahead) {"),
    Mutant("take a conflict for a duplicate", "merge.c", "theirs->fingerprint != ours->fingerprint &&", "false &&"),
    Mutant("ignore key order", "intake.c", "if (job->ordered && !order_join(core, job))", "if (false)"),
    Mutant(
        "forget a job that is given up to the log",
        "room.c",
        "ranges_add(&track->todo, job->offset, tail ? job->range_end : job->offset + 1);",
        "if (tail)\n    ranges_add(&track->todo, job->offset, job->range_end);",
    ),
    Mutant("let a flood fill the buffer", "room.c", "type->policy->tenanted && lane_floods(core, lane, keep)", "false"),
    Mutant("let failing jobs fill a lane that is behind", "room.c", "        evict_from(core, lane);\n", "\n"),
    Mutant(
        "ignore the bound on the buffer",
        "room.c",
        "if (core->job_count >= core->policy->buffer_jobs)\n        return false;",
        "return true;",
    ),
    Mutant("count permits for each process", "limit.c", ".held = limit->held}", ".held = 0}"),
    Mutant("retry without a token", "limit.c", "if (job->retry)\n        need(", "if (false)\n        need("),
    Mutant(
        "refill a bucket from every call",
        "limit.c",
        ": 0;\n        refund = result->outcome",
        ": refund;\n        refund = result->outcome",
    ),
    Mutant(
        "spend as if Redis had lost nothing",
        "limit.c",
        "bool trusted = core->epoch == core->trusted_epoch;",
        "bool trusted = true;",
    ),
    Mutant(
        "let an overtaken batch hand back permits",
        "exchange.c",
        "batch->sequence = exchange->number",
        "exchange->number",
    ),
    Mutant("run a claim that was not tried", "exchange.c", "op->result != OP_OK", "op->result % OP_UNTRIED != OP_OK"),
    Mutant("claim one key twice in one step", "batch.c", "if (seen[slot] == part)", "if (false)"),
    Mutant("ignore a tenant's pause", "scheduler.c", " || (lane != NULL && lane->tenant->limit.paused)", ""),
    Mutant("skip the compensations", "workflow.c", "type->next : type->undo", "type->next : NULL"),
    Mutant(
        "send an ending that was planned before Redis went away",
        "exchange.c",
        "if (job->save < SAVE_DONE)",
        "if (job->save < SAVE_DONE && job->partition != NULL)",
    ),
    Mutant(
        "redrive over another copy's unknown attempt", "merge.c", "if (unsettled(theirs) && !decided_on)", "if (false)"
    ),
    Mutant("send a job back to wait at once when clocks differ", "job.c", "job->early &&", "false &&"),
    Mutant("publish an entry without the fence", "ending.c", "commit_fences(core, job))", "false)"),
    Mutant(
        "write an old epoch's result for a lost partition",
        "job.c",
        "if (holds_back_old_result(core, job))",
        "if (false)",
    ),
    Mutant("release a key once the doubt is saved", "job.c", "|| !saved ?", "|| true ?"),
]


def build(mutant: Mutant, folder: Path, build_folder: str, sources: list[str]) -> Path:
    source = f"worker/core/{mutant.file}"
    tight = f"{build_folder}/tests/sim/sim-tight.src"
    if mutant.tight:
        parts = {name: name.replace("worker/core", f"{tight}/core") for name in sources}
    else:
        parts = {name: f"{build_folder}/obj/{name.removesuffix('.c')}.o" for name in sources}
    text = Path(parts[source] if mutant.tight else source).read_text()
    if text.count(mutant.right) != 1:
        sys.exit(f"{mutant.name}: {source} must hold this exactly once, so update the mutant: {mutant.right}")
    broken, program = folder / mutant.file, folder / "sim"
    broken.write_text(text.replace(mutant.right, mutant.wrong))
    others = [path for name, path in parts.items() if name != source] + (["-iquote", tight] if mutant.tight else [])
    compiler, libraries = (shlex.split(os.environ[name]) for name in ("MUTANT_COMPILE", "MUTANT_LIBS"))
    subprocess.run([*compiler, "-w", "-o", str(program), str(broken), *others, *libraries], check=True)
    return program


def catch(program: Path) -> str | None:
    """The line that names the first seed to fail. A crash does not count: a check must have seen the harm."""
    result = subprocess.run([program, str(SEEDS)], capture_output=True, text=True, errors="replace", check=False)
    return next((line for line in result.stdout.splitlines() if line.startswith("seed ")), None)


def main() -> int:
    chosen = [mutant for mutant in MUTANTS if os.environ.get("ONLY", "") in mutant.name]
    survivors = 0
    with tempfile.TemporaryDirectory() as folder:
        for mutant in chosen:
            failure = catch(build(mutant, Path(folder), sys.argv[1], sys.argv[2:]))
            survivors += failure is None
            print(f"{mutant.name}\n    {failure or 'NOT CAUGHT'}", flush=True)
    print(f"{len(chosen) - survivors} caught, {survivors} not caught")
    return 1 if survivors or not chosen else 0


if __name__ == "__main__":
    sys.exit(main())
