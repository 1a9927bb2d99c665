#include "capture/limiter.h"

#include <malloc.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/scratch.h"
#include "capture/job/save.h"

#define MEBIBYTE (1LL << 20)
#define MIN_INTERVAL_NS (5 * MILLISECOND_NS)
/* Once the caches have shrunk, they stay small for this long. */
#define SHRINK_HOLD_NS SECOND_NS
/* Over the limit, the caches shrink by this factor. */
#define SHRINK_FACTOR 8
/* A commit that a reader has blocked is retried only after this long. */
#define COMMIT_RETRY_NS (100 * MILLISECOND_NS)
#define OOM_LOOKAHEAD_NS (300 * MILLISECOND_NS)
/* The code, and the heap of a recorder with empty caches. */
#define BASE_BYTES (10 * MEBIBYTE)
#define MIN_BACKLOG_DISK_BYTES (32 * MEBIBYTE)
#define MAX_BACKLOG_DISK_BYTES (256 * MEBIBYTE)
#define RESERVE_BEFORE_PERCPU_RINGS_BYTES (12 * MEBIBYTE)
/* A profile on tmpfs is large once it takes more than 1/N of the recorder's limit. */
#define LARGE_PROFILE_DIVISOR 8
#define MANY_PROCESSES 256

/* A consumer's part of the spare memory. */
struct memory_share {
	double fraction;
	int64_t min_bytes;
};

/*
 * The shares are overcommitted on purpose, since few jobs fill them all. If a job does, the
 * recorder exceeds its limit and the caches shrink.
 */
static const struct {
	struct memory_share path_nodes, path_index, unwind_tables, sqlite, backlog, bpf_tables;
} shares = {
	.path_nodes = {0.1, MEBIBYTE / 4},
	.path_index = {0.55, MEBIBYTE},
	/* They lead from a sample to the libraries that called it, such as MPI. */
	.unwind_tables = {0.3, 2 * MEBIBYTE},
	.sqlite = {0.1, MEBIBYTE},
	/* Records that have left the ring buffers and wait to be processed. */
	.backlog = {0.1, MEBIBYTE / 2},
	.bpf_tables = {0.5, 4 * MEBIBYTE},
};
/* While the recorder is over its limit, the BPF tables get no new entry beyond this much of it. */
#define BPF_TABLES_HARD_FRACTION 0.4

static int64_t tmpfs_profile_bytes(const struct limiter *limiter)
{
	struct stat status;

	return limiter->tmpfs_profile && !stat(limiter->tmpfs_profile, &status) ? status.st_size
										: 0;
}

/* Updates the usage and its peak. Returns the bytes that the probes hold in the kernel. */
static int64_t update_usage(struct limiter *limiter)
{
	struct memory_limit *memory_limit = &limiter->memory_limit;
	const struct job *job = limiter->job;
	struct probes *probes = limiter->source->probes;
	int64_t kernel_bytes =
		probes ? probes_kernel_bytes(probes, job->threads.count,
					     job->files.open_files.count - job->files.sharing_files)
		       : 0;

	memory_limit_update(memory_limit, kernel_bytes,
			    tmpfs_profile_bytes(limiter) +
				    symbols_memory_bytes(&job->samples.stacks->symbols));
	if (!limiter->peak_bytes || job->processes.count)
		limiter->peak_bytes = MAX(limiter->peak_bytes, memory_limit->used_bytes);
	limiter->min_allowed_bytes = MIN(limiter->min_allowed_bytes, memory_limit->allowed_bytes);
	return kernel_bytes;
}

static void run_between_records(void *limiter)
{
	limiter_run(limiter);
}

/* If the recorder dies, the process that finishes the profile counts OOM kills from this value. */
static void save_oom_kill_count(const struct limiter *limiter)
{
	profile_put_number(limiter->job->writer, "cgroup_oom_kills",
			   cgroup_memory_oom_kills(limiter->memory_limit.cgroup,
						   &limiter->memory_limit.headroom));
}

void limiter_start(struct limiter *limiter, struct job *job, struct record_source *source,
		   const char *profile)
{
	limiter->job = job;
	limiter->source = source;
	limiter->tmpfs_profile = scratch_is_in_memory(profile) ? profile : NULL;
	limiter->min_allowed_bytes = limiter->memory_limit.allowed_bytes;
	update_usage(limiter);
	job->between_records = run_between_records;
	job->context = limiter;
	save_oom_kill_count(limiter);
}

static bool is_over_limit(const struct limiter *limiter)
{
	return limiter->memory_limit.used_bytes > limiter->memory_limit.allowed_bytes;
}

/* Near the cgroup's limit, the recorder's own limit may be more than is free. */
int64_t limiter_spare_bytes(const struct limiter *limiter)
{
	const struct memory_limit *limit = &limiter->memory_limit;

	return MIN(limit->allowed_bytes - limit->used_bytes, limit->headroom.free_bytes / 2);
}

static size_t bytes_for(struct memory_share share, int64_t spare)
{
	return MAX((int64_t)(spare * share.fraction), share.min_bytes);
}

static void limit_probes(const struct limiter *limiter, int64_t spare, int64_t for_caches)
{
	const struct memory_limit *memory_limit = &limiter->memory_limit;
	/* The backlog's file counts against the cgroup until its pages are reclaimed. */
	int64_t disk_bytes = 2 * MIN(memory_limit->headroom.free_bytes, MAX_BACKLOG_DISK_BYTES / 2);
	struct probes_limits limits = {
		.backlog_bytes = bytes_for(shares.backlog, for_caches),
		.backlog_disk_bytes = MAX(disk_bytes, MIN_BACKLOG_DISK_BYTES),
		/* The other half is for sorting their records, in batches as large as the rings. */
		.percpu_ring_bytes = MAX(spare - RESERVE_BEFORE_PERCPU_RINGS_BYTES, 0) / 2,
		.table_soft_bytes = bytes_for(shares.bpf_tables, spare),
		.table_hard_bytes = SIZE_MAX,
	};

	if (is_over_limit(limiter)) {
		limits.percpu_ring_bytes = 0;
		limits.table_hard_bytes = memory_limit->allowed_bytes * BPF_TABLES_HARD_FRACTION;
	}
	probes_limit(limiter->source->probes, limits);
}

static void limit_consumers(struct limiter *limiter, int64_t kernel_bytes, bool keeps_caches_small)
{
	struct job *job = limiter->job;
	int64_t thread_bytes = job->threads.count * sizeof(struct job_thread);
	int64_t spare = MAX(
		limiter->memory_limit.allowed_bytes - kernel_bytes - thread_bytes - BASE_BYTES, 0);
	int64_t for_caches = keeps_caches_small ? spare / SHRINK_FACTOR : spare;

	/* The path index does not shrink with the caches, since that would lose file names for
	 * good. */
	tree_limit(&job->files.tree, bytes_for(shares.path_nodes, for_caches),
		   bytes_for(shares.path_index, spare));
	stacks_limit_tables(job->samples.stacks, bytes_for(shares.unwind_tables, for_caches));
	limiter->commit_at_bytes = bytes_for(shares.sqlite, for_caches);
	profile_limit_cache(job->writer, limiter->commit_at_bytes / 2);
	if (limiter->source->probes)
		limit_probes(limiter, spare, for_caches);
}

/* Errors are ignored here, and reported by the recorder's next regular commit. */
static void commit_now(struct limiter *limiter)
{
	job_save(limiter->job);
	limiter_save(limiter);
	profile_commit(limiter->job->writer, 0, &(struct error){0});
}

static void commit_unless_blocked(struct limiter *limiter, int64_t now_ns)
{
	if (now_ns < limiter->retry_commit_ns)
		return;
	commit_now(limiter);
	limiter->retry_commit_ns =
		profile_is_saved(limiter->job->writer) ? 0 : now_ns + COMMIT_RETRY_NS;
}

/* Stops recording traced calls and new file names while a commit cannot free their memory. */
static void drop_data_if_stuck(struct limiter *limiter)
{
	bool commit_is_blocked = limiter->retry_commit_ns != 0;
	int64_t large_bytes = limiter->memory_limit.allowed_bytes / LARGE_PROFILE_DIVISOR;
	bool is_stuck = is_over_limit(limiter) &&
			(commit_is_blocked || tmpfs_profile_bytes(limiter) > large_bytes);

	limiter->job->files.drops_calls = is_stuck;
	limiter->job->files.tree.is_closed = is_stuck;
}

/*
 * A process's mappings are read again at its next sample. If it has exited by then, its last
 * samples may have no library.
 */
static void release_memory(struct job *job)
{
	if (job->processes.count > MANY_PROCESSES)
		map_for_each (struct job_process, process, &job->processes)
			if (job_process_is_application(process))
				mappings_free(&process->mappings);
	malloc_trim(0);
}

/*
 * Exits before the OOM killer takes the recorder, since a scheduler may fail a job for any OOM
 * kill.
 */
__attribute__((noreturn)) static void exit_early(struct limiter *limiter)
{
	profile_put_text(limiter->job->writer, "cut_short",
			 "memory was about to run out, so the recorder exited to free its memory "
			 "for the job");
	commit_now(limiter);
	_exit(EXIT_FAILURE);
}

bool limiter_is_memory_tight(const struct limiter *limiter)
{
	return memory_limit_may_run_out(&limiter->memory_limit, OOM_LOOKAHEAD_NS);
}

void limiter_run(struct limiter *limiter)
{
	struct memory_limit *memory_limit = &limiter->memory_limit;
	struct job *job = limiter->job;
	int64_t now_ns = clock_now_ns();

	if (now_ns < limiter->next_run_ns)
		return;

	cpu_limit_refill(&job->cpu_limit, now_ns - job->start_ns, job->running_ns);

	int64_t kernel_bytes = update_usage(limiter);
	bool cgroup_is_full = memory_limit_is_exhausted(memory_limit);

	/* Try shrinking once before exiting, unless an OOM kill would take the whole job. */
	if (cgroup_is_full && (limiter->cgroup_was_full || memory_limit->headroom.kills_all) &&
	    limiter->may_exit_early && job->live_application_processes)
		exit_early(limiter);
	limiter->cgroup_was_full = cgroup_is_full;

	bool is_over = is_over_limit(limiter);
	bool must_shrink = cgroup_is_full || (is_over && now_ns >= limiter->shrunk_until_ns);

	if (must_shrink)
		limiter->shrunk_until_ns = now_ns + SHRINK_HOLD_NS;
	limit_consumers(limiter, kernel_bytes, is_over || now_ns < limiter->shrunk_until_ns);
	symbols_limit(&job->samples.stacks->symbols, limiter_spare_bytes(limiter),
		      cgroup_is_full || limiter_is_memory_tight(limiter));
	/* A commit frees SQLite's dirty pages, and saves them from an OOM kill. */
	if (must_shrink || profile_cache_bytes(job->writer) > limiter->commit_at_bytes ||
	    limiter_is_memory_tight(limiter))
		commit_unless_blocked(limiter, now_ns);
	drop_data_if_stuck(limiter);
	if (must_shrink)
		release_memory(job);
	limiter->next_run_ns = clock_now_ns() + MIN_INTERVAL_NS;
}

void limiter_start_last_names(struct limiter *limiter)
{
	struct symbols *symbols = &limiter->job->samples.stacks->symbols;

	if (!symbols->sources.requests)
		return;
	update_usage(limiter);
	symbols_limit(symbols, limiter_spare_bytes(limiter), false);
	symbols_start_finishing(symbols);
}

void limiter_finish_names(struct limiter *limiter)
{
	struct symbols *symbols = &limiter->job->samples.stacks->symbols;

	if (!symbols->is_finishing)
		return;
	symbols_finish(symbols);
	limiter_save(limiter);
}

void limiter_save(const struct limiter *limiter)
{
	const struct job *job = limiter->job;

	profile_put_number(job->writer, "recorder_peak_bytes", limiter->peak_bytes);
	profile_put_number(job->writer, "recorder_budget_bytes", limiter->min_allowed_bytes);
	save_oom_kill_count(limiter);
	if (job->has_stacks)
		symbols_save(&job->samples.stacks->symbols);
	for (int work = 0; work < OPTIONAL_WORK_COUNT; work++) {
		const struct optional_account *account = &job->cpu_limit.accounts[work];

		profile_put_reading(job->writer, "recorder", optional_work_names[work], "cpu_ns",
				    account->spent_ns);
		profile_put_reading(job->writer, "recorder", optional_work_names[work], "skipped",
				    account->skipped);
	}
}
