/* vet.h: whether an action suits an entry, and the decision that it comes to. No I/O. */
#ifndef PENSTOCK_VET_H
#define PENSTOCK_VET_H

#include "ops/entry.h"

struct vetting {
    const char *code; /* NULL if it suits, else "late" or "unsuitable". */
    struct penstock_error why;
    bool renamed; /* It will run as a new operation, which is: */
    struct buf type, tenant, id;
};

/* `vetting` starts as {0} and can be used again. */
bool vet(struct vetting *vetting, const struct policy *policy, const struct ops_request *request,
         const struct entry *entry, int64_t now);
void vetting_free(struct vetting *vetting);
/* The audit record for what vet() has just passed. */
json_t *vet_decision(const struct vetting *vetting, const struct ops_request *request, const struct entry *entry,
                     int64_t now);
/* The audit record for the end of the entry's time in review. */
json_t *vet_timeout(const struct policy *policy, const struct entry *entry, int64_t now);

#endif
