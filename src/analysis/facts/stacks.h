/* Stack classification: which library a stack is in, and so its part of the time budget. */
#pragma once

#include "model/fingerprint.h"
#include "model/libraries.h"
#include "model/profile.h"

struct stack_class {
	enum role role; /* the kind of code that the time is attributed to */
	int64_t object; /* the file that holds the innermost frame; 0 if unknown */
	bool has_mpi, has_threading_runtime;
	bool takes_mutex; /* or a read-write lock */
};

struct stack_classes {
	struct stack_class *by_id;
	bool has_probes; /* without them there are no stacks or calls to classify */
};

struct stack_classes stacks_classify(const struct profile *profile,
				     const struct libraries *libraries);
void stack_classes_free(struct stack_classes *stacks);

/* Whether the stack is outside MPI, threading runtimes and GPU drivers. */
bool stack_is_own_code(const struct stack_classes *stacks, int32_t stack);
/* The part that a row's time belongs to. Waiting for one's own children is none: PART_COUNT. */
enum part part_of_time(const struct stack_classes *stacks, const struct time_key *key);
