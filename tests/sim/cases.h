/* cases.h: seeds in which a fault that the core once had shows, if it is put back. */
#ifndef PENSTOCK_SIM_CASES_H
#define PENSTOCK_SIM_CASES_H

#include <stdint.h>

static const struct {
    uint64_t seed;
    const char *name;
} cases[] = {
    {1821, "absent, judged by the clock of the Redis before a failover"},
    {978, "a key released while a doubted attempt still runs"},
    {690, "a redrive that meets another copy's live record"},
    {6791, "a redrive over another copy's unknown attempt"},
    {387, "an ending planned before Redis lost the record"},
    {200, "a lost batch that arrives after a later one"},
    {139, "failing jobs that fill a lane that is behind"},
    {44, "a job that bounces between two workers' clocks"},
    {74027, "a former owner's result, written over a record that was rolled back"},
    {90584, "a queue timeout that releases a key while a doubted attempt runs"},
    {43, "an entry filed by a worker that has lost the partition"},
};

#endif
