/* world.c: the run's memory, its queue of events and its trace. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/sim/models/models.h"

#define CHUNK_SIZE 65536
#define ORDER_BITS 24 /* Events of one millisecond run in the order in which they were made. */

struct chunk {
    struct chunk *next;
    size_t used, size;
    max_align_t data[];
};

struct event {
    struct heap_node node;
    event_fn *run;
    struct process *process;
    void *data;
    struct event *next_spare;
};

void *sim_alloc(struct sim *sim, size_t size)
{
    size = (size + _Alignof(max_align_t)) & ~(_Alignof(max_align_t) - 1);
    struct chunk *chunk = sim->memory;
    if (chunk == NULL || chunk->used + size > chunk->size) {
        size_t room = size > CHUNK_SIZE ? size : CHUNK_SIZE;
        chunk = xmalloc(sizeof *chunk + room);
        *chunk = (struct chunk){.next = sim->memory, .size = room};
        sim->memory = chunk;
    }
    void *memory = (char *)chunk->data + chunk->used;
    chunk->used += size;
    return memset(memory, 0, size);
}

struct bytes sim_keep(struct sim *sim, struct bytes bytes)
{
    if (bytes.data != NULL)
        bytes.data = memcpy(sim_alloc(sim, bytes.size + 1), bytes.data, bytes.size);
    return bytes;
}

const char *sim_text(struct sim *sim, const char *format, ...)
{
    char text[512];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(text, sizeof text, format, args);
    va_end(args);
    return sim_keep(sim, bytes_of(text)).data;
}

void sim_at(struct sim *sim, int64_t time, event_fn *run, struct process *process, void *data)
{
    struct event *event = sim->spare_events;
    if (event != NULL)
        sim->spare_events = event->next_spare;
    else
        event = sim_alloc(sim, sizeof *event);
    *event = (struct event){.run = run, .process = process, .data = data};
    int64_t order = (int64_t)(sim->event_count++ % (1U << ORDER_BITS));
    heap_set(&sim->events, &event->node, max64(time, sim->now) << ORDER_BITS | order);
}

int64_t sim_latency(struct sim *sim)
{
    if (mishap(sim, FAULT_SLOW))
        return draw(sim, 10, chance(sim, sim->plot == PLOT_EXPIRY ? 50 : 15) ? 4 * SECOND : 300);
    return draw(sim, 0, 3);
}

void sim_fail(struct sim *sim, const struct op *op, const char *format, ...)
{
    if (sim->failure[0] != '\0')
        return;
    va_list args;
    va_start(args, format);
    (void)vsnprintf(sim->failure, sizeof sim->failure, format, args);
    va_end(args);
    sim->focus = op != NULL ? op->number : 0;
    sim->finished = true;
    TRACE(sim, NULL, op, "FAILED: %s", sim->failure);
}

static bool in_focus(const struct sim *sim, const struct op *op)
{
    if (op->number == sim->focus || (op->behind != NULL && op->behind->number == sim->focus) ||
        (op->twin != NULL && op->twin->number == sim->focus))
        return true;
    for (size_t i = 0; op->run != NULL && i < SIM_TYPES_MAX; i++)
        if (op->run[i] != NULL && op->run[i]->number == sim->focus)
            return true;
    return false;
}

void sim_print(struct sim *sim, const struct process *process, const struct op *op, const char *format, ...)
{
    if (op != NULL && sim->tracing == TRACE_FOCUS && !in_focus(sim, op))
        return;
    printf("%9.3f %-5s ", in_seconds(sim->now), process != NULL ? process->name : "");
    if (op != NULL)
        printf("%s/%s/%s: ", op->type != NULL ? op->type->name : "-", tenant_names[op->tenant], op->id);
    va_list args;
    va_start(args, format);
    vprintf(format, args);
    va_end(args);
    putchar('\n');
}

void sim_step(struct sim *sim)
{
    int64_t key = heap_first_key(&sim->events);
    sim->now = key >> ORDER_BITS;
    struct event *first = CONTAINER_OF(heap_first(&sim->events), struct event, node);
    heap_remove(&sim->events, &first->node);
    struct process *process = first->process;
    if (process != NULL && process->core != NULL && process->frozen_until > sim->now) {
        heap_set(&sim->events, &first->node, process->frozen_until << ORDER_BITS | key % (1U << ORDER_BITS));
        return;
    }
    struct event event = *first;
    first->next_spare = sim->spare_events;
    sim->spare_events = first;
    if (process == NULL) {
        event.run(sim, NULL, event.data);
    } else if (process->core != NULL) {
        process_set_time(sim, process);
        event.run(sim, process, event.data);
        process_wake(sim, process, sim->now);
    }
}

void sim_free_memory(struct sim *sim)
{
    heap_free(&sim->events);
    while (sim->memory != NULL) {
        struct chunk *chunk = sim->memory;
        sim->memory = chunk->next;
        free(chunk);
    }
}
