/* view.h: an entry as a person sees it. */
#ifndef PENSTOCK_VIEW_H
#define PENSTOCK_VIEW_H

#include "ops/audit.h"

/* See enum ops_detail. */
json_t *view_entry(const struct config *config, const struct ledger *ledger, const struct entry *entry,
                   enum ops_detail detail);
void view_set_key(json_t *object, const struct policy *policy, struct bytes type, struct bytes tenant, struct bytes id);
/* Why a job ends in this way, as a sentence. */
const char *view_reason(enum reason reason);

#endif
