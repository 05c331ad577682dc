/* memory.c: the judge of what a worker holds, by its own gauges. */
#include "tests/sim/judges/judges.h"
#include "tests/sim/models/models.h"
#include "tests/sim/story/story.h"

bool judge_gauges(struct sim *sim, struct process *process)
{
    process_set_time(sim, process);
    struct report *report = core_report(process->core);
    /* A handler that overruns keeps the record that it was given, while the job goes on with a copy. */
    uint32_t overruns =
        (uint32_t)min64(process->overruns, (int64_t)sim->policy->slots * (has_bundles(sim) ? SIM_BUNDLE_MAX : 1));
    /* Parked jobs have an eighth on top. */
    uint32_t visitors = sim->controls ? visitors_max(sim) : 0;
    int64_t most_bytes = sim->policy->buffer_bytes + (sim->controls ? sim->policy->buffer_bytes / 8 + 4096 : 0);
    if (report->buffer_jobs > sim->policy->buffer_jobs + overruns + visitors || report->buffer_bytes > most_bytes)
        sim_fail(sim, NULL, "%s holds %u jobs of %lld bytes, more than its buffer", process->name, report->buffer_jobs,
                 (long long)report->buffer_bytes);
    bool idle = report->buffer_jobs == 0 && report->buffer_bytes == 0 && report->running == 0 &&
                report->lane_count == 0 && process->calls == 0;
    for (size_t i = 0; i < report->dependency_count; i++)
        idle = idle && report->dependencies[i].running == 0;
    DETAIL(sim, process, NULL, "holds %u jobs in %zu lanes, %u running", report->buffer_jobs, report->lane_count,
           report->running);
    report_free(report);
    return idle;
}
