/*
 * Empties the kernel's rings into memory, on a thread of its own. A ring then need not outlast
 * the recorder's longest pause, such as a commit to a slow file system.
 */
#pragma once

#include <stddef.h>

#include "base/error.h"

typedef void record_callback(const void *record, void *context);

struct drainer;

struct drainer *drainer_start(int ring, struct error *error);
bool drainer_add_ring(struct drainer *drainer, int ring);
/* Beyond both the rings are left to fill, and the kernel counts what it drops. */
void drainer_limit(struct drainer *drainer, size_t memory_bytes, size_t disk_bytes);
void drainer_stop(struct drainer *drainer);
/* Readable when records have piled up, or one is urgent. */
int drainer_descriptor(const struct drainer *drainer);
/* Passes on the records that the kernel has finished so far, none before one that led to it. */
void drainer_collect(struct drainer *drainer, record_callback *take, void *context);
