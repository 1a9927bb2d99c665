/* Slurm's words for the state of a job. */
#pragma once

#include "model/fingerprint.h"

struct state_word {
	const char *word;
	enum job_state state;
};

/* Ends with an entry that has no word. */
extern const struct state_word slurm_states[];

/* JOB_STATE_COUNT for any other word, or NULL. */
enum job_state slurm_state_named(const char *word);
