/* main.c: runs seeds, says what they covered, and shows the trace of one that fails. */
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/switches.h"
#include "tests/sim/sim.h"

#define USAGE                                                                                                          \
    "usage: sim COUNT [FIRST]   runs COUNT seeds, from 1 or FIRST, and stops at the first that fails\n"                \
    "       sim all COUNT [FIRST]  goes on, with one line for each that fails\n"                                       \
    "       sim fixed           runs a few hundred, which must cover everything\n"                                     \
    "       sim digest COUNT    prints a digest of the cores' effects in each seed\n"                                  \
    "       sim trace SEED      shows all that happens in one\n"                                                       \
    "Seeds above 1000000 have batches. A tenth as many of those are run after any others.\n"                           \
    "In the environment, TIGHT=1 makes the core's bounds tiny, and MUTANT=name breaks one of its rules.\n"             \
    "WITH='shards split' passes over the seeds that lack any of those; world.c has the words.\n"
#define FIXED_SEEDS 400

struct switches switches;

/* Seeds that `sim fixed` runs besides. A change to what is drawn gives them other stories. */
static const uint64_t once_failed[] = {
    5541,   /* A lane's doubt must outlast the flattening of a checkpoint, */
    7909,   /* and a late result must not send a run on by a second list of steps. */
    13738,  /* A late result's record must outlast the job that went on in its place, even once it is published. */
    48345,  /* A reconciler that hangs takes all the room for parked jobs, so a pending job goes to review unasked. */
    64021,  /* Merged ranges take in a job that ended under an earlier owner, and its record then expires. */
    404702, /* An unmatched job is redriven after its other copy has run as another job type. */
};

static uint64_t tallies[TALLY_COUNT];
static unsigned passed, failed;
static bool digesting;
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
    sim = (struct sim){.seed = seed, .tallies = tallies, .digesting = digesting, .tracing = tracing, .focus = focus};
    sim.wanted = getenv("WITH");
    sim_run(&sim);
    return &sim;
}

static void try_seed(uint64_t seed, bool explain)
{
    const struct sim *sim = run(seed, TRACE_NONE, 0);
    if (sim->failure[0] == '\0') {
        passed += !sim->skipped;
        return;
    }
    failed++;
    if (explain) {
        sim = run(seed, TRACE_FOCUS, sim->focus);
        printf("That is what bears on the failure; `make sim TRACE=%llu` shows everything.\n",
               (unsigned long long)seed);
    }
    printf("seed %llu failed: %s\n", (unsigned long long)seed, sim->failure);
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
    for (uint64_t seed = 1; seed <= FIXED_SEEDS && failed == 0; seed++)
        try_seed(seed, true);
    for (uint64_t seed = 1; seed <= FIXED_SEEDS / 10 && failed == 0; seed++)
        try_seed(BUNDLE_SEEDS + seed, true);
    for (size_t i = 0; i < COUNT_OF(once_failed) && failed == 0; i++)
        try_seed(once_failed[i], true);
    if (failed == 0 && print_tallies() > 0) {
        printf("Something that is counted above never happened.\n");
        failed++;
    }
}

int main(int argc, char **argv)
{
    /* Each seed takes and frees megabytes, and a third of the time went on giving them back to the kernel. */
    (void)mallopt(M_MMAP_THRESHOLD, 32 << 20);
    (void)mallopt(M_TRIM_THRESHOLD, 1 << 30);
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    (void)sigaction(SIGABRT, &(struct sigaction){.sa_handler = say_last_words, .sa_flags = (int)SA_RESETHAND}, NULL);
    switches = (struct switches){getenv("MUTANT"), getenv("TIGHT") != NULL};
    bool all = argc > 2 && strcmp(argv[1], "all") == 0;
    int64_t count = 0;
    int64_t first = 1;
    if (argc == 2 && strcmp(argv[1], "fixed") == 0) {
        run_fixed();
    } else if (argc == 3 && strcmp(argv[1], "trace") == 0 && bytes_to_int(bytes_of(argv[2]), &first)) {
        return run((uint64_t)first, TRACE_ALL, 0)->failure[0] != '\0';
    } else if (argc == 3 && strcmp(argv[1], "digest") == 0 && bytes_to_int(bytes_of(argv[2]), &count)) {
        digesting = true;
        for (int64_t seed = 1; seed <= count; seed++)
            printf("%lld %016llx\n", (long long)seed, (unsigned long long)run((uint64_t)seed, TRACE_NONE, 0)->effects);
        return 0;
    } else if (argc > 1 && argc < 4 + all && bytes_to_int(bytes_of(argv[1 + all]), &count) &&
               (argc == 2 + all || bytes_to_int(bytes_of(argv[2 + all]), &first))) {
        for (int64_t i = 0; i < count && (all || failed == 0); i++)
            try_seed((uint64_t)(first + i), !all);
        for (int64_t i = 0; i < count / 10 && first <= BUNDLE_SEEDS && (all || failed == 0); i++)
            try_seed((uint64_t)(BUNDLE_SEEDS + first + i), !all);
        if (all || failed == 0)
            (void)print_tallies();
    } else {
        (void)fputs(USAGE, stderr);
        return 2;
    }
    printf("%u passed, %u failed\n", passed, failed);
    return failed > 0;
}
