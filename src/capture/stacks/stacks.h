/*
 * Turns a thread's registers and the top of its stack into the chain of libraries that it is in.
 * That is how time in memcpy or in the kernel is known to be MPI's. Only the chain is stored.
 */
#pragma once

#include "bpf/records.h"
#include "capture/stacks/mappings.h"
#include "model/libraries.h"
#include "model/profile_writer.h"

struct stacks;

#define STACK_SKIPPED (-1)

/* All three must outlive it. */
struct stacks *stacks_new(struct profile_writer *writer, const struct libraries *libraries,
			  struct cpu_limit *cpu_limit);
/* Tells it that maps_query_code works. */
void stacks_allow_queries(struct stacks *stacks);
/* The memory for unwind tables. */
void stacks_limit_tables(struct stacks *stacks, size_t bytes);
/*
 * Returns the id of the record's stack in the profile. It is 0 if not even the first frame is
 * known, and STACK_SKIPPED if the CPU or memory limit prevented unwinding.
 */
int32_t stacks_identify(struct stacks *stacks, struct mappings *mappings,
			const struct stack_record *record);
/* Whether the innermost frame is known, and would run the same instructions on any processor. */
bool stacks_is_in_fixed_code(const struct stacks *stacks, int32_t id);
void stacks_free(struct stacks *stacks);
