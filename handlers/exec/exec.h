/* exec.h: the `exec` handler: a job is a process, and its exit status is the outcome. */
#ifndef PENSTOCK_EXEC_H
#define PENSTOCK_EXEC_H

#include "penstock.h"

/* Each is a program and its arguments, then NULL. */
struct exec_options {
    const char *const *command;
    const char *const *reconcile_command; /* May be NULL. */
};

/* The options are copied. The caller sets `type`. */
struct penstock_handler exec_handler_new(const struct exec_options *options);
/* Once all its calls have finished. */
void exec_handler_free(struct penstock_handler *handler);

#endif
