/* penstock.h: run Kafka jobs that must not be lost or done twice.
 *
 * Write a handler, name it in a table, and pass the table to penstock_main(); or embed a worker with
 * penstock_new() and penstock_run(). The library aborts if memory runs out, which loses no job. */
#ifndef PENSTOCK_H
#define PENSTOCK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PENSTOCK_VERSION "0.2.0"
#define PENSTOCK_API __attribute__((visibility("default")))

/* The version of the library that is loaded. */
PENSTOCK_API const char *penstock_version(void);

/* ---- Handlers ---- */

/* One call of a handler or reconciler. It, and all that is read from it, is valid until the call is finished. */
typedef struct penstock_job penstock_job;

enum penstock_outcome {
    PENSTOCK_UNKNOWN = 0,  /* It may have taken effect. From a reconciler: no answer could be had. */
    PENSTOCK_DONE = 1,     /* It took effect. */
    PENSTOCK_REJECTED = 2, /* The business said no. */
    PENSTOCK_RETRY = 3,    /* No effect; it may work later. */
    PENSTOCK_FAILED = 4,   /* No effect; it will not work unchanged. */
    PENSTOCK_DENIED = 5,   /* No effect; credentials, credit or trust are wrong. */
    PENSTOCK_REVIEW = 6,   /* A person should look. */
    PENSTOCK_ABSENT = 7,   /* Reconcilers only: the receiver has no trace of it. */
    PENSTOCK_PENDING = 8,  /* The receiver is still working on it. A handler needs `pending: true` to say so. */
    PENSTOCK_LATER = 9     /* Not an outcome: penstock_job_finish() will give it. */
};

typedef enum penstock_outcome penstock_handler_fn(penstock_job *job, void *user);

enum penstock_handler_flags {
    /* Call it on the worker's own thread and not on the pool. It must not block. */
    PENSTOCK_ASYNC = 1,
    /* `run` and `cancel` are given a batch: see penstock_batch_job(). Without `batch:` it holds one job. */
    PENSTOCK_BATCH = 2
};

struct penstock_handler {
    uint32_t size; /* Set by PENSTOCK_HANDLER. */
    uint32_t flags;
    const char *type; /* A job type with `handler: linked`. */
    penstock_handler_fn *run;
    penstock_handler_fn *reconcile; /* Optional: finds out whether an earlier attempt took effect. */
    /* Optional: called on the worker's thread when penstock_job_cancelled() turns true. It must not block.
     * Another thread may be finishing the job at that moment; `job` stays valid until this returns. */
    void (*cancel)(penstock_job *job, void *user);
    void *user;
};
#define PENSTOCK_HANDLER(...)                                                                                          \
    {                                                                                                                  \
        .size = sizeof(struct penstock_handler), __VA_ARGS__                                                           \
    }

/* `data` is NULL for a key or value that the record does not have. Otherwise a NUL follows the last byte. */
struct penstock_bytes {
    const char *data;
    size_t size;
};

enum penstock_text {
    PENSTOCK_BODY = 0,
    PENSTOCK_IDEMPOTENCY_KEY = 1, /* 32 hex digits; the same for every attempt of an operation. */
    PENSTOCK_TYPE = 2,
    PENSTOCK_ID = 3,
    PENSTOCK_TENANT = 4,
    PENSTOCK_RECORD_KEY = 5,
    PENSTOCK_TOPIC = 6 /* With the partition, offset and timestamp: where the job was first written. */
};

/* Times are milliseconds since 1970. */
enum penstock_number {
    PENSTOCK_ATTEMPT = 0,      /* From 1. A reconciler sees the attempt that it is asked about. */
    PENSTOCK_REMAINING_MS = 1, /* Until this call's deadline; 0 once it has passed. */
    PENSTOCK_DEADLINE = 2,
    PENSTOCK_FIRST_ATTEMPT = 3,
    PENSTOCK_PARTITION = 4,
    PENSTOCK_OFFSET = 5,
    PENSTOCK_TIMESTAMP = 6,
    PENSTOCK_DEGRADED = 7,  /* 1 if the job waited past `degrade_after`: do the cheap version. */
    PENSTOCK_FIRE_TIME = 8, /* A scheduled run's logical time, else 0. */
    PENSTOCK_TARGET = 9     /* Which entry of the job type's route to call, from 0. */
};

PENSTOCK_API struct penstock_bytes penstock_job_text(const penstock_job *job, enum penstock_text which);
PENSTOCK_API int64_t penstock_job_number(const penstock_job *job, enum penstock_number which);
/* The record's headers in order, from index 0. False past the last. */
PENSTOCK_API bool penstock_job_header(const penstock_job *job, size_t index, struct penstock_bytes *name,
                                      struct penstock_bytes *value);
/* True once the deadline has passed or the worker is giving up. Stop soon, and start no new effect. */
PENSTOCK_API bool penstock_job_cancelled(const penstock_job *job);

/* Why it did not work, for the dead letter and the log. Cut at 1 KiB. Leave out secrets and payloads. */
PENSTOCK_API void penstock_job_set_error(penstock_job *job, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* For later steps of a workflow and for the `results` topic. It is copied. The bound is 64 KiB. */
PENSTOCK_API void penstock_job_set_output(penstock_job *job, const void *data, size_t size);
/* Added to the wait before the next attempt. */
PENSTOCK_API void penstock_job_set_retry_after(penstock_job *job, int64_t delay_ms);
/* What the call really used, in place of the job type's `reserve`. A negative amount leaves that one reserved. */
PENSTOCK_API void penstock_job_set_used(penstock_job *job, int64_t tokens, double cost);
/* Holds back this worker's calls to the job's dependency, as when a provider says that its quota is spent. */
PENSTOCK_API void penstock_job_throttle(penstock_job *job, int64_t delay_ms);
/* Ends a call that returns PENSTOCK_LATER. Once, from any thread, even before the handler has returned. */
PENSTOCK_API void penstock_job_finish(penstock_job *job, enum penstock_outcome outcome);

/* The jobs of a batch, from index 0; NULL past the last, and for a job that is no batch. The batch itself has only
 * their type, tenant and deadline, and it alone takes penstock_job_set_used() and penstock_job_throttle().
 * Its outcome holds for all its jobs, unless penstock_job_finish() was called on any of them before the batch ended.
 * Then each has its own, and one that was left out is unknown. */
PENSTOCK_API penstock_job *penstock_batch_job(const penstock_job *batch, size_t index);

/* ---- A whole program ---- */

/* Gives a program every `penstock` command, with these handlers linked in. Returns the exit status. */
PENSTOCK_API int penstock_main(int argc, char **argv, const struct penstock_handler *handlers, size_t count);

/* ---- A worker inside a larger program: no signal handler, no exit, and no port unless `admin.listen` is set ---- */

typedef struct penstock penstock;

/* These are also the commands' exit statuses. */
enum penstock_status { PENSTOCK_OK = 0, PENSTOCK_EFAILED = 1, PENSTOCK_ECONFIG = 2 };

struct penstock_error {
    char message[1024];
};

enum penstock_level { PENSTOCK_DEBUG = 0, PENSTOCK_INFO = 1, PENSTOCK_WARNING = 2, PENSTOCK_ERROR = 3 };

enum penstock_option_flags { PENSTOCK_ACCEPT_CHANGES = 1 /* As `run --accept-changes`. */ };

struct penstock_options {
    uint32_t size; /* Set by PENSTOCK_OPTIONS. */
    uint32_t flags;
    const char *config_file; /* Give this or `config_text`. */
    const char *config_text;
    const struct penstock_handler *handlers; /* Copied. */
    size_t handler_count;
    /* Gets each line, without a newline, from any thread but one at a time. NULL writes to standard error. */
    void (*log)(enum penstock_level level, const char *line, void *user);
    void *log_user;
};
#define PENSTOCK_OPTIONS(...)                                                                                          \
    {                                                                                                                  \
        .size = sizeof(struct penstock_options), __VA_ARGS__                                                           \
    }

struct penstock_message {
    uint32_t size;    /* Set by PENSTOCK_MESSAGE. */
    uint32_t flags;   /* 0. */
    const char *type; /* A job type or a workflow. */
    const char *id;   /* These three are optional. */
    const char *tenant;
    const char *key;
    const void *body;
    size_t body_size;
    int64_t not_before; /* Milliseconds since 1970, or 0. */
};
#define PENSTOCK_MESSAGE(...)                                                                                          \
    {                                                                                                                  \
        .size = sizeof(struct penstock_message), __VA_ARGS__                                                           \
    }

/* Reads and checks the configuration; connects to nothing. On success the caller owns *out. */
PENSTOCK_API enum penstock_status penstock_new(penstock **out, const struct penstock_options *options,
                                               struct penstock_error *error);
/* Runs jobs on the calling thread until penstock_stop(). Call it once. */
PENSTOCK_API enum penstock_status penstock_run(penstock *worker, struct penstock_error *error);
/* Begins a clean stop. From any thread or a signal handler, even before penstock_run(). */
PENSTOCK_API void penstock_stop(penstock *worker);
/* Writes one job and waits until Kafka has it. From any thread but the worker's own, running or not. */
PENSTOCK_API enum penstock_status penstock_enqueue(penstock *worker, const struct penstock_message *message,
                                                   struct penstock_error *error);
/* After penstock_run() has returned. Waits for calls that are still unfinished. Accepts NULL. */
PENSTOCK_API void penstock_free(penstock *worker);

#ifdef __cplusplus
}
#endif
#endif
