/*
 * The variables in a finding's `change`. A fingerprint may come from anyone, so only known
 * variables with values of a known form may reach a job.
 */
#pragma once

#include "model/fingerprint.h"

bool remedy_is_safe(const char *name, const char *value);
/* Whether the finding has a change, and every variable in it is safe. */
bool remedy_is_offered(const struct fingerprint_finding *finding);
bool remedy_is_thread_count(const char *name);
/* The memory that a process with such a heap needs. */
double remedy_room_for_heap(double heap_bytes);
/* The same for the heap of Java or Node that the variable sets, or NAN if it sets none. */
double remedy_memory_bytes(const char *name, const char *value);
