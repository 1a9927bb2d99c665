#include "control/colocate/job_queue.h"

#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "control/colocate/placement.h"
#include "control/decision.h"

#define STATE_NAME "jobs"
#define SUBJECT "best effort"
#define TRIAL_CORES 0.25
#define LEAST_JOB_CORES 0.1
#define PARTITIONED_SHARE 0.25
#define RETRY_S 10

/* Adds a record if the name has none. That may move the others. */
static struct queued_job_state *record_of(struct job_queue *queue, const char *name)
{
	size_t row = text_index_add(&queue->record_index, name);

	if (row == queue->records.count)
		array_push(&queue->records, {.name = alloc_string(name), .exit_code = NAN});
	return &queue->records.items[row];
}

static enum job_progress progress_of(const struct job_queue *queue, const char *name)
{
	long row = text_index_find(&queue->record_index, name);

	return row < 0 ? PROGRESS_WAITING : queue->records.items[row].progress;
}

static bool save_records(const struct job_queue *queue, struct error *error)
{
	AUTO_JSON json_t *saved = json_object();

	array_each (record, &queue->records)
		if (record->progress != PROGRESS_WAITING)
			json_object_set_new(saved, record->name,
					    record->progress == PROGRESS_STARTED
						    ? json_pack("{s:s?}", "cgroup", record->cgroup)
						    : json_pack("{s:o}", "exit_code",
								json_count(record->exit_code)));
	return state_save(queue->undo->state, STATE_NAME, saved, error);
}

bool job_queue_open(struct job_queue *queue, struct undo_log *undo, const char *resctrl_root,
		    struct error *error)
{
	AUTO_JSON json_t *saved = state_load(undo->state, STATE_NAME, error);
	const char *name;
	json_t *row;

	*queue = (struct job_queue){undo, resctrl_root, .node_cpus = sysconf(_SC_NPROCESSORS_ONLN)};
	json_object_foreach (saved, name, row) {
		struct queued_job_state *record = record_of(queue, name);
		const json_t *exit_code = json_object_get(row, "exit_code");

		record->progress = exit_code ? PROGRESS_ENDED : PROGRESS_STARTED;
		record->cgroup = alloc_string(json_string_value(json_object_get(row, "cgroup")));
		record->exit_code = json_is_number(exit_code) ? json_number_value(exit_code) : NAN;
	}
	return saved;
}

static void note_end(struct job_queue *queue, struct queued_job_state *record, double exit_code)
{
	json_t *figures = json_pack("{s:o}", "exit_code", json_count(exit_code));

	record->progress = PROGRESS_ENDED;
	record->exit_code = exit_code;
	if (isnan(exit_code))
		decision_log(queue->undo->context, record->name, "end", figures,
			     "its exit code is not known, because an earlier governor started it");
	else
		decision_log(queue->undo->context, record->name, "end", figures,
			     "its exit code is %.0f", exit_code);
	save_records(queue, &(struct error){0});
}

static void adopt_jobs(struct job_queue *queue)
{
	array_each (record, &queue->records) {
		if (!record->cgroup)
			continue;

		struct best_effort_job *job = best_effort_job_adopt(record->name, record->cgroup,
								    queue->undo, &queue->resctrl);

		if (job) {
			array_push(&queue->running, {job});
			decision_log(queue->undo->context, record->name, "adopt", NULL,
				     "an earlier governor left it running");
		} else {
			note_end(queue, record, NAN);
		}
	}
}

void job_queue_configure(struct job_queue *queue, const struct best_effort_settings *settings)
{
	if (settings->config->jobs.count && !queue->resctrl.root)
		resctrl_group_open(&queue->resctrl, queue->resctrl_root, queue->undo);
	if (!queue->settings)
		adopt_jobs(queue);
	queue->settings = settings;
	queue->next_start_s = 0;
	array_each (spec, &settings->config->jobs)
		if (progress_of(queue, spec->name) == PROGRESS_ENDED)
			decision_log(queue->undo->context, spec->name, "skip", NULL,
				     "it has already run; give it a new name to run it again");
	array_each (job, &queue->running)
		array_each (spec, &settings->config->jobs)
			if (!strcmp(spec->name, (*job)->name) && !isnan(spec->demand.memory_share))
				(*job)->demand = spec->demand;
}

static void poll_jobs(struct job_queue *queue)
{
	size_t kept = 0;

	array_each (each, &queue->running) {
		struct best_effort_job *job = *each;

		if (best_effort_job_poll(job)) {
			queue->running.items[kept++] = job;
			continue;
		}
		queue->ended_cpu_s += job->used_s;
		note_end(queue, record_of(queue, job->name), job->exit_code);
		best_effort_job_free(job);
	}
	queue->running.count = kept;
}

static void adjust_throttle(struct job_queue *queue, const struct foreground *foreground,
			    double elapsed_s)
{
	bool has_resctrl = queue->resctrl.directory;
	bool has_changed = !foreground->violator
				   ? throttle_ease(&queue->throttle, elapsed_s, has_resctrl)
				   : foreground->has_new_violation && queue->running.count &&
					     throttle_tighten(&queue->throttle, has_resctrl);
	struct throttle_limits limits = throttle_limits(&queue->throttle);

	if (!has_changed)
		return;

	AUTO_FREE char *cause = foreground->violator
					? alloc_printf("%s misses its goal", foreground->violator)
					: alloc_string("all containers meet their goals"),
		       *cache = alloc_printf(", and %s of the cache and memory bandwidth",
					     SHARE_TEXT(limits.resctrl_share));

	decision_log(queue->undo->context, SUBJECT,
		     !foreground->violator ? "ease"
		     : limits.cpu_share	   ? "throttle"
					   : "freeze",
		     json_pack("{s:f, s:o}", "cpu_share", limits.cpu_share, "fence_share",
			       json_figure(has_resctrl ? limits.resctrl_share : NAN)),
		     "%s, so best-effort jobs get %s of the spare cores%s", cause,
		     SHARE_TEXT(limits.cpu_share), has_resctrl ? cache : "");
}

static double cores_of(const struct best_effort_job *job)
{
	return job->interferes ? 0 : fmax(either(job->demand.cores, 1), LEAST_JOB_CORES);
}

static double available_bytes(void)
{
	AUTO_FREE char *text = file_text("/proc/meminfo");
	uint64_t kibibytes;

	return file_field(text, "MemAvailable", &kibibytes) ? kibibytes * 1024.0 : NAN;
}

/* Running jobs count with their peak memory, which they may not have reached yet. */
static struct spare_resources spare_resources(struct job_queue *queue,
					      const struct foreground *foreground)
{
	struct spare_resources spare = {foreground->capacity_cores - foreground->load_cores,
					available_bytes(), foreground->sensitive,
					queue->resctrl.directory};
	double unreserved_bytes = queue->idle_free_bytes =
		queue->running.count && queue->idle_free_bytes ? queue->idle_free_bytes
							       : spare.memory_bytes;

	if (queue->settings->cpus)
		spare.cores = fmin(spare.cores, hwloc_bitmap_weight(queue->settings->cpus));
	array_each (job, &queue->running) {
		spare.cores -= cores_of(*job);
		unreserved_bytes -= either((*job)->demand.peak_bytes, 0);
	}
	spare.memory_bytes = fmin(spare.memory_bytes, unreserved_bytes);
	return spare;
}

static void bitmap_free(hwloc_bitmap_t *bitmap)
{
	hwloc_bitmap_free(*bitmap);
}

static hwloc_bitmap_t bitmap_of(char *list)
{
	hwloc_bitmap_t bitmap = alloc_checked(hwloc_bitmap_alloc());

	hwloc_bitmap_list_sscanf(bitmap, list ?: "");
	free(list);
	return bitmap;
}

/* Throttled jobs are also packed onto few CPUs, so that the other CPUs keep their caches. */
static char *choose_cpus(const struct job_queue *queue, const struct foreground *foreground,
			 const struct best_effort_job *job, double cores)
{
	if (!job->cpus && !queue->settings->cpus && isinf(cores))
		return NULL;

	CLEANUP(bitmap_free)
	hwloc_bitmap_t allowed = bitmap_of(cpu_cgroup_parent_cpus(&job->cgroup)),
		       taken = bitmap_of(NULL);

	if (queue->settings->cpus && hwloc_bitmap_intersects(allowed, queue->settings->cpus))
		hwloc_bitmap_and(allowed, allowed, queue->settings->cpus);
	for (size_t i = 0; isfinite(cores) && i < foreground->cgroups.count; i++) {
		CLEANUP(bitmap_free)
		hwloc_bitmap_t own = bitmap_of(cpu_cgroup_cpus(foreground->cgroups.items[i]));

		hwloc_bitmap_or(taken, taken, own);
	}
	return hwloc_bitmap_iszero(allowed) ? NULL
					    : placement_choose(allowed, taken, fmax(cores, 1));
}

static void check_interference(struct job_queue *queue, struct best_effort_job *job,
			       const struct foreground *foreground)
{
	bool interferes =
		job->demand.is_memory_bound && foreground->sensitive && !queue->resctrl.directory;

	if (interferes && !job->interferes)
		decision_log(queue->undo->context, job->name, "freeze", NULL,
			     "it is memory-bound, and the memory-sensitive container %s is running",
			     foreground->sensitive);
	else if (!interferes && job->interferes)
		decision_log(queue->undo->context, job->name, "thaw", NULL,
			     "no memory-sensitive container is running");
	job->interferes = interferes;
}

/*
 * The idle class already yields to the containers, so a quota is needed only to throttle. Returns
 * whether the limits of the newest job are in force.
 */
static bool apply_limits(struct job_queue *queue, const struct foreground *foreground)
{
	struct throttle_limits limits = throttle_limits(&queue->throttle);
	double spare_cores = fmax(foreground->capacity_cores - foreground->load_cores, 0) *
			     limits.cpu_share,
	       wanted_cores = 0;
	bool is_limited = limits.cpu_share < 1 || foreground->capacity_cores < queue->node_cpus,
	     is_applied = true;
	struct error error;

	array_each (job, &queue->running) {
		check_interference(queue, *job, foreground);
		wanted_cores += cores_of(*job);
		if ((*job)->demand.is_memory_bound && foreground->sensitive)
			limits.resctrl_share = fmin(limits.resctrl_share, PARTITIONED_SHARE);
	}
	if (!resctrl_group_set(&queue->resctrl, limits.resctrl_share, &error)) {
		decision_log(queue->undo->context, SUBJECT, "error", NULL,
			     "continuing without resctrl: %s", error.cause);
		resctrl_group_close(&queue->resctrl, queue->undo);
	}
	if (limits.cpu_share < 1)
		spare_cores = fmin(spare_cores, wanted_cores * limits.cpu_share);
	array_each (each, &queue->running) {
		struct best_effort_job *job = *each;
		double cores = is_limited && wanted_cores
				       ? spare_cores * cores_of(job) / wanted_cores
				       : INFINITY;
		AUTO_FREE char *cpus = choose_cpus(queue, foreground, job,
						   limits.cpu_share < 1 ? spare_cores : INFINITY);

		is_applied = best_effort_job_limit(
			job, job->trial_end_s ? fmin(cores, TRIAL_CORES) : cores, cpus,
			!limits.cpu_share || job->interferes);
	}
	return is_applied;
}

/* The job is saved as started before it starts, so that a crash cannot make it run twice. */
static bool start(struct job_queue *queue, const struct foreground *foreground,
		  const struct best_effort_job_config *spec, bool is_trial, struct error *error)
{
	struct queued_job_state *record = record_of(queue, spec->name);
	struct best_effort_job *job =
		best_effort_job_prepare(spec, queue->settings, queue->undo, error);

	if (!job)
		return false;
	job->trial_end_s = is_trial ? queue->last_tick_s + queue->settings->config->trial : 0;
	array_push(&queue->running, {job});
	record->progress = PROGRESS_STARTED;
	text_set(&record->cgroup, job->cgroup.path);
	if ((apply_limits(queue, foreground) || error_set(error, "its limits cannot be set")) &&
	    save_records(queue, error) &&
	    best_effort_job_start(job, spec, queue->settings, &queue->resctrl, error))
		return true;
	record->progress = PROGRESS_WAITING;
	save_records(queue, &(struct error){0});
	queue->running.count--;
	best_effort_job_free(job);
	return false;
}

static void hold(struct job_queue *queue, const struct best_effort_job_config *spec,
		 enum admission admission, const struct spare_resources *spare)
{
	struct queued_job_state *record = record_of(queue, spec->name);

	if (record->logged_hold == admission)
		return;
	record->logged_hold = admission;
	if (admission == ADMISSION_INTERFERES)
		decision_log(queue->undo->context, spec->name, "hold", NULL,
			     "it is memory-bound, and the memory-sensitive container %s is running",
			     spare->sensitive);
	else if (admission == ADMISSION_NO_MEMORY)
		decision_log(queue->undo->context, spec->name, "hold", NULL,
			     "it needs %s of memory, and only %s is available",
			     BYTES_TEXT(spec->demand.peak_bytes),
			     BYTES_TEXT(fmax(spare->memory_bytes, 0)));
	else
		decision_log(queue->undo->context, spec->name, "hold", NULL,
			     "the node has no spare core");
}

static void admit(struct job_queue *queue, const struct foreground *foreground)
{
	static const char *const reasons[] = {
		[ADMISSION_FREE] =
			"its fingerprint shows that it should not disturb any running container",
		[ADMISSION_TRIAL] =
			"it has no fingerprint, so it is first profiled on a quarter of a core",
		[ADMISSION_PARTITIONED] = ("it is memory-bound, so resctrl limits it to a quarter "
					   "of the cache and memory bandwidth"),
	};
	struct spare_resources spare = spare_resources(queue, foreground);
	struct error error;

	array_each (spec, &queue->settings->config->jobs) {
		if (progress_of(queue, spec->name) != PROGRESS_WAITING)
			continue;

		enum admission admission = admission_decide(&spec->demand, &spare);

		if (admission > ADMISSION_PARTITIONED) {
			hold(queue, spec, admission, &spare);
			if (admission == ADMISSION_NO_CORES)
				return;
		} else if (start(queue, foreground, spec, admission == ADMISSION_TRIAL, &error)) {
			decision_log(queue->undo->context, spec->name,
				     admission == ADMISSION_TRIAL ? "trial" : "admit", NULL, "%s",
				     reasons[admission]);
			spare = spare_resources(queue, foreground);
		} else {
			decision_log(queue->undo->context, spec->name, "error", NULL,
				     "it cannot start: %s. %s", error.cause, error.remedy);
			queue->next_start_s = queue->last_tick_s + RETRY_S;
			return;
		}
	}
}

static size_t count_waiting(const struct job_queue *queue)
{
	size_t count = 0;

	array_each (spec, &queue->settings->config->jobs)
		count += progress_of(queue, spec->name) == PROGRESS_WAITING;
	return count;
}

void job_queue_tick(struct job_queue *queue, const struct foreground *foreground)
{
	double now_s = control_now_s(queue->undo->context);

	poll_jobs(queue);
	array_each (job, &queue->running)
		best_effort_job_advance_trial(*job, now_s);
	adjust_throttle(queue, foreground, now_s - queue->last_tick_s);
	queue->last_tick_s = now_s;
	apply_limits(queue, foreground);
	if (!queue->throttle.level && !foreground->violator && !foreground->has_unmeasured &&
	    now_s >= queue->next_start_s && count_waiting(queue))
		admit(queue, foreground);
}

void job_queue_add_metrics(const struct job_queue *queue, struct metric_set *set)
{
	double cpu_s = queue->ended_cpu_s, frozen = 0;

	array_each (job, &queue->running) {
		cpu_s += (*job)->used_s;
		frozen += (*job)->is_frozen;
	}

	const struct metric_row rows[] = {
		{{"waiting_jobs", "Best-effort jobs that have not started.", 1},
		 count_waiting(queue)},
		{{"running_jobs", "Best-effort jobs that have started and not ended.", 1},
		 queue->running.count},
		{{"frozen_jobs", "Best-effort jobs that are frozen.", 1}, frozen},
		{{"cpu_seconds_total", "CPU time used by best-effort jobs.", 1}, cpu_s},
		{{"allowed_ratio", "The share of the spare cores that best-effort jobs may use.",
		  1},
		 throttle_limits(&queue->throttle).cpu_share},
	};

	metrics_add_rows(set, "best_effort", rows, COUNT_OF(rows), NULL);
}

void job_queue_close(struct job_queue *queue)
{
	poll_jobs(queue);
	array_each (job, &queue->running) {
		decision_log(queue->undo->context, (*job)->name, "leave", NULL, "%s",
			     queue->undo->context->is_dry_run
				     ? "it was not started; a real run would leave it running"
				     : "it keeps running in the idle class, with no other limit");
		best_effort_job_free(*job);
	}
	array_free(&queue->running);
	resctrl_group_close(&queue->resctrl, queue->undo);
	array_each (record, &queue->records) {
		free(record->name);
		free(record->cgroup);
	}
	array_free(&queue->records);
	text_index_free(&queue->record_index);
}
