/* parameters.h: a route's parameters. A bad one is noted in the call, which the route checks once it has read all. */
#ifndef PENSTOCK_PARAMETERS_H
#define PENSTOCK_PARAMETERS_H

#include "admin/api_routes.h"

#define NAME_SHOWN_MAX 64 /* Of an unknown parameter's name, in an error. */

void parameter_wrong(struct api_call *call, const char *name, const char *expected);

/* One that is not given is absent, false or 0. */
struct bytes parameter_text(struct api_call *call, const char *name);
struct bytes parameter_required(struct api_call *call, const char *name);
bool parameter_flag(struct api_call *call, const char *name);
int64_t parameter_count(struct api_call *call, const char *name);
int64_t parameter_time(struct api_call *call, const char *name);
/* This one is -1 if it is not given. */
int64_t parameter_duration(struct api_call *call, const char *name);
/* The visitor, with `note`. */
struct ops_actor parameter_actor(struct api_call *call);

#endif
