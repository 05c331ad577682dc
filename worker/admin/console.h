/* console.h: the web console's files, which are built into the program. They hold no data; that comes from the API. */
#ifndef PENSTOCK_CONSOLE_H
#define PENSTOCK_CONSOLE_H

#include "admin/request.h"

page_fn console_serve;

#endif
