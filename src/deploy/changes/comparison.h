/* The comparison of a workload with one earlier run, and the questions that its checks share. */
#pragma once

#include "deploy/changes/file_accesses.h"
#include "deploy/changes/workload.h"

/* When a run was executing, in seconds since 1970. */
struct run_span {
	double from_s, to_s;
};

typedef ARRAY(struct run_span) run_span_list;

struct run_comparison {
	const struct workload *workload;
	const struct run_folder *run;
	const run_span_list *spans;
	const struct text_index *labels; /* gives the positions in the record's `digests.files` */
	struct file_accesses accesses;
	double since_s;	     /* when the run was submitted */
	bool lacks_accesses; /* nothing records which of the user's files it used */
};

/* Of the newest runs of that stem. */
run_span_list run_list_spans(const char *stem);
/* When a file in a run's folder was written, or NAN. The file server's clock also stamps the user's
 * files, so the times can be compared. */
double run_file_written_s(const struct run_folder *run, const char *name);

/* Whether the file last changed while one of the job's runs was executing. */
bool changed_during_a_run(const struct run_comparison *with, const struct stat *status);
/* Whether it changed after the run was submitted, and outside any run. */
bool changed_outside_runs(const struct run_comparison *with, const struct stat *status);
/* The same for a file that is not empty, other than the job file and the site file. */
bool comparison_is_new_data(const struct run_comparison *with, const char *path,
			    const struct stat *status);
/* Whether the file is part of a dependency, and so was already compared by content. */
bool comparison_is_dependency(const struct run_comparison *with, const char *path);
