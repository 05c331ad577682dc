#include "admin/api_routes.h"

#define COMMON " job tenant id reason error search since until "
#define FILTERS COMMON "cause seen "
#define DECISION                                                                                                       \
    FILTERS                                                                                                            \
    "action entries all limit through rate dry_run background note payload payload_hex set_id set_tenant output "

const struct api_route api_routes[] = {
    {"GET", "session", "", api_get_session, DESK_NONE, .role = ROLE_VIEWER},
    {"GET", "status", "", api_get_status, DESK_FLEET, .role = ROLE_VIEWER},
    {"GET", "ages", "", api_get_ages, DESK_FLEET, .role = ROLE_VIEWER},
    {"GET", "schedules", "", api_get_schedules, DESK_FLEET, .role = ROLE_VIEWER},
    {"GET", "tasks", "", api_get_tasks, DESK_FLEET, .role = ROLE_VIEWER},
    {"GET", "audit", COMMON "entry by action before limit ", api_get_audit, DESK_ENTRIES, .role = ROLE_VIEWER},
    {"GET", "explain", " job tenant id ", api_get_explain, DESK_ENTRIES, .role = ROLE_VIEWER},
    {"GET", "dead", FILTERS "after limit ", api_get_entries, DESK_ENTRIES, ROLE_VIEWER, .queue = TOPIC_DEAD},
    {"GET", "dead/summary", FILTERS, api_get_summary, DESK_ENTRIES, ROLE_VIEWER, .queue = TOPIC_DEAD},
    {"GET", "dead/*", "", api_get_entry, DESK_ENTRIES, ROLE_VIEWER, .queue = TOPIC_DEAD},
    {"GET", "review", FILTERS "after limit ", api_get_entries, DESK_ENTRIES, ROLE_VIEWER, .queue = TOPIC_REVIEW},
    {"GET", "review/summary", FILTERS, api_get_summary, DESK_ENTRIES, ROLE_VIEWER, .queue = TOPIC_REVIEW},
    {"GET", "review/*", "", api_get_entry, DESK_ENTRIES, ROLE_VIEWER, .queue = TOPIC_REVIEW},
    {"POST", "dead", DECISION, api_post_decision, DESK_BULK, ROLE_OPERATOR, .queue = TOPIC_DEAD},
    {"POST", "review", DECISION, api_post_decision, DESK_BULK, ROLE_APPROVER, .queue = TOPIC_REVIEW},
    {"POST", "tasks/*/stop", "", api_post_stop, DESK_FLEET, .role = ROLE_APPROVER},
    {"POST", "pause", " kind name note ", api_post_pause, DESK_FLEET, .role = ROLE_OPERATOR},
    {"POST", "resume", " kind name note ", api_post_resume, DESK_FLEET, .role = ROLE_OPERATOR},
    {"POST", "events", " workflow id tenant step note ", api_post_event, DESK_ENTRIES, ROLE_OPERATOR, .raw_body = true},
    {"POST", "cancel", " job id tenant note ", api_post_cancel, DESK_ENTRIES, .role = ROLE_OPERATOR},
    {"POST", "results", " job id tenant outcome output ", api_post_result, DESK_FLEET, .role = ROLE_OPERATOR},
};
const size_t api_route_count = COUNT_OF(api_routes);
