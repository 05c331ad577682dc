/* A handler that ignores its deadline, and succeeds once the file named by RELEASE exists. */
#include <stdlib.h>
#include <unistd.h>

#include "penstock.h"

static enum penstock_outcome charge(penstock_job *job, void *release)
{
    (void)job;
    while (access(release, F_OK) != 0)
        usleep(20000);
    return PENSTOCK_DONE;
}

int main(int argc, char **argv)
{
    const struct penstock_handler handler =
        PENSTOCK_HANDLER(.type = "charge", .run = charge, .user = getenv("RELEASE"));
    return handler.user != NULL ? penstock_main(argc, argv, &handler, 1) : 2;
}
