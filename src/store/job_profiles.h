/* Finds the profiles of one job's nodes and steps, and merges them. */
#pragma once

#include "model/fingerprint.h"
#include "model/libraries.h"
#include "model/merge/input.h"
#include "store/folder.h"

struct merged_profile {
	char *path;
	bool is_temporary;
};

/* `job` is ID, ID.STEP or NULL. With NULL, a folder must hold only one job. Fails if none match. */
bool job_profiles_find(char *const operands[], int count, const char *job, merge_input_list *inputs,
		       struct error *error);
/* Merges them, if necessary, into a temporary file that merged_profile_free() removes. */
bool job_profiles_merge(merge_input_list *inputs, struct merged_profile *merged,
			struct error *error);
/* Finds and merges. A single file is returned as it is, even if it is a fingerprint. */
bool job_profiles_resolve(char *const operands[], int count, const char *job,
			  struct merged_profile *merged, struct error *error);
void merged_profile_free(struct merged_profile *merged);

/* Visits each run in the files. The nodes and steps of a job are one run. */
bool job_profiles_each_run(const text_list *paths, const struct libraries *libraries,
			   fingerprint_visitor *visit, void *context, struct error *error);
