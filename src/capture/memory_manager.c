#include "capture/memory_manager.h"

#include <malloc.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/scratch.h"
#include "capture/job/save.h"
#include "model/recorder_memory.h"

#define MEBIBYTE (1LL << 20)
#define MIN_INTERVAL_NS (5 * MILLISECOND_NS)
#define SHRINK_NS SECOND_NS
/* Over the limit, the caches shrink by this factor. */
#define SHRINK_FACTOR 8
/* A commit that a reader has blocked is retried only after this long. */
#define COMMIT_RETRY_NS (100 * MILLISECOND_NS)
#define WARNING_NS (300 * MILLISECOND_NS)
/* The code, and the heap of a recorder with empty caches. */
#define BASE_BYTES (10 * MEBIBYTE)
#define BACKLOG_DISK_BYTES (256 * MEBIBYTE)
/* With several rings, records are sorted in batches as large as the rings. */
#define RINGLESS_BYTES (12 * MEBIBYTE)
#define MANY_PROCESSES 256

static int64_t profile_bytes(const struct memory_manager *manager)
{
	struct stat status;

	return manager->profile_in_memory && !stat(manager->profile_in_memory, &status)
		       ? status.st_size
		       : 0;
}

/* Returns the kernel's share. */
static int64_t measure(struct memory_manager *manager)
{
	struct memory_limit *memory_limit = &manager->memory_limit;
	const struct job *job = manager->job;
	struct probes *probes = manager->source->probes;
	int64_t kernel_bytes = probes ? probes_kernel_bytes(probes, job->threads.count,
							    job->files.open_files.count)
				      : 0;

	memory_limit_update(memory_limit, kernel_bytes, profile_bytes(manager));
	if (!manager->peak_bytes || job->processes.count)
		manager->peak_bytes = MAX(manager->peak_bytes, memory_limit->used_bytes);
	manager->min_allowed_bytes = MIN(manager->min_allowed_bytes, memory_limit->allowed_bytes);
	return kernel_bytes;
}

static void run_between_records(void *manager)
{
	memory_manager_run(manager);
}

/* If the recorder dies, the process that finishes the profile counts OOM kills from this value. */
static void save_kills(const struct memory_manager *manager)
{
	profile_put_number(manager->job->writer, "cgroup_oom_kills",
			   cgroup_memory_oom_kills(manager->memory_limit.cgroup,
						   &manager->memory_limit.headroom));
}

void memory_manager_start(struct memory_manager *manager, struct job *job,
			  struct record_source *source, const char *profile)
{
	manager->job = job;
	manager->source = source;
	manager->profile_in_memory = scratch_is_in_memory(profile) ? profile : NULL;
	manager->min_allowed_bytes = manager->memory_limit.allowed_bytes;
	measure(manager);
	job->between_records = run_between_records;
	job->context = manager;
	save_kills(manager);
}

static void forget_mappings(struct job_process *process, void *context)
{
	(void)context;
	mappings_free(&process->mappings);
}

static size_t share(int64_t spare_bytes, double part, int64_t min_bytes)
{
	return MAX((int64_t)(spare_bytes * part), min_bytes);
}

/*
 * The shares add up to more than 1, since few jobs need all of them. For those jobs, the caches
 * shrink.
 */
static void divide(struct memory_manager *manager, int64_t kernel_bytes, bool is_shrunk)
{
	const struct memory_limit *memory_limit = &manager->memory_limit;
	struct job *job = manager->job;
	int64_t thread_bytes = job->threads.count * sizeof(struct job_thread);
	int64_t spare =
		MAX(memory_limit->allowed_bytes - kernel_bytes - thread_bytes - BASE_BYTES, 0);
	int64_t for_caches = is_shrunk ? spare / SHRINK_FACTOR : spare;
	bool is_over = memory_limit->used_bytes > memory_limit->allowed_bytes;

	/* Shrinking the index folds names permanently, so a temporary shortage leaves it alone. */
	tree_limit(&job->files.tree, share(for_caches, 0.1, MEBIBYTE / 4),
		   share(spare, 0.55, MEBIBYTE));
	stacks_limit_tables(job->samples.stacks, share(for_caches, 0.3, 2 * MEBIBYTE));
	manager->cache_bytes = share(for_caches, 0.1, MEBIBYTE);
	profile_limit_cache(job->writer, manager->cache_bytes / 2);
	if (!manager->source->probes)
		return;
	probes_limit(manager->source->probes,
		     (struct probes_limits){
			     .backlog_bytes = share(for_caches, 0.1, MEBIBYTE / 2),
			     .backlog_disk_bytes =
				     MIN(MAX(memory_limit->headroom.free_bytes, 16 * MEBIBYTE),
					 BACKLOG_DISK_BYTES / 2) *
				     2,
			     .percpu_ring_bytes = is_over ? 0 : MAX(spare - RINGLESS_BYTES, 0) / 2,
			     .crowded_bytes = share(spare, 0.5, 4 * MEBIBYTE),
			     .table_bytes = is_over ? share(memory_limit->allowed_bytes, 0.4, 0)
						    : SIZE_MAX,
		     });
}

/* A failure shows at the recorder's next commit. */
static void commit(struct memory_manager *manager, int64_t now_ns)
{
	struct job *job = manager->job;

	if (now_ns < manager->next_commit_ns)
		return;
	job_save(job);
	memory_manager_save(manager);
	profile_commit(job->writer, 0, &(struct error){0});
	manager->next_commit_ns = profile_is_saved(job->writer) ? 0 : now_ns + COMMIT_RETRY_NS;
}

/* The OOM killer would take the recorder next, and a scheduler may fail a job for any OOM kill. */
__attribute__((noreturn)) static void exit_early(struct memory_manager *manager)
{
	profile_put_text(manager->job->writer, "cut_short",
			 "memory was about to run out, so the recorder exited to free its memory "
			 "for the job");
	commit(manager, INT64_MAX - COMMIT_RETRY_NS);
	_exit(EXIT_FAILURE);
}

bool memory_manager_is_urgent(const struct memory_manager *manager)
{
	return memory_limit_may_run_out(&manager->memory_limit, WARNING_NS);
}

void memory_manager_run(struct memory_manager *manager)
{
	struct memory_limit *memory_limit = &manager->memory_limit;
	struct job *job = manager->job;
	int64_t now_ns = clock_now_ns();

	if (now_ns < manager->next_ns)
		return;

	cpu_limit_refill(&job->cpu_limit, now_ns - job->start_ns, job->running_ns);

	int64_t kernel_bytes = measure(manager);
	bool is_exhausted = memory_limit_is_exhausted(memory_limit);

	/* Try shrinking once before exiting, unless an OOM kill would take the whole job. */
	if (is_exhausted && (manager->was_exhausted || memory_limit->headroom.kills_all) &&
	    manager->may_exit_early && job->live_application_processes)
		exit_early(manager);
	manager->was_exhausted = is_exhausted;

	bool is_over = memory_limit->used_bytes > memory_limit->allowed_bytes;
	bool shrinks = is_exhausted || (is_over && now_ns >= manager->shrunk_until_ns);

	if (shrinks)
		manager->shrunk_until_ns = now_ns + SHRINK_NS;
	divide(manager, kernel_bytes, is_over || now_ns < manager->shrunk_until_ns);
	/* What is committed survives a kill. */
	if (shrinks || profile_cache_bytes(job->writer) > manager->cache_bytes ||
	    memory_manager_is_urgent(manager))
		commit(manager, now_ns);
	/* In this state, writing to the profile frees no memory. */
	job->files.drops_calls = job->files.tree.is_closed =
		is_over && (manager->next_commit_ns ||
			    profile_bytes(manager) > memory_limit->allowed_bytes / SHRINK_FACTOR);
	if (shrinks && job->processes.count > MANY_PROCESSES)
		job_each_application(job, forget_mappings, NULL);
	if (shrinks)
		malloc_trim(0);
	manager->next_ns = clock_now_ns() + MIN_INTERVAL_NS;
}

void memory_manager_save(const struct memory_manager *manager)
{
	const struct job *job = manager->job;

	profile_put_number(job->writer, "recorder_peak_bytes", manager->peak_bytes);
	profile_put_number(job->writer, "recorder_budget_bytes", manager->min_allowed_bytes);
	save_kills(manager);
	for (int work = 0; work < OPTIONAL_WORK_COUNT; work++) {
		const struct optional_account *account = &job->cpu_limit.accounts[work];

		profile_put_reading(job->writer, "recorder", optional_work_names[work], "cpu_ns",
				    account->spent_ns);
		profile_put_reading(job->writer, "recorder", optional_work_names[work], "skipped",
				    account->skipped);
	}
}
