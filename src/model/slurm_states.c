#include "model/slurm_states.h"

#include <string.h>

const struct state_word slurm_states[] = {
	{"COMPLETED", JOB_COMPLETED},
	{"FAILED", JOB_FAILED},
	{"SPECIAL_EXIT", JOB_FAILED},
	{"TIMEOUT", JOB_TIMED_OUT},
	{"OUT_OF_MEMORY", JOB_OUT_OF_MEMORY},
	{"CANCELLED", JOB_CANCELLED},
	{"DEADLINE", JOB_CANCELLED},
	{"PREEMPTED", JOB_CANCELLED},
	{"REQUEUED", JOB_CANCELLED},
	{"REVOKED", JOB_CANCELLED},
	{"NODE_FAIL", JOB_CANCELLED},
	{"BOOT_FAIL", JOB_CANCELLED},
	{"RUNNING", JOB_RUNNING},
	{"COMPLETING", JOB_RUNNING},
	{"RESIZING", JOB_RUNNING},
	{"SUSPENDED", JOB_RUNNING},
	{"CONFIGURING", JOB_RUNNING},
	{"PENDING", JOB_RUNNING},
	{0},
};

enum job_state slurm_state_named(const char *word)
{
	for (const struct state_word *known = slurm_states; word && known->word; known++)
		if (!strcmp(known->word, word))
			return known->state;
	return JOB_STATE_COUNT;
}
