/*
 * Empties the kernel's rings into memory, on a thread of its own. A ring then need not outlast
 * the recorder's longest pause, such as a commit to a slow file system.
 */
#pragma once

#include <stddef.h>

#include "base/error.h"

typedef void spool_taker(const void *record, void *context);

struct spool;

struct spool *spool_start(int ring, struct error *error);
bool spool_add_ring(struct spool *spool, int ring);
/* Beyond both the rings are left to fill, and the kernel counts what it drops. */
void spool_limit(struct spool *spool, size_t memory_bytes, size_t disk_bytes);
void spool_stop(struct spool *spool);
/* Readable when records have piled up, or one is urgent. */
int spool_descriptor(const struct spool *spool);
/* Passes on the records that the kernel has finished so far, none before one that led to it. */
void spool_collect(struct spool *spool, spool_taker *take, void *context);
