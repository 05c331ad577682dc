/* Built as C and as C++ against an installed penstock. It writes each job's id to a file. */
#include <penstock.h>
#include <stdio.h>
#include <string.h>

static enum penstock_outcome note(penstock_job *job, void *file)
{
    fprintf((FILE *)file, "%s\n", penstock_job_text(job, PENSTOCK_ID).data);
    return fflush((FILE *)file) == 0 ? PENSTOCK_DONE : PENSTOCK_UNKNOWN;
}

int main(int argc, char **argv)
{
    FILE *file = fopen("noted", "a");
    if (file == NULL)
        return 1;
    struct penstock_handler handler = PENSTOCK_HANDLER(.type = "charge", .run = note, .user = file);
    int status = strcmp(penstock_version(), PENSTOCK_VERSION) == 0 ? penstock_main(argc, argv, &handler, 1) : 1;
    fclose(file);
    return status;
}
