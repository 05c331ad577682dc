/* embedded_folder.h: where a supervisor keeps its Redis socket, and its broker's address for other commands. */
#ifndef PENSTOCK_EMBEDDED_FOLDER_H
#define PENSTOCK_EMBEDDED_FOLDER_H

#include "cli/embedded.h"

struct embedded_folder {
    char path[64], socket[96], address[96];
    int lock; /* The address file while this process owns the folder, else -1. */
};

/* Makes the folder, or takes over one whose supervisor has died. */
enum penstock_status embedded_folder_claim(struct embedded_folder *folder, const char *config_file,
                                           struct penstock_error *error);
/* From now on, embedded_find() succeeds. */
enum penstock_status embedded_folder_announce(const struct embedded_folder *folder, const char *kafka,
                                              struct penstock_error *error);
void embedded_folder_remove(struct embedded_folder *folder);

#endif
