/* Turns a thread's registers and stack into a call path, and into the chain of its libraries. */
#pragma once

#include "capture/locations.h"
#include "capture/stacks/call_nodes.h"
#include "capture/stacks/chains.h"
#include "capture/stacks/python/interleave.h"
#include "capture/stacks/r/places.h"
#include "capture/stacks/unwind.h"
#include "capture/symbols/symbols.h"

struct stacks {
	struct waiting_parts waiting_parts;
	struct chains chains;
	struct locations locations;
	struct symbols symbols;
	struct call_nodes nodes;
	struct python_stacks python;
	struct r_places r;
	/* Of the last stack. */
	struct stack_frames frames;
	location_list path;
	struct unwinder unwinder;
};

/* Ids in the profile. They are 0 if not even the first frame is known. */
struct stack_ids {
	int32_t chain; /* STACK_SKIPPED if the CPU or memory limit prevented unwinding */
	int32_t node;
	bool is_complete;
	int32_t location; /* of the instruction */
};

/* All three must outlive it. */
struct stacks *stacks_new(struct profile_writer *writer, const struct libraries *libraries,
			  struct cpu_limit *cpu_limit);
/* Tells it that maps_query_code works. */
void stacks_allow_queries(struct stacks *stacks);
/* The memory for unwind tables. */
void stacks_limit_tables(struct stacks *stacks, size_t bytes);
void stacks_take_part(struct stacks *stacks, const struct stack_part_record *part);
struct stack_ids stacks_identify(struct stacks *stacks, struct mappings *mappings,
				 struct stack_copy *copy);
void stacks_free(struct stacks *stacks);
