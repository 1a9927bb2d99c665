/* What a job cannot run without, and whether a target has it. */
#pragma once

#include <stdint.h>

#include "model/target.h"

struct requirements {
	double memory_bytes, nodes, gpus, gpu_memory_bytes;
	bool has_peak, ran_out;	   /* of memory */
	uint64_t instruction_sets; /* a bit for each name in `sets`, so that a large batch is quick
				    */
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

/*
 * `sets` collects the names of the instruction sets of all jobs. A job that `is_rebuilt` for each
 * target needs no architecture or instruction set.
 */
void requirements_init(struct requirements *required, const struct fingerprint *fingerprint,
		       bool is_rebuilt, text_list *sets);
void requirements_free(struct requirements *required);
/* A bit for each of `sets` that the target has. One that lists none is assumed to have all. */
uint64_t instruction_sets_offered(const text_list *sets, const struct target *target);

enum unmet_requirement requirements_unmet(const struct requirements *required,
					  const struct target *target, uint64_t offered);
/* Why the job cannot run there, or NULL. */
char *requirements_explain(const struct requirements *required, const struct target *target,
			   const text_list *sets);
