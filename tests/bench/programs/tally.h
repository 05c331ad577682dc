/* tally.h: how a program under measurement is told what to do, and shows what it did. Its settings are BENCH_*
 * variables. For each job it writes the time into that job's slot of a shared file, and adds one to a count there. */
#ifndef BENCH_TALLY_H
#define BENCH_TALLY_H

#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

struct tally {
    _Alignas(64) _Atomic uint64_t count;
    _Alignas(64) uint32_t stamps[]; /* The low bits of the wall clock in microseconds, made odd. */
};

static inline void require(int condition, const char *what)
{
    if (condition)
        return;
    fprintf(stderr, "failed: %s\n", what);
    exit(1);
}

static inline const char *setting(const char *name)
{
    const char *value = getenv(name);
    require(value != NULL, name);
    return value;
}

static inline int64_t setting_number(const char *name)
{
    return strtoll(setting(name), NULL, 10);
}

static inline int64_t now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static inline void sleep_until(int64_t time_us)
{
    struct timespec until = {.tv_sec = time_us / 1000000, .tv_nsec = time_us % 1000000 * 1000};
    if (time_us > now_us())
        clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &until, NULL);
}

static inline struct tally *tally_open(void)
{
    int file = open(setting("BENCH_TALLY"), O_RDWR);
    require(file >= 0, "open the tally");
    void *tally = mmap(NULL, (size_t)lseek(file, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    require(tally != MAP_FAILED, "map the tally");
    close(file);
    return tally;
}

/* A job's id is its number. */
static inline void tally_add(struct tally *tally, const char *id)
{
    tally->stamps[strtoul(id, NULL, 10)] = (uint32_t)now_us() | 1;
    tally->count++;
}

#endif
