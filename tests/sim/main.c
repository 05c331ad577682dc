/* main.c: runs seeds, says what they covered, and shows the trace of one that fails. */
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/switches.h"
#include "tests/sim/sim.h"

#define USAGE                                                                                                          \
    "usage: sim COUNT [FIRST]         runs COUNT seeds, from 1 or FIRST, and stops at the first that fails\n"          \
    "       sim all COUNT [FIRST]     goes on, with one line for each that fails\n"                                    \
    "       sim digest COUNT [FIRST]  prints a digest of the cores' effects in each seed\n"                            \
    "       sim fixed                 runs a few hundred, which must cover everything\n"                               \
    "       sim trace SEED            shows all that happens in one\n"                                                 \
    "Seeds above 1000000 have batches, and above 2000000 a live limit. Lower ones bring a tenth as many of each.\n"    \
    "In the environment, TIGHT=1 makes the core's bounds tiny, and MUTANT=name breaks a rule.\n"                       \
    "WITH='shards split' passes over the seeds that lack any of those; run.c has the words.\n"
#define FIXED_SEEDS 400

struct switches switches;

/* Seeds that `sim fixed` runs besides. A change to what is drawn gives them other stories. */
static const uint64_t once_failed[] = {
    5541,    /* A lane's doubt must outlast the flattening of a checkpoint, */
    7909,    /* and a late result must not send a run on by a second list of steps. */
    13738,   /* A late result's record must outlast the job that went on in its place, even once it is published. */
    48345,   /* A reconciler that hangs takes all the room for parked jobs, so a pending job goes to review unasked. */
    58356,   /* A second copy runs as the other job type after the first copy's record is lost. */
    64021,   /* Merged ranges take in a job that ended under an earlier owner, and its record then expires. */
    95420,   /* A call that hangs has the only slot, so a pending job goes to review unasked. */
    97569,   /* With `keep: off`, a job would run after its ending was stored without an answer. */
    139673,  /* A result comes just after two cursors have become one, and commits fail until a rebalance. */
    208859,  /* After a loss, a redrive replaces another copy's claim, and both have been granted. */
    404702,  /* An unmatched job is redriven after its other copy has run as another job type. */
    411355,  /* A worker is still cut off from Kafka after the last fault has begun, so it cannot ask about a job. */
    414620,  /* A pending job gets a second entry by a person's verdict, long after its last call. */
    510850,  /* A job's second copy supersedes another job once the doubt about the first is lifted. */
    512415,  /* A job that crashes its worker leaves a pending job without an owner, after the other faults. */
    534417,  /* Rebalances copy a job that waits long, and the copies must meet again. */
    574810,  /* Two copies of a strict job are read while its dead letter is unsent. */
    607925,  /* Ordered visitors wait out a doubt, and must leave room for a pending job to be asked about. */
    619160,  /* A frozen worker doubts a job that the next owner has dropped as superseded. */
    766635,  /* A worker that is cut off from Kafka keeps trying to file a record that the next owner has run. */
    774705,  /* With `keep: off`, a running job is cancelled, and so cannot get a record before a rebalance. */
    1701974, /* A worker that has lost the partition finds that the next owner has dropped its job as superseded. */
    1706854, /* With `keep: off`, two copies run as two job types, and the first is then retried. */
    1752438, /* A cancelled job's doubt is lifted, and its second copy then supersedes another job. */
    1903662, /* A second payload goes to review as a conflict, and the first is then superseded. */
    1908022, /* The latest copy of a job sees the claim of an earlier copy, which is then taken back. */
    2520323, /* A worker hears of a live cap while Redis is away, and has only asked whether it is back. */
    2530630, /* The latest copy of a job has seen the record of an earlier copy, which is then superseded. */
    3028010, /* A cancelled job has two payloads, and the later one, behind its key, is in doubt. */
};

/* And these it runs with tight bounds. */
static const uint64_t once_failed_tight[] = {
    25255,   /* A former owner takes back its claim after Redis has lost the next owner's `done`. */
    193707,  /* A former owner's take arrives after the entry, and is not the redrive's grant. */
    301831,  /* A copy carries an unsent `done`, and Redis then loses the record. */
    614434,  /* A worker wakes from a freeze, and would hand over a record that the next owner has run. */
    628730,  /* A redriven job that has no record goes through the wait topic, and may have run as another type. */
    652260,  /* The latest copy of a job finds that an earlier copy's `superseded` ending is still unsent. */
    656165,  /* A pending job with no reconciler is recalled, and its writer's clock is behind. */
    707735,  /* A pending job's time has run from a doubt, so its permit is free before its attempt's time is up. */
    837612,  /* A worker's clock is ahead, and the record of a job's other type still exists. */
    938500,  /* A worker that has lost the partition doubts a second payload after Redis was flushed. */
    957137,  /* A log is replaced, and exactly one new job has run with `keep: off`. */
    1303115, /* With `keep: off`, a crash loses a result, and a deploy then removes the job type. */
    3035502, /* A job's second copy supersedes another job, and its third comes after it has ended. */
    3038815, /* Rebalances come while Redis is away, each with parked jobs in memory. */
};

static enum { MODE_FIRST_FAILURE, MODE_ALL, MODE_DIGEST } mode;
static uint64_t tallies[TALLY_COUNT];
static unsigned passed, failed;
static char last_words[96];

static void say_last_words(int number)
{
    if (write(STDERR_FILENO, last_words, strlen(last_words)) < 0)
        _exit(1);
    (void)raise(number);
}

static struct sim *run(uint64_t seed, enum tracing tracing, uint32_t focus)
{
    static struct sim sim;
    (void)snprintf(last_words, sizeof last_words, "seed %llu crashed; `make sim TRACE=%llu` shows how\n",
                   (unsigned long long)seed, (unsigned long long)seed);
    sim = (struct sim){.seed = seed, .tallies = tallies, .tracing = tracing, .focus = focus};
    sim.digesting = mode == MODE_DIGEST;
    sim.wanted = getenv("WITH");
    sim_run(&sim);
    return &sim;
}

static void try_seed(uint64_t seed)
{
    if (mode == MODE_FIRST_FAILURE && failed > 0)
        return;
    const struct sim *sim = run(seed, TRACE_NONE, 0);
    if (mode == MODE_DIGEST)
        printf("%llu %016llx\n", (unsigned long long)seed, (unsigned long long)sim->effects);
    if (sim->failure[0] == '\0') {
        passed += !sim->skipped;
        return;
    }
    failed++;
    if (mode == MODE_FIRST_FAILURE) {
        sim = run(seed, TRACE_FOCUS, sim->focus);
        printf("That is what bears on the failure; `make sim TRACE=%llu` shows everything.\n",
               (unsigned long long)seed);
    }
    printf("seed %llu failed: %s\n", (unsigned long long)seed, sim->failure);
}

static void try_seeds(uint64_t count, uint64_t first)
{
    for (uint64_t i = 0; i < count; i++)
        try_seed(first + i);
    for (uint64_t i = 0; i < count / 10 && first <= BUNDLE_SEEDS; i++) {
        try_seed(BUNDLE_SEEDS + first + i);
        try_seed(LIVE_CAP_SEEDS + first + i);
    }
}

/* Returns how many things never happened. */
static unsigned print_tallies(void)
{
#define TALLY_TEXT(name, text) text,
    static const char *const texts[] = {TALLIES(TALLY_TEXT)};
    unsigned missing = 0;
    for (size_t i = 0; i < TALLY_COUNT; i++) {
        printf("%10llu %-22s%s", (unsigned long long)tallies[i], texts[i],
               i % 3 == 2 || i + 1 == TALLY_COUNT ? "\n" : "");
        missing += tallies[i] == 0;
    }
    return missing;
}

static void run_fixed(void)
{
    try_seeds(FIXED_SEEDS, 1);
    for (size_t i = 0; i < COUNT_OF(once_failed); i++)
        try_seed(once_failed[i]);
    switches.tight = true;
    for (size_t i = 0; i < COUNT_OF(once_failed_tight); i++)
        try_seed(once_failed_tight[i]);
    if (failed == 0 && print_tallies() > 0) {
        printf("Something that is counted above never happened.\n");
        failed++;
    }
}

static bool read_number(const char *text, uint64_t *out)
{
    int64_t number;
    if (!bytes_to_int(bytes_of(text), &number) || number < 0)
        return false;
    *out = (uint64_t)number;
    return true;
}

/* False if the arguments are not COUNT [FIRST]. */
static bool run_range(int argc, char **argv)
{
    uint64_t count, first = 1;
    if (argc < 1 || argc > 2 || !read_number(argv[0], &count) || (argc == 2 && !read_number(argv[1], &first)))
        return false;
    try_seeds(count, first);
    if (mode != MODE_FIRST_FAILURE || failed == 0)
        (void)print_tallies();
    return true;
}

int main(int argc, char **argv)
{
    /* Each seed takes and frees megabytes, and a third of the time went on giving them back to the kernel. */
    (void)mallopt(M_MMAP_THRESHOLD, 32 << 20);
    (void)mallopt(M_TRIM_THRESHOLD, 1 << 30);
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    (void)sigaction(SIGABRT, &(struct sigaction){.sa_handler = say_last_words, .sa_flags = (int)SA_RESETHAND}, NULL);
    switches = (struct switches){getenv("MUTANT"), getenv("TIGHT") != NULL};

    const char *command = argc > 1 ? argv[1] : "";
    uint64_t seed;
    if (argc == 3 && strcmp(command, "trace") == 0 && read_number(argv[2], &seed))
        return run(seed, TRACE_ALL, 0)->failure[0] != '\0';
    mode = strcmp(command, "all") == 0 ? MODE_ALL : strcmp(command, "digest") == 0 ? MODE_DIGEST : MODE_FIRST_FAILURE;
    int skipped = mode == MODE_FIRST_FAILURE ? 1 : 2;
    if (argc == 2 && strcmp(command, "fixed") == 0) {
        run_fixed();
    } else if (!run_range(argc - skipped, argv + skipped)) {
        (void)fputs(USAGE, stderr);
        return 2;
    }
    printf("%u passed, %u failed\n", passed, failed);
    return failed > 0;
}
