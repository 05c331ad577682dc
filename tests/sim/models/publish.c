/* publish.c: the records that a worker publishes, on their way to a topic and to the judges. */
#include "tests/sim/judges/judges.h"
#include "tests/sim/models/models.h"
#include "tests/sim/story/story.h"

struct publish {
    struct process *process;
    struct job *job;
    const char *topic;
    int32_t partition;
    struct copy *copy;
    const char *error;
    bool too_large;
    int64_t offset;
};

static bool is_topic(const struct sim *sim, const char *topic, enum own_topic which)
{
    return strcmp(topic, sim->policy->topics[which]) == 0;
}

static bool is_entry(const struct sim *sim, const char *topic)
{
    return is_topic(sim, topic, TOPIC_DEAD) || is_topic(sim, topic, TOPIC_REVIEW);
}

static void store_published(struct sim *sim, struct publish *publish)
{
    struct copy *copy = publish->copy;
    if (is_entry(sim, publish->topic)) {
        struct envelope envelope;
        struct message job;
        (void)envelope_read(&copy->message, &envelope, &job, &sim->space);
        tally(sim, is_topic(sim, publish->topic, TOPIC_DEAD) ? TALLY_DEAD : TALLY_REVIEWS);
        TRACE(sim, NULL, copy->op, "entry %u (from %u) is in %s: %s, applied %s", copy->number, copy->parent.copy,
              publish->topic, reason_name(envelope.reason), envelope.unknown ? "unknown" : "no");
        judge_filed(sim, copy, &envelope);
        operator_notice(sim, copy, &envelope);
    } else if (is_topic(sim, publish->topic, TOPIC_PARKED)) {
        publish->offset = parked_append(sim, copy);
    } else if (is_topic(sim, publish->topic, TOPIC_STATE)) {
        leader_mark(sim, &copy->message);
    } else if (is_topic(sim, publish->topic, TOPIC_AUDIT)) {
        tally(sim, TALLY_LATE_RESULTS);
        for (struct op *op = sim->ops; op != NULL; op = op->previous)
            op->closer.process = op->closer.job == publish->job ? NULL : op->closer.process;
    } else if (copy->op != NULL) {
        if (is_topic(sim, publish->topic, TOPIC_WAIT))
            tally(sim, TALLY_WAITS);
        kafka_append(sim, publish->topic, publish->partition, copy);
    } else {
        for (struct op *op = sim->ops; op != NULL; op = op->previous)
            op->reported = op->reported || bytes_is(copy->message.key, op->id);
    }
}

static void publish_answered(struct sim *sim, struct process *process, void *data)
{
    (void)sim;
    struct publish *publish = data;
    core_published(process->core, publish->job,
                   (struct receipt){publish->error, publish->too_large, .offset = publish->offset});
}

static void publish_arrives(struct sim *sim, struct process *unused, void *data)
{
    struct publish *publish = data;
    struct process *process = publish->process;
    /* It may still have been in the client's queue when the process froze or died. */
    if (process->core == NULL && chance(sim, 50))
        return;
    if (process->core != NULL && process->frozen_until > sim->now && chance(sim, 50)) {
        sim_at(sim, process->frozen_until, publish_arrives, unused, data);
        return;
    }
    bool cut = is_cut_off(sim, process);
    bool fails = cut || mishap(sim, FAULT_PUBLISH);
    if (fails) {
        publish->error = "the broker did not answer";
        tally(sim, TALLY_FAILED_PUBLISHES);
        TRACE(sim, process, publish->copy->op, "is told that publishing to %s failed", publish->topic);
    }
    if (!fails || (!cut && chance(sim, 30))) {
        if (fails)
            tally(sim, TALLY_FALSE_FAILURES);
        store_published(sim, publish);
    }
    sim_at(sim, sim->now + (fails ? draw(sim, 1, 3 * SECOND) : sim_latency(sim)), publish_answered, process, publish);
}

/* Finds out which operation one of the core's records stands for. */
static void identify(struct sim *sim, const struct process *process, const char *topic, struct copy *copy)
{
    struct envelope envelope;
    struct message job;
    struct record record;
    struct op *source = parent_of(sim, copy)->op;
    const char *problem = envelope_read(&copy->message, &envelope, &job, &sim->space);
    if (problem != NULL || !record_unpack(envelope.record, &record)) {
        sim_fail(sim, source, "a record for %s cannot be read back: %s", topic, problem != NULL ? problem : "damaged");
        return;
    }
    copy->redrives = record.redrives;
    bool nameless = source != NULL && (source->type == NULL || envelope.type.size == 0);
    copy->op = nameless ? source : op_named(sim, &envelope);
    if (copy->op == NULL) {
        sim_fail(sim, source, "a record for %s names an operation that nobody asked for", topic);
        return;
    }
    if (envelope.hops == 1 && is_topic(sim, topic, TOPIC_READY))
        tally(sim, TALLY_HANDED_OVER);
    if (copy->op->run != NULL)
        judge_course(sim, copy->op, &envelope);
    if (is_entry(sim, topic))
        judge_entry(sim, process, copy, &envelope, &job);
}

void publish_send(struct sim *sim, struct process *process, const struct effect *effect)
{
    const char *topic = sim_keep(sim, bytes_of(effect->publish.topic)).data;
    struct copy *copy = kafka_copy(sim, &effect->publish.message);
    struct bytes key = copy->message.key;
    copy->message.timestamp = wall_clock(sim, process);
    if (is_entry(sim, topic) || is_topic(sim, topic, TOPIC_READY) || is_topic(sim, topic, TOPIC_WAIT) ||
        (is_topic(sim, topic, TOPIC_PARKED) && bytes_take_prefix(&key, PARKED_JOB_PREFIX) &&
         copy->message.value.data != NULL))
        identify(sim, process, topic, copy);
    else if (kafka_log(sim, topic, 0) != NULL)
        sim_fail(sim, NULL, "a record was published to the user's topic %s", topic);
    struct publish *publish = sim_alloc(sim, sizeof *publish);
    *publish = (struct publish){process, effect->publish.job, topic, effect->publish.partition, .copy = copy};
    publish->too_large = wait_topic_takes_little(sim) && is_topic(sim, topic, TOPIC_WAIT) &&
                         message_header(&parent_of(sim, copy)->message, "penstock-format").data == NULL &&
                         message_header(&copy->message, "penstock-handed-over").data == NULL;
    if (publish->too_large) {
        publish->error = "it is too large";
        sim_at(sim, sim->now + sim_latency(sim), publish_answered, process, publish);
        return;
    }
    sim_at(sim, sim->now + sim_latency(sim), publish_arrives, NULL, publish);
}
