/* question.h: one blocking call of a store_client, for the files of this folder. */
#ifndef PENSTOCK_QUESTION_H
#define PENSTOCK_QUESTION_H

#include "redis/net/handshake.h"

/* It must be safe to ask twice. */
struct question {
    /* Appends the commands, and returns how many. */
    size_t (*add)(const struct handshake *handshake, const void *about, struct buf *out);
    /* False if the values make no sense. Their texts last until store_client_forget(). May be NULL. */
    bool (*take)(const struct handshake *handshake, struct resp_values values, void *about);
    void *about;
};

enum penstock_status store_client_ask(struct store_client *client, uint32_t shard, struct question question,
                                      struct penstock_error *error);
void store_client_forget(struct store_client *client);

#endif
