/* keys.h: every key that the file may have, as one tree. It finds misspellings before anything is read, says which
 * values are secret, and says what a reload may change. */
#ifndef PENSTOCK_KEYS_H
#define PENSTOCK_KEYS_H

#include "config/reader.h"

enum key_flags {
    KEY_NAMED = 1,   /* A map from the user's names to maps of `keys`. */
    KEY_LISTED = 2,  /* A list of maps of `keys`. */
    KEY_OR_WORD = 4, /* One word can stand in place of the map. */
    KEY_SECRET = 8,  /* These two also hold for all below it. */
    KEY_RELOADS = 16
};

struct key {
    const char *name; /* NULL ends a table. */
    unsigned flags;
    const struct key *keys; /* NULL: its reader judges what it holds. */
};

extern const struct key keys_top[];

/* Refuses unknown keys and wrong shapes, expands variables and marks secrets. */
void keys_check(struct reader *reader, struct node *root);
/* Fails at the first place where the reader's tree differs from `old` in what a reload may not change. */
void keys_compare(struct reader *reader, const struct node *old);

#endif
