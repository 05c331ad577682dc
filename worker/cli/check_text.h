/* check_text.h: the report of `penstock check`, for people. */
#ifndef PENSTOCK_CHECK_TEXT_H
#define PENSTOCK_CHECK_TEXT_H

#include <jansson.h>

/* Takes what `check --json` prints. */
void check_print(const json_t *report);

#endif
