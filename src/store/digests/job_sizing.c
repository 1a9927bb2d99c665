#include "store/digests/job_sizing.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/units.h"
#include "plan/advice.h"
#include "store/jobs/job_set.h"
#include "store/worker.h"

/* Beyond these, only the most demanding jobs are analysed. They decide the advice. */
#define PLAIN_JOBS 10
#define ANALYSIS_LIMIT_S 120
/* A job that ran this much longer than its recording also did something else. */
#define UNRECORDED_SHARE 0.1
#define UNRECORDED_S 5

static enum job_state state_of(const struct job_row *job)
{
	enum job_state state = 0;

	while (state < JOB_STATE_COUNT && strcmp(job->state ?: "", job_state_names[state]) != 0)
		state++;
	return state;
}

static double used_cpu_s(const struct job_row *job)
{
	return (job->core_hours - job->idle_core_hours) * HOUR_S;
}

static double need_of(const struct job_row *job, enum resource resource)
{
	if (resource == RESOURCE_MEMORY)
		return state_of(job) == JOB_OUT_OF_MEMORY
			       ? fmax(job->peak_bytes, job->requested_bytes)
			       : job->peak_bytes;
	return resource == RESOURCE_TIME ? job->wall_s : used_cpu_s(job) / fmax(job->wall_s, 1);
}

/* Among the jobs that ended in the same way. Of equals, the first counts. */
static bool needs_most(const struct job_row_list *sample, const struct job_row *job)
{
	for (int resource = 0; resource < RESOURCE_COUNT; resource++) {
		double need = either(need_of(job, resource), -1);
		bool is_most = true;

		array_each (other, sample) {
			int order = ORDER(either(need_of(other, resource), -1), need);

			is_most &= (order < 0 || (!order && other >= job)) ||
				   state_of(other) != state_of(job);
		}
		if (is_most)
			return true;
	}
	return false;
}

void job_sample_add(struct job_row_list *sample, const struct job_row *job)
{
	/* A shallow copy, until it is known to stay. */
	struct job_row *added = array_push(sample, {0});

	*added = *job;
	if (sample->count > PLAIN_JOBS && !needs_most(sample, added)) {
		sample->count--;
		return;
	}
	schema_copy(job_row_schema(), added, job);
	for (size_t i = sample->count - 1; i-- > PLAIN_JOBS;) {
		if (needs_most(sample, &sample->items[i]))
			continue;
		schema_clear(job_row_schema(), &sample->items[i]);
		memmove(&sample->items[i], &sample->items[i + 1],
			(--sample->count - i) * sizeof(*added));
	}
}

/* The scheduler knows the request and the outcome better than a recording does. */
static void take_from_row(struct fingerprint *fingerprint, const struct job_row *job)
{
	fingerprint->job.state = state_of(job);
	fingerprint->request.cpus = either(job->cpus, fingerprint->request.cpus);
	fingerprint->request.memory_bytes =
		either(job->requested_bytes, fingerprint->request.memory_bytes);
	fingerprint->request.time_limit_s =
		either(job->time_limit_s, fingerprint->request.time_limit_s);
}

/* As `whorl import` would describe its accounting record. */
static struct demand demand_of_row(const struct job_row *job)
{
	AUTO_FINGERPRINT struct fingerprint *fingerprint = fingerprint_new();

	take_from_row(fingerprint, job);
	fingerprint->job.source = alloc_string("sacct");
	fingerprint->job.nodes = job->nodes;
	fingerprint->wall_s = job->wall_s;
	fingerprint->exit_code = job->exit_code;
	fingerprint->cpu.total_s = used_cpu_s(job);
	/* A profile's peak lacks mapped files and tmpfs, so without the profile it is not safe. */
	if (job->peak_bytes > 0 && !(job->profiles > 0)) {
		fingerprint->memory.node_peak_bytes = job->peak_bytes;
		fingerprint->memory.peak_is_upper_bound = flag_of(true);
	}
	return demand_of(fingerprint, NULL);
}

struct analysed_job {
	const struct job_row *row;
	const struct libraries *libraries;
	struct demand demand;
	size_t runs;
};

static void take_run(const struct fingerprint *recorded, void *context)
{
	struct analysed_job *job = context;
	AUTO_FINGERPRINT struct fingerprint *fingerprint = fingerprint_copy(recorded);

	take_from_row(fingerprint, job->row);
	job->demand = demand_of(fingerprint, NULL);
	job->runs++;
}

/* Whether no other user could put something else at that path. */
static bool is_held_by_root(const char *path)
{
	for (size_t length = 1; path[length - 1]; length++) {
		if (path[length] && path[length] != '/')
			continue;

		AUTO_FREE char *part = alloc_copy(path, length);
		struct stat status;

		if (lstat(part, &status) || status.st_uid ||
		    (S_ISDIR(status.st_mode) && status.st_mode & (S_IWGRP | S_IWOTH) &&
		     !(status.st_mode & S_ISVTX)))
			return false;
	}
	return true;
}

/* The files are the user's, so root must not read them as root, or wait for them for ever. */
static bool analyse_as_owner(void *context, void *demand, struct error *error)
{
	struct analysed_job *job = context;
	const struct job_row *row = job->row;
	struct user owner = {0};
	bool are_roots = true;

	array_each (path, &row->paths)
		are_roots &= is_held_by_root(*path);
	if ((!geteuid() && !are_roots && !(row->user && user_resolve(&owner, row->user, error))) ||
	    !worker_confine(&owner, -1, error))
		return false;
	alarm(ANALYSIS_LIMIT_S);
	/* Commands that were recorded one by one do not add up to the job. */
	if (!job_each_run(row, job->libraries, take_run, job, error) || job->runs != 1)
		return false;
	*(struct demand *)demand = job->demand;
	return true;
}

static bool analyse(const struct job_row *job, const struct libraries *libraries,
		    struct demand *demand)
{
	struct analysed_job analysed = {.row = job, .libraries = libraries};
	struct worker worker = {analyse_as_owner, &analysed, demand, sizeof(*demand),
				.is_detached = true};

	return job->paths.count && worker_run(&worker, &(struct error){0});
}

static struct demand demand_of_job(const struct job_row *job, const struct libraries *libraries)
{
	struct demand demand = {0};

	if (!analyse(job, libraries, &demand))
		return demand_of_row(job);
	demand.lacks_script |=
		job->wall_s > (1 + UNRECORDED_SHARE) * demand.of[RESOURCE_TIME].seen + UNRECORDED_S;
	/* The row includes any steps that were not recorded. */
	for (int resource = 0; resource < RESOURCE_COUNT; resource++)
		if (need_of(job, resource) > demand.of[resource].seen)
			demand.of[resource].seen = need_of(job, resource);
	return demand;
}

static bool is_same_attempt(const struct job_row *a, const struct job_row *b)
{
	return !strcmp(a->id ?: "", b->id ?: "") && a->wall_s == b->wall_s &&
	       !strcmp(a->started_at ?: "", b->started_at ?: "");
}

struct size_advice job_sample_advice(const struct job_row_list *sample, const struct job_row *model,
				     const struct libraries *libraries)
{
	AUTO_FREE struct demand *runs = alloc_zeroed(sample->count + 1, sizeof(*runs));
	size_t count = 0;

	runs[count++] = demand_of_job(model, libraries);
	array_each (job, sample) {
		if (is_same_attempt(job, model))
			continue;
		runs[count] = demand_of_job(job, libraries);
		/* A run that died early may seem to have fewer tasks. */
		count += !runs[count].is_finished || isnan(runs[count].tasks + runs->tasks) ||
			 runs[count].tasks == runs->tasks;
	}
	/* The advice takes its tasks from the first run. */
	for (size_t i = 1; i < count && !runs->is_finished; i++) {
		struct demand first = *runs;

		if (runs[i].is_finished) {
			*runs = runs[i];
			runs[i] = first;
		}
	}
	return advice_to_request(model->name, model->user, runs, count);
}
