/*
 * A thread that drains the kernel's ring buffers into memory. The rings can then be too small for
 * the recorder's longest pause, such as a commit to a slow file system.
 */
#pragma once

#include <stddef.h>

#include "base/error.h"

typedef void record_callback(const void *record, void *context);

struct drainer;

struct drainer *drainer_start(int ring, struct error *error);
bool drainer_add_ring(struct drainer *drainer, int ring);
/*
 * Beyond both limits the rings are left to fill, and the kernel counts the records that it drops.
 */
void drainer_limit(struct drainer *drainer, size_t memory_bytes, size_t disk_bytes);
void drainer_stop(struct drainer *drainer);
/* Readable when records have piled up, or one is urgent. */
int drainer_descriptor(const struct drainer *drainer);
/* Passes on the records that are complete so far, each after any record that it depends on. */
void drainer_collect(struct drainer *drainer, record_callback *take, void *context);
