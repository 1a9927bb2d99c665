#include "capture/upkeep.h"

#include <malloc.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/scratch.h"
#include "capture/job/save.h"
#include "model/recorder_memory.h"

#define MEBIBYTE (1LL << 20)
#define REST_NS (5 * MILLISECOND_NS)
#define SQUEEZE_NS SECOND_NS
/* Over the budget, caches get this much less. */
#define SQUEEZE_FACTOR 8
/* A commit that a reader holds up is not tried again sooner. */
#define COMMIT_REST_NS (100 * MILLISECOND_NS)
#define WARNING_NS (300 * MILLISECOND_NS)
/* The code, and the heap of a recorder with empty caches. */
#define BASE_BYTES (10 * MEBIBYTE)
#define BACKLOG_DISK_BYTES (256 * MEBIBYTE)
/* With several rings, records are sorted in batches as large as the rings. */
#define RINGLESS_BYTES (12 * MEBIBYTE)
#define MANY_PROCESSES 256

static int64_t profile_bytes(const struct upkeep *upkeep)
{
	struct stat status;

	return upkeep->profile_in_memory && !stat(upkeep->profile_in_memory, &status)
		       ? status.st_size
		       : 0;
}

/* Returns the kernel's share. */
static int64_t measure(struct upkeep *upkeep)
{
	struct memory_budget *budget = &upkeep->budget;
	const struct job *job = upkeep->job;
	struct probes *probes = upkeep->source->probes;
	int64_t kernel_bytes =
		probes ? probes_kernel_bytes(probes, job->threads.count, job->files.openings.count)
		       : 0;

	memory_budget_update(budget, kernel_bytes, profile_bytes(upkeep));
	if (!upkeep->peak_bytes || job->processes.count)
		upkeep->peak_bytes = MAX(upkeep->peak_bytes, budget->used_bytes);
	upkeep->least_allowed_bytes = MIN(upkeep->least_allowed_bytes, budget->allowed_bytes);
	return kernel_bytes;
}

static void run_between_records(void *upkeep)
{
	upkeep_run(upkeep);
}

/* Whoever outlasts the recorder counts on from here. */
static void save_kills(const struct upkeep *upkeep)
{
	profile_put_number(upkeep->job->writer, "cgroup_oom_kills",
			   memory_limits_kills(upkeep->budget.cgroup, &upkeep->budget.room));
}

void upkeep_start(struct upkeep *upkeep, struct job *job, struct source *source,
		  const char *profile)
{
	upkeep->job = job;
	upkeep->source = source;
	upkeep->profile_in_memory = scratch_is_in_memory(profile) ? profile : NULL;
	upkeep->least_allowed_bytes = upkeep->budget.allowed_bytes;
	measure(upkeep);
	job->between_records = run_between_records;
	job->context = upkeep;
	save_kills(upkeep);
}

static void forget_mappings(struct job_process *process, void *context)
{
	(void)context;
	mappings_free(&process->mappings);
}

static size_t share(int64_t spare_bytes, double part, int64_t least_bytes)
{
	return MAX((int64_t)(spare_bytes * part), least_bytes);
}

/* The shares add up to more than all, since few jobs need them all. Those get squeezed. */
static void divide(struct upkeep *upkeep, int64_t kernel_bytes, bool is_squeezed)
{
	const struct memory_budget *budget = &upkeep->budget;
	struct job *job = upkeep->job;
	int64_t thread_bytes = job->threads.count * sizeof(struct job_thread);
	int64_t spare = MAX(budget->allowed_bytes - kernel_bytes - thread_bytes - BASE_BYTES, 0);
	int64_t for_caches = is_squeezed ? spare / SQUEEZE_FACTOR : spare;
	bool is_over = budget->used_bytes > budget->allowed_bytes;

	/* An index that shrinks folds names for good, so a passing squeeze leaves it alone. */
	tree_limit(&job->files.tree, share(for_caches, 0.1, MEBIBYTE / 4),
		   share(spare, 0.55, MEBIBYTE));
	stacks_limit_tables(job->samples.stacks, share(for_caches, 0.3, 2 * MEBIBYTE));
	upkeep->cache_bytes = share(for_caches, 0.1, MEBIBYTE);
	profile_limit_cache(job->writer, upkeep->cache_bytes / 2);
	if (!upkeep->source->probes)
		return;
	probes_limit(
		upkeep->source->probes,
		(struct probes_limits){
			.backlog_bytes = share(for_caches, 0.1, MEBIBYTE / 2),
			.backlog_disk_bytes = MIN(MAX(budget->room.free_bytes, 16 * MEBIBYTE),
						  BACKLOG_DISK_BYTES / 2) *
					      2,
			.own_ring_bytes = is_over ? 0 : MAX(spare - RINGLESS_BYTES, 0) / 2,
			.crowded_bytes = share(spare, 0.5, 4 * MEBIBYTE),
			.table_bytes = is_over ? share(budget->allowed_bytes, 0.4, 0) : SIZE_MAX,
		});
}

/* A failure shows at the recorder's next commit. */
static void commit(struct upkeep *upkeep, int64_t now_ns)
{
	struct job *job = upkeep->job;

	if (now_ns < upkeep->next_commit_ns)
		return;
	job_save(job);
	upkeep_save(upkeep);
	profile_commit(job->writer, 0, &(struct error){0});
	upkeep->next_commit_ns = profile_is_saved(job->writer) ? 0 : now_ns + COMMIT_REST_NS;
}

/* The kernel would take the recorder next, and a scheduler may fail a job for any kill. */
__attribute__((noreturn)) static void leave(struct upkeep *upkeep)
{
	profile_put_text(upkeep->job->writer, "cut_short",
			 "memory was about to run out, and the recorder gave its own to the job");
	commit(upkeep, INT64_MAX - COMMIT_REST_NS);
	_exit(EXIT_FAILURE);
}

bool upkeep_is_urgent(const struct upkeep *upkeep)
{
	return memory_budget_may_run_out(&upkeep->budget, WARNING_NS);
}

void upkeep_run(struct upkeep *upkeep)
{
	struct memory_budget *budget = &upkeep->budget;
	struct job *job = upkeep->job;
	int64_t now_ns = clock_now_ns();

	if (now_ns < upkeep->next_ns)
		return;

	cpu_budget_earn(&job->budget, now_ns - job->start_ns, job->running_ns);

	int64_t kernel_bytes = measure(upkeep);
	bool is_exhausted = memory_budget_is_exhausted(budget);

	/* A squeeze gets one try, unless a kill would take the whole job. */
	if (is_exhausted && (upkeep->was_exhausted || budget->room.kills_all) &&
	    upkeep->may_leave && job->live_application_processes)
		leave(upkeep);
	upkeep->was_exhausted = is_exhausted;

	bool is_over = budget->used_bytes > budget->allowed_bytes;
	bool squeezes = is_exhausted || (is_over && now_ns >= upkeep->squeezed_until_ns);

	if (squeezes)
		upkeep->squeezed_until_ns = now_ns + SQUEEZE_NS;
	divide(upkeep, kernel_bytes, is_over || now_ns < upkeep->squeezed_until_ns);
	/* What is saved outlasts a kill. */
	if (squeezes || profile_cache_bytes(job->writer) > upkeep->cache_bytes ||
	    upkeep_is_urgent(upkeep))
		commit(upkeep, now_ns);
	/* Here, writing to the profile frees nothing. */
	job->files.drops_calls = job->files.tree.is_closed =
		is_over && (upkeep->next_commit_ns ||
			    profile_bytes(upkeep) > budget->allowed_bytes / SQUEEZE_FACTOR);
	if (squeezes && job->processes.count > MANY_PROCESSES)
		job_each_application(job, forget_mappings, NULL);
	if (squeezes)
		malloc_trim(0);
	upkeep->next_ns = clock_now_ns() + REST_NS;
}

void upkeep_save(const struct upkeep *upkeep)
{
	const struct job *job = upkeep->job;

	profile_put_number(job->writer, "recorder_peak_bytes", upkeep->peak_bytes);
	profile_put_number(job->writer, "recorder_budget_bytes", upkeep->least_allowed_bytes);
	save_kills(upkeep);
	for (int work = 0; work < OPTIONAL_WORK_COUNT; work++) {
		const struct optional_account *account = &job->budget.accounts[work];

		profile_put_reading(job->writer, "recorder", optional_work_names[work], "cpu_ns",
				    account->spent_ns);
		profile_put_reading(job->writer, "recorder", optional_work_names[work], "skipped",
				    account->skipped);
	}
}
