/* What a job file refers to: its inputs, the files that its steps name, and variables they read. */
#pragma once

#include "base/text_index.h"
#include "deploy/changes/tree.h"
#include "deploy/config/job.h"

struct dependency {
	char *label; /* as in "the input mesh"; it never contains a variable's value */
	char *path;
	bool is_pattern;
	bool is_input; /* listed as one; any other file may turn out to be a result of the job */
	char *digest;  /* set by workload_open; NULL if the path does not exist */
};

struct dependencies {
	ARRAY(struct dependency) files;
	struct text_index labels;     /* gives their positions in `files` */
	struct text_index redirected; /* the labels of files that a step redirects its output to */
	variable_list variables; /* `environment`, and the user's variables that a script reads */
	char *folder;		 /* the working folder; NULL if each run gets its own */
};

void dependencies_find(struct dependencies *dependencies, const struct job_file *job);
void dependencies_free(struct dependencies *dependencies);
