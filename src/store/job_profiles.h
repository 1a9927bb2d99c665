/* Finds the profiles of one job's nodes and steps, and merges them. */
#pragma once

#include "model/fingerprint.h"
#include "model/libraries.h"
#include "model/merge/input.h"
#include "store/folder.h"
#include "store/job_files.h"

/* What was chosen, where an id stands for several tasks or attempts. */
struct job_scope {
	text_list paths;       /* the profiles of all of them */
	job_file_list running; /* the summaries of their recordings that have not ended */
	char *task;	       /* as in 25_1; NULL unless the id is that of an array */
	size_t tasks;
	char *job;
	double attempt; /* the requeues before it */
	bool has_earlier_attempts;
};

struct merged_profile {
	char *path;
	bool is_temporary;
	struct job_scope scope;
};

/* Says on standard error what was chosen, if there was a choice. */
void job_scope_note(const struct job_scope *scope);

/* `job` is as in job_id.h, or NULL if a folder has only one job. Fails if no profile matches. */
bool job_profiles_find(char *const operands[], int count, const char *job, merge_input_list *inputs,
		       struct error *error);
/* The same, with no note. It fills in the scope even if it fails. */
bool job_profiles_find_in_scope(char *const operands[], int count, const char *job,
				merge_input_list *inputs, struct job_scope *scope,
				struct error *error);
/* For a recorder: the latest attempt of ID or ID.STEP, in the folder that it writes to. */
bool job_profiles_find_own(const char *folder, const char *job, merge_input_list *inputs);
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

/* These tell which profiles the functions above merge. */
bool job_profiles_lacks_nodes(const struct merge_input *input);
bool job_profiles_are_of_one_attempt(const struct merge_input *a, const struct merge_input *b);
bool job_profiles_is_part_of_run(const struct merge_input *input, const merge_input_list *job);
