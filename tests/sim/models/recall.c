/* recall.c: what the workers tell each other, through the state topic, about jobs that are in the wait topic. */
#include "tests/sim/models/models.h"

#define FOLLOW_MS 500 /* How often a worker looks there. */

void recall_hear(struct sim *sim, struct process *process, void *data)
{
    (void)data;
    core_hear_recall(process->core, sim->recall);
}

void recall_tell(struct sim *sim, struct process *process)
{
    struct recall news = core_take_recall(process->core);
    if ((news.away_until_wall == 0 && news.asked_wall == 0) || is_cut_off(sim, process))
        return;
    if (news.away_until_wall != 0)
        sim->recall.away_until_wall = news.away_until_wall;
    if (news.asked_wall != 0) {
        sim->recall.asked_wall = news.asked_wall;
        TRACE(sim, process, NULL, "asks for a recall");
    }
    for (size_t i = 0; i < sim->host_count; i++)
        if (sim->hosts[i].process != NULL)
            sim_at(sim, sim->now + draw(sim, 1, FOLLOW_MS), recall_hear, sim->hosts[i].process, NULL);
}
