/* redis_model.h: what Redis and the store's scripts do with a batch, in plain C and with the time as an argument.
 * A test feeds the same random batches to this and to a real Redis, so that the two cannot drift. */
#ifndef PENSTOCK_REDIS_MODEL_H
#define PENSTOCK_REDIS_MODEL_H

#include "model/batch.h"

struct redis_model;

/* Epochs are drawn from `seed`. */
struct redis_model *redis_model_new(uint64_t seed);
void redis_model_free(struct redis_model *model);

/* Carries out the batch at Redis's time `now` and fills in the answer, which is never BATCH_LOST. Each `found` points
 * into `answers`, which is cleared first; keep one for each batch in flight, and buf_free() it. */
void redis_model_run(struct redis_model *model, struct batch *batch, int64_t now, struct buf *answers);
/* The record, or no bytes. Valid until the model next changes. */
struct bytes redis_model_get(const struct redis_model *model, const unsigned char key[OPERATION_KEY_SIZE], int64_t now);
/* For ever. */
void redis_model_set(struct redis_model *model, const unsigned char key[OPERATION_KEY_SIZE], struct bytes record);
/* 0 until a batch has come. */
uint64_t redis_model_epoch(const struct redis_model *model);

/* FLUSHALL. */
void redis_model_flush(struct redis_model *model);
/* A restart or a failover: a new run_id, with the data or without. */
void redis_model_restart(struct redis_model *model, bool keep_data);
/* A copy of the data, to be freed with redis_model_free(). */
struct redis_model *redis_model_snapshot(const struct redis_model *model);
/* A restart from the snapshot, or a failover to a replica that had got only that far. The snapshot is not changed. */
void redis_model_restore(struct redis_model *model, const struct redis_model *snapshot);
/* While it is at maxmemory, each claim and take is OP_NO_ROOM. */
void redis_model_set_full(struct redis_model *model, bool full);

#endif
