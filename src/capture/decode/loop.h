/*
 * Runs a loop's integer work for a few turns, from a sample's registers and stack. That finds its
 * addresses whether the compiler steps a pointer or multiplies an index out each time. Values that
 * the sample lacks are made up, differently in each of two runs, so trust only what both agree on.
 */
#pragma once

#include "capture/decode/code_sample.h"

/* In instructions. */
#define LONGEST_LOOP 96
/* Three show whether a step is constant. */
#define LOOP_TURNS 3

/* One instruction, in each turn. */
struct loop_step {
	uint64_t seen[LOOP_TURNS]; /* the address that it used, or else the latest arithmetic's
				      result */
	uint64_t results[LOOP_TURNS];
};

struct loop {
	const struct instruction *code; /* one turn, starting at the sampled instruction */
	int count;
	const struct code_sample *sample;
	int runs;
	struct loop_step steps[2][LONGEST_LOOP];
};

void loop_init(struct loop *loop, const struct instruction *code, int count,
	       const struct code_sample *sample);
/* By instruction. `run` is 0 or 1, and each is made when it is first asked for. */
const struct loop_step *loop_steps(struct loop *loop, int run);
/* Whether the instruction is an access that is close enough to the sample to have stalled it. */
bool loop_may_stall_at(const struct loop *loop, int index);
