/* Finds the profiles of one job among many, and makes one of them. */
#pragma once

#include "model/legacy.h"
#include "model/libraries.h"
#include "model/merge/piece.h"
#include "store/folder.h"

struct merged_profile {
	char *path;
	bool is_temporary;
};

/* `job` is ID or ID.STEP, or NULL. A folder without it may hold only one. Fails if none is left. */
bool job_profiles_find(char *const operands[], int count, const char *job, piece_list *pieces,
		       struct error *error);
/* Merges them, where that is needed, into a file that lasts until merged_profile_free. */
bool job_profiles_merge(piece_list *pieces, struct merged_profile *whole, struct error *error);
/* Both. A single file is passed on as it is, whatever it holds. */
bool job_profiles_resolve(char *const operands[], int count, const char *job,
			  struct merged_profile *whole, struct error *error);
void merged_profile_free(struct merged_profile *whole);

/* Visits each run in the files. The nodes and steps of a job are one run. */
bool job_profiles_each_run(const path_list *paths, const struct libraries *libraries,
			   legacy_visitor *visit, void *context, struct error *error);
