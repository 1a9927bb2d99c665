#include "capture/memory/footprint.h"

#include <math.h>
#include <sys/param.h>
#include <unistd.h>

#include "capture/memory/mapping_records.h"

/* A smaller rise in the kernel's peak RSS could be just program text. */
#define MIN_UNSEEN_RISE (4LL << 20)
#define ORDINARY_FILE_BYTES (64LL << 20)
/* A kernel stack, and the kernel's record of the thread. */
#define THREAD_BYTES (24 << 10)
/* Its top page table, and the records of its memory, signals and descriptors. */
#define PROCESS_BYTES (10 << 10)
#define MIN_CPU_BATCH_PAGES 32
#define THREAD_BATCH_PAGES 64
/* A stack, and the last data page of the program and its loader. The resident size lags by more. */
#define EXEC_PAGES 4
/* One page in this many is assumed to go uncounted. This only decides when to check the count. */
#define DRIFT_RATIO 64
/* Sizes and readings take about this long to correct the count. */
#define CORRECTION_NS 2e9
/* In another run, a process may end about this much later. */
#define LINGERING_NS 1e9
/* Of forked processes whose parent is not in the job. */
#define ORPHANS_GROUP 1

void footprint_init(struct footprint *footprint)
{
	*footprint = (struct footprint){
		.page_bytes = sysconf(_SC_PAGESIZE),
		.online_cpus = sysconf(_SC_NPROCESSORS_ONLN),
		.processes = MAP_OF(struct footprint_process, key),
		.groups = MAP_OF(struct fork_group, key),
	};
}

void footprint_free(struct footprint *footprint)
{
	map_clear(&footprint->processes);
	map_clear(&footprint->groups);
	array_free(&footprint->arrived);
	array_free(&footprint->ended_peaks);
}

static int64_t within(int64_t value, struct byte_range range)
{
	return MAX(MIN(value, range.most), range.least);
}

static struct byte_range confined(struct byte_range range, struct byte_range bounds)
{
	return (struct byte_range){within(range.least, bounds), within(range.most, bounds)};
}

void range_narrow(struct byte_range *range, int64_t bytes, int64_t slack)
{
	*range = confined(*range, (struct byte_range){bytes - slack, bytes + slack});
}

/* Pages that one process maps or unmaps may or may not also be mapped by another. */
static void range_widen(struct byte_range *range, int64_t change)
{
	*(change > 0 ? &range->most : &range->least) += change;
}

/* The kernel updates RSS in batches: per CPU, or before Linux 6.2 per thread. */
static int64_t lag_of(const struct footprint *footprint, const struct footprint_process *process)
{
	int64_t batch = MAX(MIN_CPU_BATCH_PAGES, 2 * footprint->online_cpus);
	int64_t cpus = MIN((int64_t)process->max_cpus + 1, footprint->online_cpus);

	return footprint->page_bytes *
	       MAX(batch * cpus, THREAD_BATCH_PAGES * (int64_t)process->max_threads);
}

/* A peak between two records shows in the kernel's high-water mark, which counts files too. */
static void notice_unseen_peak(struct footprint_process *process, int64_t kernel_peak)
{
	int64_t anonymous = kernel_peak - process->max_file - process->max_shared;
	bool is_new = kernel_peak > process->kernel_peak;

	process->kernel_peak = MAX(process->kernel_peak, kernel_peak);
	if (!is_new || anonymous < process->max_anonymous + MIN_UNSEEN_RISE ||
	    process->max_file > MAX(process->max_anonymous, ORDINARY_FILE_BYTES))
		return;
	process->max_anonymous = anonymous;
	process->rise = MAX(process->rise, process->net + anonymous - process->anonymous);
}

/*
 * Used without page counts. New pages are the process's own, and any fault may have copied a page.
 */
static void follow_size(struct footprint *footprint, struct footprint_process *process,
			int64_t growth, int64_t faulted)
{
	struct fork_group *group = process->group;
	bool is_alone = group->members == 1;

	if (!growth && (is_alone || !faulted))
		return;
	group->counted.least += growth;
	group->counted.most += is_alone ? growth : MAX(growth, faulted);
	group->uncertainty = MAX(group->uncertainty, lag_of(footprint, process));
	process->net += growth;
	process->rise = MAX(process->rise, process->net);
	process->fall = MAX(process->fall, -process->net);
	footprint->has_moved = true;
}

static void set_sizes(struct footprint *footprint, struct footprint_process *process,
		      const struct resident_memory *memory)
{
	int64_t shared = memory->shared * footprint->page_bytes;
	int64_t huge = memory->huge * footprint->page_bytes;

	if (!process->group->is_runtime) {
		range_widen(&footprint->mapped_shared, shared - process->shared);
		range_widen(&footprint->huge, huge - process->huge);
		footprint->has_moved |= shared != process->shared || huge != process->huge;
	}
	process->anonymous = memory->anonymous * footprint->page_bytes;
	process->shared = shared;
	process->huge = huge;
	process->page_tables = memory->page_table_bytes;
	process->mappings = memory->mappings;
	process->max_anonymous = MAX(process->max_anonymous, process->anonymous);
	process->max_shared = MAX(process->max_shared, shared);
	process->max_file = MAX(process->max_file, (int64_t)memory->file * footprint->page_bytes);
	if (!process->group->is_runtime)
		footprint->max_file = MAX(footprint->max_file, process->max_file);
}

/* An exiting thread has released its memory, so its record has only the peak. */
static bool has_sizes(const struct resident_memory *memory)
{
	return memory->anonymous || memory->file || memory->page_table_bytes;
}

static void observe(struct footprint *footprint, struct footprint_process *process,
		    const struct resident_memory *memory, int64_t time_ns, uint64_t faults)
{
	int64_t before = process->anonymous;

	if (time_ns < process->seen_ns)
		return;
	process->seen_ns = time_ns;
	process->is_unmapping = !has_sizes(memory);
	if (!process->is_unmapping)
		set_sizes(footprint, process, memory);
	if (footprint->counts_pages)
		return;
	follow_size(footprint, process, process->anonymous - before,
		    faults * footprint->page_bytes);
	notice_unseen_peak(process, memory->peak * footprint->page_bytes);
}

static int64_t max_ever(const struct footprint *footprint, const struct footprint_process *process)
{
	return MAX(process->max_anonymous, process->kernel_peak) + lag_of(footprint, process);
}

void footprint_add(struct footprint *footprint, const struct record *record, enum descent descent,
		   bool is_runtime)
{
	const struct footprint_process *parent =
		map_find(&footprint->processes, &record->who.parent);
	bool is_forked = descent == DESCENT_FORK || descent == DESCENT_FOUND_FORK;
	bool has_relative = is_forked && parent && parent->group->is_runtime == is_runtime;
	uint64_t key = has_relative		  ? parent->group->key
		       : is_forked && !is_runtime ? ORPHANS_GROUP
						  : record->who.process;

	if (map_find(&footprint->processes, &record->who.process))
		return;

	struct footprint_process *process = map_obtain(&footprint->processes, &record->who.process);
	struct fork_group *group = map_obtain(&footprint->groups, &key);

	process->pid = record->who.pid;
	process->parent_pid = has_relative ? parent->pid : 0;
	process->group = group;
	process->seen_ns = record->time_ns;
	process->max_cpus = record->allowed_cpus;
	process->kernel_peak = record->memory.peak * footprint->page_bytes;
	process->inherited_mappings = has_relative ? record->memory.mappings : 0;
	group->is_runtime = is_runtime;
	group->reading.end_ns = 0;
	set_sizes(footprint, process, &record->memory);
	if (descent != DESCENT_FORK || !has_relative) {
		/* It cannot have inherited more than its parent ever had. */
		int64_t inherited = has_relative     ? max_ever(footprint, parent)
				    : group->members ? process->anonymous
						     : 0;
		bool has_uncounted = descent == DESCENT_EXEC && footprint->counts_pages;
		int64_t held =
			MAX(process->anonymous, has_uncounted * EXEC_PAGES * footprint->page_bytes);

		group->counted.least += MAX(held - inherited, 0);
		group->counted.most += held;
		group->uncertainty += descent == DESCENT_EXEC ? 0 : lag_of(footprint, process);
		footprint->has_found |= descent != DESCENT_EXEC;
		footprint->has_moved = true;
	}
	group->members++;
}

void footprint_follow_group(struct footprint *footprint, uint64_t key, int64_t id)
{
	struct fork_group *group = map_find(&footprint->groups, &key);

	if (group)
		group->peak.process = id;
}

int64_t footprint_update(struct footprint *footprint, const struct record *record, size_t threads,
			 uint64_t faults)
{
	struct footprint_process *process = map_find(&footprint->processes, &record->who.process);

	if (!process)
		return 0;
	process->max_threads = MAX(process->max_threads, threads);
	process->max_cpus = MAX(process->max_cpus, record->allowed_cpus);
	observe(footprint, process, &record->memory, record->time_ns, faults);
	return process->max_anonymous + process->max_shared + process->max_file + process->huge;
}

/* The process is kept until its last page counts have arrived. */
void footprint_end(struct footprint *footprint, uint64_t key, int64_t time_ns)
{
	struct footprint_process *process = map_find(&footprint->processes, &key);

	if (!process || process->ended_ns)
		return;
	if (!footprint->counts_pages) {
		/* The pages that it may have copied can no longer be measured. */
		if (process->group->members > 1)
			footprint->total_bound = MAX(footprint->total_bound, footprint->total.most);
		follow_size(footprint, process, -process->anonymous, 0);
	}
	/* A debugger or a reader of its statm may have freed its pages, uncounted. */
	process->group->uncertainty += process->anonymous / DRIFT_RATIO;
	process->group->reading.end_ns = 0;
	process->ended_ns = process->seen_ns = MAX(time_ns, process->seen_ns);
	process->is_unmapping = true;
}

static void remove_process(struct footprint *footprint, struct footprint_process *process)
{
	set_sizes(footprint, process, &(struct resident_memory){0});
	if (!--process->group->members) {
		if (process->group->peak.has_changed)
			array_push(&footprint->ended_peaks, process->group->peak);
		map_remove(&footprint->groups, process->group);
	}
	map_remove(&footprint->processes, process);
}

/* The sums and bounds of the sizes of all processes. */
struct sizes {
	struct footprint *footprint;
	struct byte_range shared, huge, application, runtimes, resident;
	int64_t of_kernel, max_for_mappings;
};

/* However pages are shared, the true total is between the largest size and the sum of the sizes. */
static void add_to_bounds(struct byte_range *bounds, bool is_held, int64_t size, int64_t lag)
{
	bounds->least = MAX(bounds->least, is_held ? size - lag : 0);
	bounds->most += size + lag;
}

static void add_sizes(void *item, void *context)
{
	const struct footprint_process *process = item;
	struct sizes *sizes = context;
	struct fork_group *group = process->group;
	int64_t lag = sizes->footprint->counts_pages ? lag_of(sizes->footprint, process) : 0;
	/* A size that is newer than the page count includes growth that is still to be counted. */
	bool is_held = !process->is_unmapping && (!sizes->footprint->counts_pages ||
						  process->seen_ns <= sizes->footprint->counted_ns);

	add_to_bounds(&group->resident, is_held, process->anonymous, lag);
	group->oldest_ns = MIN(group->oldest_ns, process->seen_ns);
	group->newest_ns = MAX(group->newest_ns, process->seen_ns);
	if (group->is_runtime)
		return;

	int64_t unusual = unusual_mappings(process->mappings, process->max_threads);

	sizes->of_kernel +=
		PROCESS_BYTES + process->page_tables + process->mappings * MAPPING_BYTES;
	sizes->max_for_mappings +=
		REVERSE_MAP_BYTES * MIN(unusual, process->anonymous / sizes->footprint->page_bytes);
	group->new_mappings += unusual_mappings(process->mappings - process->inherited_mappings,
						process->max_threads);
	group->max_mappings = MAX(group->max_mappings, unusual);
	add_to_bounds(&sizes->shared, is_held, process->shared, 0);
	add_to_bounds(&sizes->huge, !process->is_unmapping, process->huge, 0);
}

static void add_group(void *item, void *context)
{
	struct fork_group *group = item;
	struct sizes *sizes = context;
	struct byte_range *sum = group->is_runtime ? &sizes->runtimes : &sizes->application;
	struct byte_range allowed = group->resident;

	/*
	 * Pages are unmapped in batches before they are freed, so only a lasting excess is drift.
	 */
	if (sizes->footprint->counts_pages)
		allowed.most = MAX(allowed.most, group->counted.least - group->excess);
	/* One process can give pages to another that sleeps, as with process_vm_writev. */
	if (group->members > 1 && group->oldest_ns < group->moved_ns)
		allowed.most = MAX(allowed.most, group->counted.least);
	group->held = confined(group->counted, allowed);
	group->uncertainty =
		MIN(group->uncertainty, sizes->footprint->counts_pages
						? group->resident.most - group->resident.least
						: INT64_MAX);
	sizes->resident.least += group->is_runtime ? 0 : group->resident.least;
	sizes->resident.most += group->is_runtime ? 0 : group->resident.most;
	sizes->max_for_mappings +=
		MAPPED_FILE_BYTES * MAX(group->new_mappings, group->max_mappings);
	sum->least += group->held.least;
	sum->most += group->held.most + (sizes->footprint->counts_pages ? 0 : group->uncertainty);
}

static struct byte_range at_least(struct byte_range range, int64_t floor)
{
	return (struct byte_range){MAX(range.least, floor), MAX(range.most, floor)};
}

static struct byte_range plus(struct byte_range a, struct byte_range b)
{
	return (struct byte_range){a.least + b.least, a.most + b.most};
}

static void note_peak(struct footprint *footprint, int64_t held, int64_t total)
{
	if (footprint->max_too_low)
		footprint->total_bound =
			MAX(footprint->total_bound, total + footprint->max_too_low);
	held -= footprint->max_too_high;
	total -= footprint->max_too_high;
	footprint->recent_peak = MAX(footprint->recent_peak, held);
	footprint->peak = MAX(footprint->peak, held);
	footprint->total_peak = MAX(footprint->total_peak, total);
}

void footprint_sum_up(struct footprint *footprint)
{
	struct sizes sizes = {.footprint = footprint};
	const int64_t *pages = footprint->pages;
	int64_t shmem = pages[PAGES_SHARED] + pages[PAGES_TMPFS];
	struct byte_range *mapped = &footprint->mapped_shared;

	map_for_each (struct fork_group, group, &footprint->groups) {
		group->resident = (struct byte_range){0};
		group->oldest_ns = INT64_MAX;
		group->newest_ns = group->new_mappings = group->max_mappings = 0;
	}
	map_each(&footprint->processes, add_sizes, &sizes);
	map_each(&footprint->groups, add_group, &sizes);
	footprint->huge = confined(footprint->huge, sizes.huge);
	*mapped = confined(*mapped, sizes.shared);
	if (footprint->counts_pages && !footprint->has_found)
		mapped->most =
			MAX(MIN(mapped->most, shmem + pages[PAGES_UNTRACKED]), mapped->least);

	struct byte_range private = plus(sizes.application, footprint->huge);
	struct byte_range all_shmem = at_least(*mapped, shmem);
	int64_t of_kernel = sizes.of_kernel + (int64_t)footprint->threads * THREAD_BYTES +
			    footprint->buffers + footprint->inodes.least;

	footprint->held = plus(private, at_least(*mapped, pages[PAGES_SHARED]));
	all_shmem.most += pages[PAGES_UNTRACKED];
	footprint->total =
		plus(plus(private, all_shmem), (struct byte_range){of_kernel, of_kernel});
	footprint->of_runtimes = sizes.runtimes.least;
	footprint->max_too_high = within(sizes.application.least - sizes.resident.least,
					 (struct byte_range){0, footprint->missed});
	footprint->max_too_low = within(sizes.resident.most - sizes.application.least +
						MAX(shmem, sizes.shared.most),
					(struct byte_range){0, footprint->missed});
	footprint->max_too_low +=
		sizes.max_for_mappings + footprint->inodes.most - footprint->inodes.least;
	note_peak(footprint, footprint->held.least, footprint->total.least);
}

/*
 * Moves the count within the bounds that the sizes give, but only if both are from the same moment.
 * Otherwise a change would be counted twice.
 */
static void anchor(void *item, void *until_ns)
{
	struct fork_group *group = item;

	if (group->newest_ns <= *(int64_t *)until_ns && (group->members == 1 || !group->has_moved))
		group->counted = group->held;
	group->excess = MAX(group->counted.least - group->resident.most, 0);
	group->has_moved = false;
}

/*
 * How far the application's memory rose between two refreshes. The recording's total includes the
 * runtimes. Within the range that this leaves, assume that one process peaked while the others were
 * at their lowest.
 */
static int64_t rise_of(const struct footprint *footprint, int64_t whole_pages, int64_t stacked,
		       struct byte_range of_runtimes)
{
	int64_t whole = whole_pages * footprint->page_bytes;

	if (!footprint->counts_pages)
		return MAX(stacked, -of_runtimes.most);
	return within(stacked,
		      (struct byte_range){whole - of_runtimes.most, whole - of_runtimes.least});
}

static void add_changes(void *item, void *unused __attribute__((unused)))
{
	const struct footprint_process *process = item;
	struct group_changes *changes = &process->group->changes;

	changes->rises += process->rise;
	changes->falls += process->fall;
	changes->widest = MAX(changes->widest, process->rise + process->fall);
	add_to_bounds(&changes->shared, true, process->shared + process->huge, 0);
}

/*
 * Since the last refresh, at least one process peaked while the others were at their lowest, and
 * at most all of them peaked at once.
 */
static void note_group_peak(void *item, void *context)
{
	struct fork_group *group = item;
	const struct footprint *footprint = context;
	const struct group_changes *changes = &group->changes;
	struct group_peak *peak = &group->peak;
	int64_t least = group->held.least + MAX(changes->widest - changes->falls, 0) +
			changes->shared.least;
	int64_t most =
		MAX(group->held.most + changes->rises, 1) +
		within(footprint->mapped_shared.most + footprint->huge.most, changes->shared);

	if (peak->process && (least > peak->bytes.least || most > peak->bytes.most)) {
		peak->bytes.least = MAX(peak->bytes.least, least);
		peak->bytes.most = MAX(peak->bytes.most, most);
		peak->has_changed = true;
	}
	group->changes = (struct group_changes){0};
}

static void refresh_totals(struct footprint *footprint, int64_t until_ns,
			   const struct page_changes *whole)
{
	int64_t given_back = 0, falls = 0, widest = 0, page = footprint->page_bytes;
	struct byte_range of_runtimes = {0};

	map_each(&footprint->processes, add_changes, NULL);
	map_each(&footprint->groups, note_group_peak, footprint);
	map_for_each (struct footprint_process, process, &footprint->processes) {
		bool is_gone = process->ended_ns && process->ended_ns <= until_ns;

		if (process->group->is_runtime) {
			of_runtimes = plus(of_runtimes,
					   (struct byte_range){-process->fall, process->rise});
		} else {
			footprint->lingering += is_gone ? process->max_taken : 0;
			given_back += is_gone ? 0 : process->max_taken - process->taken;
			falls += process->fall;
			widest = MAX(widest, process->rise + process->fall);
		}
		process->net = process->rise = process->fall = 0;
		if (is_gone)
			remove_process(footprint, process);
	}

	int64_t rise = rise_of(footprint, whole->rise, widest - falls, of_runtimes);
	int64_t total_rise = rise_of(footprint, whole->total_rise, widest - falls, of_runtimes);

	note_peak(footprint, footprint->held.least + rise, footprint->total.least + total_rise);
	footprint->runtime_peak =
		MAX(footprint->runtime_peak, footprint->of_runtimes + of_runtimes.most);
	footprint->tmpfs_peak = MAX(footprint->tmpfs_peak,
				    footprint->pages[PAGES_TMPFS] + whole->tmpfs_rise * page);
	for (int kind = 0; kind < PAGE_KINDS; kind++)
		footprint->pages[kind] += whole->net[kind] * page;
	footprint_sum_up(footprint);
	footprint->coinciding_peak =
		MAX(footprint->coinciding_peak,
		    footprint->total.least + given_back + footprint->lingering);
	map_each(&footprint->groups, anchor, &until_ns);
}

void footprint_refresh(struct footprint *footprint)
{
	if (!footprint->counts_pages)
		refresh_totals(footprint, INT64_MAX, &(struct page_changes){0});
}

static void apply_count(struct footprint *footprint, const struct pages_record *record)
{
	const struct page_changes *changes = &record->changes;
	struct footprint_process *process =
		map_find(&footprint->processes, &record->base.who.process);
	/* The probes give an adopted process a fork group of its own. */
	const struct footprint_process *relative =
		process ?: map_find(&footprint->processes, &record->group);
	struct fork_group *group =
		relative ? relative->group : map_find(&footprint->groups, &record->group);
	int64_t page = footprint->page_bytes, net = changes->net[PAGES_ANONYMOUS] * page;

	if (!group)
		return;
	group->counted = plus(group->counted, (struct byte_range){net, net});
	group->uncertainty += (int64_t)changes->turnover * page / DRIFT_RATIO;
	group->reading.slack += (changes->rise + changes->fall) * page;
	group->has_moved = footprint->has_moved = true;
	group->moved_ns = MAX(group->moved_ns, (int64_t)changes->resident_ns);
	if (!process)
		return;
	process->max_taken = MAX(process->max_taken, process->taken + changes->rise * page);
	process->taken = MAX(process->taken + net + changes->net[PAGES_SHARED] * page, 0);
	process->rise += changes->rise * page;
	process->fall += changes->fall * page;
	observe(footprint, process, &changes->resident, changes->resident_ns, 0);
}

/* A fork or exec in progress spoils a reading, so it takes two readings to correct a count. */
static void correct(struct fork_group *group, struct byte_range read)
{
	int64_t error = read.least - group->counted.least;
	int64_t confirmed =
		within(error, (struct byte_range){MIN(group->error, 0), MAX(group->error, 0)});

	group->counted = plus(group->counted, (struct byte_range){confirmed, confirmed});
	group->error = error - confirmed;
	/* This triggers another reading, unless the error is small. */
	group->uncertainty =
		MIN(group->uncertainty, group->reading.slack) + 2 * llabs(group->error);
}

static void apply_reading(void *item, void *until_ns)
{
	struct fork_group *group = item;
	struct byte_range read = group->counted;

	if (!group->reading.end_ns || group->reading.end_ns > *(int64_t *)until_ns)
		return;
	group->reading.end_ns = 0;
	range_narrow(&read, group->reading.bytes, group->reading.slack);
	if (group->counted.least == group->counted.most)
		correct(group, read);
	else
		group->counted = read;
}

static void age(struct footprint *footprint, int64_t until_ns)
{
	int64_t elapsed_ns = MAX(until_ns - footprint->counted_ns, 0);

	footprint->missed *= exp(-elapsed_ns / CORRECTION_NS);
	footprint->lingering *= exp(-elapsed_ns / LINGERING_NS);
	footprint->counted_ns = until_ns;
}

/*
 * While a hook is preempted, the kernel skips it for all other tasks on that CPU. Each skipped run
 * adds a page to the uncertainty.
 */
static void note_missed(struct footprint *footprint, const struct pages_record *whole)
{
	int64_t bytes = whole->skipped_runs * footprint->page_bytes;

	footprint->missed += bytes;
	if (bytes)
		map_for_each (struct fork_group, group, &footprint->groups)
			group->uncertainty += bytes;
}

/*
 * Buffers that were freed since the last refresh may have gone before or after the pages rose, so
 * the range is widened by their size.
 */
static void note_buffers(struct footprint *footprint, int64_t bytes)
{
	int64_t fall = MAX(footprint->buffers - bytes, 0);

	footprint->total.least -= fall;
	footprint->max_too_low += fall;
	footprint->buffers = bytes;
}

void footprint_count(struct footprint *footprint, const struct pages_record *record)
{
	int64_t until_ns = record->base.time_ns;

	if (record->group) {
		array_push(&footprint->arrived, *record);
		return;
	}
	array_each (arrived, &footprint->arrived)
		apply_count(footprint, arrived);
	footprint->arrived.count = 0;
	age(footprint, until_ns);
	note_missed(footprint, record);
	note_buffers(footprint, record->buffer_bytes);
	map_each(&footprint->groups, apply_reading, &until_ns);
	refresh_totals(footprint, until_ns, &record->changes);
}

int64_t footprint_take_peak(struct footprint *footprint)
{
	int64_t peak = footprint->recent_peak;

	footprint->recent_peak = footprint->held.least;
	return peak;
}
