/* Reduces a CPU sample to what is stored. Registers, code and stack contents go no further. */
#pragma once

#include "capture/decode/memo.h"
#include "capture/stack_samples.h"

struct samples {
	struct profile_writer *writer;
	struct cpu_limit *cpu_limit;
	int64_t due_ns;
	uint64_t long_wait_due_ns; /* on the probes' clock */
	struct stacks *stacks;
	struct stack_samples stack_samples;
	struct decode_memo *memo;
	uint64_t skipped; /* for want of CPU time or memory */
	int64_t address_samples, kept_address_samples, random_limit;
	ARRAY(struct profile_address_sample) unsaved_address_samples;
};

void samples_init(struct samples *samples, struct profile_writer *writer,
		  const struct libraries *libraries, struct cpu_limit *cpu_limit);
void samples_free(struct samples *samples);
/*
 * Fills in the key's stack and work, and the node. The stack is STACK_SKIPPED if the sample is to
 * be dropped. Returns whether it added to the process's instruction sets.
 */
bool samples_take(struct samples *samples, struct stack_copy *copy, struct mappings *mappings,
		  struct profile_process *process, int64_t time_ns, struct time_key *key,
		  int32_t *node);
/* The stack of a wait. The ids are 0 if that kind of work is over its CPU limit. */
struct stack_ids samples_take_wait(struct samples *samples, struct stack_copy *copy,
				   struct mappings *mappings, enum optional_work work);
void samples_save(struct samples *samples);
