/* What --job asks for: ID[.STEP][#ATTEMPT], where ID may be an array, or a task as in 25_1. */
#pragma once

#include <stdbool.h>

struct job_id {
	char *text;	  /* without the attempt */
	char *stem;	  /* what the names of its files start with */
	long long number; /* what that starts with, or -1 */
	double attempt;	  /* the requeues before it, so 0 for #1; NAN for the latest */
};

struct job_id job_id_parse(const char *text);
void job_id_free(struct job_id *id);
/* Whether the name is the stem followed by a dot, or by what stands for PBS's and LSF's suffixes.
 */
bool job_id_names(const char *stem, const char *name);
