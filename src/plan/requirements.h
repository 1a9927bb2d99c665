/* What a job cannot run without, and whether a target has it. */
#pragma once

#include <stdint.h>

#include "model/target.h"

/* Each instruction set gets a bit when it is first seen, so that large batches check quickly. */
struct isa_names {
	text_list names;
};

struct requirements {
	double memory_bytes, nodes, gpus, gpu_memory_bytes;
	bool has_peak, ran_out; /* of memory */
	uint64_t instruction_sets;
	char *architecture;
};

enum unmet_requirement {
	UNMET_NONE,
	UNMET_ARCHITECTURE,
	UNMET_INSTRUCTION_SET,
	UNMET_MEMORY,
	UNMET_GPU,
	UNMET_GPU_MEMORY,
	UNMET_NODES,
};

/* A job that `is_rebuilt` for each target needs no architecture or instruction set. */
void requirements_init(struct requirements *required, const struct fingerprint *fingerprint,
		       bool is_rebuilt, struct isa_names *sets);
void requirements_free(struct requirements *required);
/*
 * Call this after the last requirements_init. A target that lists no sets is assumed to have all.
 */
uint64_t isa_names_offered(const struct isa_names *sets, const struct target *target);
void isa_names_free(struct isa_names *sets);

enum unmet_requirement requirements_unmet(const struct requirements *required,
					  const struct target *target, uint64_t offered);
/* Why the job cannot run there, or NULL. */
char *requirements_explain(const struct requirements *required, const struct target *target,
			   const struct isa_names *sets);
