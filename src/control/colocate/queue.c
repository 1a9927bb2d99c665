#include "control/colocate/queue.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"
#include "control/colocate/placement.h"
#include "control/decision.h"
#include "formats/metrics.h"

#define STATE_NAME "jobs"
#define SUBJECT "best effort"
#define TRIAL_CORES 0.25
#define LEAST_JOB_CORES 0.1
#define FENCED_SHARE 0.25
#define RETRY_S 10

static void note_end(struct queue *queue, const char *name, double status)
{
	json_object_set_new(queue->started, name,
			    json_pack("{s:o}", "exit_code", json_count(status)));
	if (isnan(status))
		decision_log(name, "end", json_pack("{s:n}", "exit_code"),
			     "its exit code is not known, since an earlier governor started it");
	else
		decision_log(name, "end", json_pack("{s:i}", "exit_code", (int)status),
			     "its exit code is %.0f", status);
	state_save(queue->originals->state, STATE_NAME, queue->started, &(struct error){0});
}

bool queue_open(struct queue *queue, struct originals *originals, const char *root,
		struct error *error)
{
	*queue = (struct queue){originals, root,
				.started = state_load(originals->state, STATE_NAME, error),
				.holds = json_object(), .node_cpus = sysconf(_SC_NPROCESSORS_ONLN)};
	return queue->started;
}

static void adopt_tenants(struct queue *queue)
{
	const char *name;
	json_t *entry;

	json_object_foreach (queue->started, name, entry) {
		const char *path = json_text_at(entry, "cgroup");
		struct tenant *tenant =
			path ? tenant_adopt(name, path, queue->originals, &queue->fence) : NULL;

		if (tenant) {
			array_push(&queue->tenants, {tenant});
			decision_log(name, "adopt", NULL, "an earlier governor left it running");
		} else if (path) {
			note_end(queue, name, NAN);
		}
	}
}

void queue_adopt_terms(struct queue *queue, const struct queue_terms *terms)
{
	if (terms->jobs.count && !queue->fence.root)
		fence_open(&queue->fence, queue->root, queue->originals);
	if (!queue->terms)
		adopt_tenants(queue);
	queue->terms = terms;
	queue->next_start_s = 0;
	array_each (job, &terms->jobs)
		if (json_object_get(json_object_get(queue->started, job->name), "exit_code"))
			decision_log(job->name, "skip", NULL,
				     "it has run; give it a new name to run it again");
	array_each (tenant, &queue->tenants)
		array_each (job, &terms->jobs)
			if (!strcmp(job->name, (*tenant)->name) &&
			    !isnan(job->appetite.memory_share))
				(*tenant)->appetite = job->appetite;
}

static void attend_tenants(struct queue *queue, double now_s)
{
	size_t kept = 0;

	array_each (each, &queue->tenants) {
		struct tenant *tenant = *each;

		if (tenant_attend(tenant, queue->originals->state, now_s)) {
			queue->tenants.items[kept++] = tenant;
			continue;
		}
		queue->ended_cpu_s += tenant->used_s;
		note_end(queue, tenant->name, tenant->status);
		tenant_free(tenant, queue->originals);
	}
	queue->tenants.count = kept;
}

static void restrain(struct queue *queue, const struct neighbours *neighbours, double elapsed_s)
{
	bool has_fence = queue->fence.directory;
	bool has_changed = !neighbours->suffering
				   ? restraint_rest(&queue->restraint, elapsed_s, has_fence)
				   : neighbours->suffers_anew && queue->tenants.count &&
					     restraint_tighten(&queue->restraint, has_fence);
	struct allowance allowance = restraint_allowance(&queue->restraint);

	if (!has_changed)
		return;

	AUTO_FREE char *cause = neighbours->suffering
					? alloc_printf("%s misses its goal", neighbours->suffering)
					: alloc_string("all goals are kept"),
		       *fence = alloc_printf(", and %s of the cache and memory bandwidth",
					     SHARE_TEXT(allowance.fence_share));

	decision_log(SUBJECT,
		     !neighbours->suffering ? "ease"
		     : allowance.cpu_share  ? "throttle"
					    : "freeze",
		     json_pack("{s:f, s:o}", "cpu_share", allowance.cpu_share, "fence_share",
			       json_figure(has_fence ? allowance.fence_share : NAN)),
		     "%s, so the jobs get %s of the spare cores%s", cause,
		     SHARE_TEXT(allowance.cpu_share), has_fence ? fence : "");
}

static double cores_of(const struct tenant *tenant)
{
	return tenant->is_kept_away ? 0 : fmax(either(tenant->appetite.cores, 1), LEAST_JOB_CORES);
}

static double available_bytes(void)
{
	AUTO_FREE char *text = file_text("/proc/meminfo");
	uint64_t kibibytes;

	return file_field(text, "MemAvailable", &kibibytes) ? kibibytes * 1024.0 : NAN;
}

/* A running job may not have reached its peak yet. */
static struct room room_left(struct queue *queue, const struct neighbours *neighbours)
{
	struct room room = {neighbours->capacity_cores - neighbours->load_cores, available_bytes(),
			    neighbours->sensitive, queue->fence.directory};
	double unpromised_bytes = queue->free_bytes =
		queue->tenants.count && queue->free_bytes ? queue->free_bytes : room.memory_bytes;

	if (queue->terms->cpus)
		room.cores = fmin(room.cores, hwloc_bitmap_weight(queue->terms->cpus));
	array_each (tenant, &queue->tenants) {
		room.cores -= cores_of(*tenant);
		unpromised_bytes -= either((*tenant)->appetite.peak_bytes, 0);
	}
	room.memory_bytes = fmin(room.memory_bytes, unpromised_bytes);
	return room;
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

/* Jobs that are held back are also packed, so that the other CPUs keep their caches. */
static char *choose_cpus(const struct queue *queue, const struct neighbours *neighbours,
			 const struct tenant *tenant, double cores)
{
	if (!tenant->cpus && !queue->terms->cpus && isinf(cores))
		return NULL;

	CLEANUP(bitmap_free)
	hwloc_bitmap_t allowed = bitmap_of(controls_cpus(&tenant->controls, "..")),
		       taken = bitmap_of(NULL);

	if (queue->terms->cpus && hwloc_bitmap_intersects(allowed, queue->terms->cpus))
		hwloc_bitmap_and(allowed, allowed, queue->terms->cpus);
	for (size_t i = 0; isfinite(cores) && i < neighbours->cgroups.count; i++) {
		CLEANUP(bitmap_free)
		hwloc_bitmap_t own = bitmap_of(controls_cpus(neighbours->cgroups.items[i], "."));

		hwloc_bitmap_or(taken, taken, own);
	}
	return hwloc_bitmap_iszero(allowed) ? NULL
					    : placement_choose(allowed, taken, fmax(cores, 1));
}

static void keep_away(struct queue *queue, struct tenant *tenant,
		      const struct neighbours *neighbours)
{
	bool is_threat = tenant->appetite.is_memory_bound && neighbours->sensitive &&
			 !queue->fence.directory;

	if (is_threat && !tenant->is_kept_away)
		decision_log(tenant->name, "freeze", NULL,
			     "it is memory-bound, and %s is sensitive to that",
			     neighbours->sensitive);
	else if (!is_threat && tenant->is_kept_away)
		decision_log(tenant->name, "thaw", NULL,
			     "no container that is sensitive to it is running");
	tenant->is_kept_away = is_threat;
}

/* The idle class alone yields to the others, so a quota is needed only to hold jobs back. */
static bool regulate(struct queue *queue, const struct neighbours *neighbours)
{
	struct allowance allowance = restraint_allowance(&queue->restraint);
	double spare_cores = fmax(neighbours->capacity_cores - neighbours->load_cores, 0) *
			     allowance.cpu_share,
	       wanted_cores = 0;
	bool is_limited = allowance.cpu_share < 1 || neighbours->capacity_cores < queue->node_cpus,
	     is_held = true;
	struct error error;

	array_each (tenant, &queue->tenants) {
		keep_away(queue, *tenant, neighbours);
		wanted_cores += cores_of(*tenant);
		if ((*tenant)->appetite.is_memory_bound && neighbours->sensitive)
			allowance.fence_share = fmin(allowance.fence_share, FENCED_SHARE);
	}
	if (!fence_set(&queue->fence, allowance.fence_share, &error)) {
		decision_log(SUBJECT, "error", NULL, "going on without resctrl: %s", error.cause);
		fence_close(&queue->fence, queue->originals);
	}
	if (allowance.cpu_share < 1)
		spare_cores = fmin(spare_cores, wanted_cores * allowance.cpu_share);
	array_each (each, &queue->tenants) {
		struct tenant *tenant = *each;
		double cores = is_limited && wanted_cores
				       ? spare_cores * cores_of(tenant) / wanted_cores
				       : INFINITY;
		AUTO_FREE char *cpus =
			choose_cpus(queue, neighbours, tenant,
				    allowance.cpu_share < 1 ? spare_cores : INFINITY);

		is_held = tenant_limit(tenant, queue->originals,
				       tenant->trial_end_s ? fmin(cores, TRIAL_CORES) : cores, cpus,
				       !allowance.cpu_share || tenant->is_kept_away);
	}
	return is_held;
}

/* It is on record before it starts, so that no crash makes it run twice. */
static bool start(struct queue *queue, const struct neighbours *neighbours,
		  const struct job_terms *job, bool is_trial, struct error *error)
{
	struct tenant *tenant = tenant_prepare(job, queue->terms, queue->originals, error);

	if (!tenant)
		return false;
	tenant->trial_end_s = is_trial ? queue->last_tick_s + queue->terms->trial_s : 0;
	array_push(&queue->tenants, {tenant});
	json_object_set_new(queue->started, job->name,
			    json_pack("{s:s?}", "cgroup", tenant->controls.path));
	if ((regulate(queue, neighbours) || error_set(error, "its limits cannot be set")) &&
	    state_save(queue->originals->state, STATE_NAME, queue->started, error) &&
	    tenant_start(tenant, job, queue->terms, &queue->fence, error))
		return true;
	json_object_del(queue->started, job->name);
	state_save(queue->originals->state, STATE_NAME, queue->started, &(struct error){0});
	queue->tenants.count--;
	tenant_free(tenant, queue->originals);
	return false;
}

static void hold(struct queue *queue, const struct job_terms *job, enum admission admission,
		 const struct room *room)
{
	if (json_integer_value(json_object_get(queue->holds, job->name)) == admission)
		return;
	json_object_set_new(queue->holds, job->name, json_integer(admission));
	if (admission == ADMISSION_KEPT_AWAY)
		decision_log(job->name, "hold", NULL,
			     "it is memory-bound, and %s is sensitive to that", room->sensitive);
	else if (admission == ADMISSION_NO_MEMORY)
		decision_log(job->name, "hold", NULL, "it needs %s of memory, and %s is free",
			     BYTES_TEXT(job->appetite.peak_bytes),
			     BYTES_TEXT(fmax(room->memory_bytes, 0)));
	else
		decision_log(job->name, "hold", NULL, "no core is spare");
}

static void admit(struct queue *queue, const struct neighbours *neighbours)
{
	static const char *const reasons[] = {
		[ADMISSION_FREE] = "its fingerprint threatens no container",
		[ADMISSION_TRIAL] =
			"it has no fingerprint, so it is first recorded on a quarter of a core",
		[ADMISSION_FENCED] = "it is memory-bound, so resctrl holds it to a quarter",
	};
	struct room room = room_left(queue, neighbours);
	struct error error;

	array_each (job, &queue->terms->jobs) {
		if (json_object_get(queue->started, job->name))
			continue;

		enum admission admission = admission_judge(&job->appetite, &room);

		if (admission > ADMISSION_FENCED) {
			hold(queue, job, admission, &room);
			if (admission == ADMISSION_NO_CORES)
				return;
		} else if (start(queue, neighbours, job, admission == ADMISSION_TRIAL, &error)) {
			decision_log(job->name, admission == ADMISSION_TRIAL ? "trial" : "admit",
				     NULL, "%s", reasons[admission]);
			room = room_left(queue, neighbours);
		} else {
			decision_log(job->name, "error", NULL, "it cannot start: %s. %s",
				     error.cause, error.remedy);
			queue->next_start_s = queue->last_tick_s + RETRY_S;
			return;
		}
	}
}

static size_t count_waiting(const struct queue *queue)
{
	size_t count = 0;

	array_each (job, &queue->terms->jobs)
		count += !json_object_get(queue->started, job->name);
	return count;
}

void queue_tick(struct queue *queue, const struct neighbours *neighbours)
{
	double now_s = clock_now_s();

	attend_tenants(queue, now_s);
	restrain(queue, neighbours, now_s - queue->last_tick_s);
	queue->last_tick_s = now_s;
	regulate(queue, neighbours);
	if (!queue->restraint.rung && !neighbours->suffering && !neighbours->is_unseen &&
	    now_s >= queue->next_start_s && count_waiting(queue))
		admit(queue, neighbours);
}

void queue_add_metrics(const struct queue *queue, struct metric_set *set)
{
	double cpu_s = queue->ended_cpu_s, frozen = 0;

	array_each (tenant, &queue->tenants) {
		cpu_s += (*tenant)->used_s;
		frozen += (*tenant)->is_frozen;
	}

	const struct metric_row rows[] = {
		{{"waiting_jobs", "Best-effort jobs that have not started.", 1},
		 count_waiting(queue)},
		{{"running_jobs", "Those that have, and have not ended.", 1}, queue->tenants.count},
		{{"frozen_jobs", "Those of them that are frozen.", 1}, frozen},
		{{"cpu_seconds_total", "CPU time that they used.", 1}, cpu_s},
		{{"allowed_ratio", "Their share of the spare cores.", 1},
		 restraint_allowance(&queue->restraint).cpu_share},
	};

	metrics_add_rows(set, "best_effort", rows, COUNT_OF(rows), NULL);
}

void queue_close(struct queue *queue)
{
	if (queue->tenants.count)
		attend_tenants(queue, 0);
	array_each (tenant, &queue->tenants) {
		decision_log((*tenant)->name, "leave", NULL,
			     "it runs on in the idle class, with no other limit");
		tenant_free(*tenant, queue->originals);
	}
	array_free(&queue->tenants);
	fence_close(&queue->fence, queue->originals);
	json_decref(queue->started);
	json_decref(queue->holds);
}
