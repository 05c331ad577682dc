/* status_json.h: the fleet, and the story of one operation or run, as --json and the API show them. */
#ifndef PENSTOCK_STATUS_JSON_H
#define PENSTOCK_STATUS_JSON_H

#include "ops/jobs/job_results.h"
#include "ops/status/status_results.h"
#include "ops/stored/fields.h"

json_t *fleet_status_json(const struct fleet_status *fleet);
json_t *fleet_ages_json(const struct fleet_ages *ages);
json_t *pause_result_json(const struct pause_result *result);
json_t *explanation_json(const struct explanation *explanation);

json_t *cancel_result_json(const struct cancel_result *result);
json_t *post_result_json(const struct post_result *result);

#endif
