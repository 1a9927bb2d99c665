/*
 * A job's workload: everything that decides how much time and memory it needs. job_workload_key
 * covers what the job file says. This covers the content of the files that it refers to.
 */
#pragma once

#include "deploy/changes/dependencies.h"
#include "deploy/changes/surroundings.h"
#include "deploy/config/site.h"
#include "deploy/runs/run_record.h"

struct workload {
	const struct job_file *job;
	struct dependencies dependencies;
	struct surroundings surroundings;
	variable_list settings; /* digests of other keys of the job and site files, by label */
	variable_list *images;	/* a cache of digests, by path */
	char *unchecked_input;	/* the first remote input without a checksum, or NULL */
	const char *site_path;
};

/*
 * Reads at most 16 MiB of each input. The job and the site must outlive it. The trials of one
 * search share their downloads, so theirs need no checksum.
 */
void workload_open(struct workload *workload, const struct job_file *job, const struct site *site,
		   bool is_trial);
void workload_close(struct workload *workload);

/*
 * What a run's record stores. It has no value of the environment. `image` is a path, a URL or NULL,
 * and `builder` is the program that stores a pulled image, if there is one.
 */
struct run_digests workload_digests(const struct workload *workload, const char *image,
				    const char *builder);
/* Both may give DIGEST_UNKNOWN. `creates_key` is as for keyed_hash. */
char *workload_environment_digest(const struct workload *workload, bool creates_key);
const char *workload_image_digest(const struct workload *workload, const char *path);
/* The same for all runs that this process submits, and for no others. */
char *workload_submitter(void);
struct tree workload_tree(const struct workload *workload, const struct dependency *dependency);
/* Whether a script may watch that path for changes. It must not reveal a variable's value. */
bool workload_may_watch(const struct workload *workload, const char *path);
