#include "core/roster.h"

#include "core/state.h"

#define SLACK_MAX 8 /* Resizing more often than this fragments the heap. */

void roster_tidy(struct roster *roster)
{
    size_t left = 0, kept = 0;
    while (left < roster->count && roster->seats[left].job == NULL)
        left++;
    /* Dropping seats at the front changes no job's number. Closing the gaps between jobs does, so it is put off. */
    bool renumber = roster->count - left > 2 * roster->taken;
    roster->first += left;
    for (size_t i = left; i < roster->count; i++) {
        struct seat seat = roster->seats[i];
        if (renumber && seat.job == NULL)
            continue;
        if (renumber)
            seat.job->seat = roster->first + kept;
        roster->seats[kept++] = seat;
    }
    roster->count = kept;
    if (kept == 0) {
        free(roster->seats);
        *roster = (struct roster){0};
    } else if (roster->capacity > SLACK_MAX * kept || roster->capacity < kept + kept / 4 + 1) {
        roster->capacity = 2 * kept;
        roster->seats = xrealloc(roster->seats, roster->capacity * sizeof *roster->seats);
    }
}

void roster_add(struct roster *roster, struct job *job)
{
    if (roster->count == roster->capacity)
        roster_tidy(roster);
    roster->seats = xgrow(roster->seats, roster->count, &roster->capacity, sizeof *roster->seats);
    roster->shuffled = roster->taken > 0 && (roster->shuffled || job->offset < roster->seats[roster->count - 1].offset);
    job->seat = roster->first + roster->count;
    roster->seats[roster->count++] =
        (struct seat){job, job->offset, .plain = job->range_end == NEVER && !job->inherited && !job->doubted};
    roster->taken++;
}

void roster_replace(struct roster *roster, const struct job *old, struct job *job)
{
    roster->seats[old->seat - roster->first].job = job;
    if (job != NULL)
        job->seat = old->seat;
    else
        roster->taken--;
}
