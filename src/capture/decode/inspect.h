/* What the code around a sampled instruction does, and to which data. */
#pragma once

#include "capture/decode/code_sample.h"
#include "capture/decode/memo.h"
#include "model/profile.h"

#define INSPECTED_SETS 4

struct inspection {
	enum work work;
	/* Of instructions that are certain to run. Unused ones are NULL. */
	const char *instruction_sets[INSPECTED_SETS];
	/* As in struct profile_address_sample. */
	uint64_t pages[ADDRESS_SAMPLE_PAGES];
	int near;
	struct profile_store store;
	struct profile_stride stride;
};

struct inspection inspect_code(struct decode_memo *memo, const struct code_sample *sample);
