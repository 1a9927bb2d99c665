/* What a job file leads to: its inputs, the files that it names, and the variables that it reads.
 */
#pragma once

#include "base/array.h"
#include "deploy/work/tree.h"
#include "model/schema/document.h"

struct source {
	char *label; /* as in "the input mesh". It has no variable's value in it. */
	char *path;
	bool is_pattern;
	bool is_input; /* declared; any other may turn out to be one of the job's results */
};

struct sources {
	ARRAY(struct source) files;
	json_t *redirected; /* has the labels of those that a step sends its output to */
	json_t *variables;  /* `environment`, and those of the caller's that a script reads */
	char *folder;	    /* where the steps work; NULL if each run gets its own */
};

void sources_find(struct sources *sources, const struct document *job);
/* Whether it is the kernel's or the machine's own, and so changes whatever the job is. */
bool sources_is_system_path(const char *path);
/* Whether it is software of which each node may have a copy, with times of its own. */
bool sources_is_installed(const char *path);
void sources_free(struct sources *sources);
