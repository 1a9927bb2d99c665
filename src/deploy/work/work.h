/* The identity of a job's work: the content of all that decides how much time and memory it takes.
 * job_file_work_key covers what the job file says, and this what it leads to. */
#pragma once

#include "deploy/files/site.h"
#include "deploy/run_folder.h"
#include "deploy/work/nearby.h"
#include "deploy/work/sources.h"

/* In a run's folder: the files that changed between its submission and its start, one a line. */
#define RUN_CHANGED "changed"

struct work {
	const struct document *job;
	struct sources sources;
	struct nearby nearby;
	json_t *digests;  /* by label; null for what cannot be compared */
	json_t *settings; /* digests, by label, of what else the job file and the site file say */
	json_t *images;	  /* digests by path, as they are asked for */
	char *remote;	  /* the first input that is known only once it is fetched, or NULL */
	bool is_trial;	  /* its runs share their downloads */
	const char *site_path;
};

/* Reads no more than 16 MiB of any input. The job and the site must outlive it. */
void work_open(struct work *work, const struct document *job, const struct site *site,
	       bool is_trial);
/*
 * What a run's record keeps as `content`. The image is a path, an address or NULL; `builder` is the
 * program that keeps a pulled one, if any. It has no value of the environment.
 */
json_t *work_record(const struct work *work, const char *image, const char *builder);
/* Whether a script may look for changes to that path. It must not give away a variable's value. */
bool work_may_watch(const struct work *work, const char *path);
void work_close(struct work *work);

/* change.c */

/* When a run was writing, in seconds since 1970. */
struct run_span {
	double from_s, to_s;
};

typedef ARRAY(struct run_span) run_spans;

/* Of the newest runs of that stem. */
run_spans work_list_spans(const char *stem);
/* NULL if the run did this work. Otherwise why not, as in "the input mesh has changed". */
char *work_change_since(const struct work *work, const struct run_folder *run,
			const run_spans *spans);
