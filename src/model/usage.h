/* Arithmetic on usage, and the form in which it is stored. */
#pragma once

#include "base/packing.h"
#include "base/usage.h"

void span_widen(struct span *span, struct span more);
bool spans_meet(struct span a, struct span b);

void usage_add(struct usage *sum, const struct usage *more);
/* Turns `now` into its increase since `before`, and advances `before`. Spans are left whole. */
void usage_take_gain(struct usage *now, struct usage *before);

uint64_t usage_calls(const struct usage *usage, enum operation operation);
uint64_t usage_ns(const struct usage *usage, enum operation operation);
/* Both sum all operations from `first` on. Page faults do not count as calls. */
uint64_t usage_calls_from(const struct usage *usage, enum operation first);
uint64_t usage_ns_from(const struct usage *usage, enum operation first);

/* Appends the number and value of each figure that is not 0. */
void usage_pack(const struct usage *usage, byte_list *bytes);
/*
 * `numbers` maps stored figure numbers to ours, or to -1. NULL leaves them unchanged. False for
 * invalid data.
 */
bool usage_unpack(struct usage *usage, const uint8_t *bytes, size_t size, const int *numbers);
