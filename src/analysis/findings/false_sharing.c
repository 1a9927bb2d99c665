/*
 * Two threads are seldom sampled at the same cache line within moments of each other, unless both
 * keep writing it. The words that they write then tell false sharing from true sharing.
 */
#include "analysis/code/source_language.h"
#include "analysis/findings/finding.h"
#include "analysis/findings/losses.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

#define LEAST_SHARE 0.15
#define FEWEST_CONTENDED_SAMPLES 30
/* A store is compared with so many of its line's on each side, within so many sampling periods. */
#define NEIGHBOURS 8
#define CLOSE_PERIODS 20
/* Writers that take turns on one CPU keep one core busy between them. */
#define LEAST_CORES 1.3
/* Threads that pick words at random meet on the same one more often than the first share. */
#define MOST_SAME_WORD 0.03
#define LEAST_SAME_WORD 0.3
/* The store that ends a long update looks plain, since its load is far behind. */
#define MOST_PLAIN 0.7
/*
 * Of the time in contended atomic updates. Other updates take anything from a few percent longer to
 * several times as long, depending on the processor, so they get no cost.
 */
#define SAVED_SHARE 0.7
/* Their locks and queues are not the user's to pad. */
#define RUNTIME_OBJECTS                                                                            \
	NAME_LIST("libc[.-]*", "libpthread*", "ld-*", "libjvm.*", "libjemalloc*", "libtcmalloc*")
#define RUNTIME_FUNCTIONS                                                                          \
	NAME_LIST("runtime.*", "runtime/*", "internal/*", "sync.*", "pthread_*", "__pthread*")

struct line_store {
	int64_t space; /* a process, or below 0 the shared memory on a node */
	uint64_t line;
	size_t address; /* an index in the job's addresses */
	const struct profile_address_sample *row;
};

typedef ARRAY(struct line_store) line_store_list;

struct line_writers {
	const struct diagnosis *job;
	double *period_ns;	     /* by thread: its running time for each address sample */
	int32_t *last_visit, visits; /* by thread, to count each writer of a line once */
	bool *is_false, *is_true;    /* by address */
};

static int compare_stores(const void *first, const void *second)
{
	const struct line_store *a = first, *b = second;

	return ORDER(a->space, b->space) ?: ORDER(a->line, b->line) ?: ORDER(a->row, b->row);
}

static int64_t space_of(const struct profile *profile, const struct own_address *address)
{
	uint64_t file = address->row->store.file;
	int node = process_of(profile, address->row->thread)->node;

	return file ? -1 - (int64_t)(hash_number(file, node) >> 2) : address->process;
}

static line_store_list list_stores(const struct diagnosis *job)
{
	line_store_list stores = {0};

	array_each (address, job->addresses) {
		const struct code_function *function = address_function(job, address);

		if (address->row->store.kind && !function->is_interpreter &&
		    !text_matches_any(function->object, RUNTIME_OBJECTS) &&
		    !text_matches_any(function->name, RUNTIME_FUNCTIONS))
			array_push(&stores, {space_of(job->profile, address),
					     address->row->store.address / CACHE_LINE_BYTES,
					     address - job->addresses->items, address->row});
	}
	array_sort(&stores, compare_stores);
	return stores;
}

static double *find_periods(const struct diagnosis *job)
{
	const struct profile *profile = job->profile;
	double *period_ns = alloc_zeroed(profile->threads.count + 1, sizeof(*period_ns));

	array_each (row, &profile->address_samples)
		period_ns[row->thread] += !is_paging_sample(row);
	array_each (thread, &profile->threads)
		period_ns[thread->id] = job->attribution->threads[thread->id].running_s *
					SECOND_NS / fmax(period_ns[thread->id], 1);
	return period_ns;
}

/* Whether the threads that write a line run on several CPUs at once, while they write it. */
static bool writers_overlap(struct line_writers *sharing, const struct line_store *stores,
			    size_t count)
{
	const struct profile *profile = sharing->job->profile;
	bool is_written[PROFILE_MAX_BINS] = {0};
	double running_s = 0, span_s = 0;

	for (size_t i = 0; i < count; i++)
		is_written[stores[i].row->time_ns / profile->bin_ns] = true;
	for (int bin = 0; bin < profile->bins; bin++)
		span_s += is_written[bin] ? bin_width_s(profile, bin) : 0;
	sharing->visits++;
	for (size_t i = 0; i < count; i++) {
		int64_t thread = stores[i].row->thread;

		if (sharing->last_visit[thread] == sharing->visits)
			continue;
		sharing->last_visit[thread] = sharing->visits;
		each_row_of (row, &sharing->job->attribution->threads[thread]) {
			const struct profile_time *time = &profile->times.items[row];

			if (time->key.state == TIME_RUNNING && is_written[time->key.bin])
				running_s += seconds(time->ns);
		}
	}
	return running_s >= LEAST_CORES * span_s;
}

static bool is_alive(const struct profile *profile, int64_t id, int64_t time_ns)
{
	const struct profile_thread *thread = &profile->threads.items[id - 1];

	return thread->start_ns <= time_ns &&
	       (thread->end_ns == STILL_RUNNING || time_ns <= thread->end_ns);
}

struct meetings {
	double all, on_same_word;
};

/* With the stores that other threads made to the line at about the same time. */
static struct meetings count_meetings(const struct line_writers *sharing,
				      const struct line_store *stores, size_t count, size_t index)
{
	const struct profile_address_sample *own = stores[index].row;
	struct meetings found = {0};

	for (size_t i = index > NEIGHBOURS ? index - NEIGHBOURS : 0;
	     i < count && i <= index + NEIGHBOURS; i++) {
		const struct profile_address_sample *other = stores[i].row;

		if (other->thread == own->thread ||
		    !is_alive(sharing->job->profile, other->thread, own->time_ns) ||
		    llabs(other->time_ns - own->time_ns) >
			    CLOSE_PERIODS * sharing->period_ns[own->thread])
			continue;
		found.all++;
		found.on_same_word += other->store.address == own->store.address;
	}
	return found;
}

static void judge_line(struct line_writers *sharing, const struct line_store *stores, size_t count)
{
	struct meetings sum = {0};
	double atomic = 0, plain = 0, among_others = 0;

	for (size_t i = 0; i < count; i++) {
		struct meetings own = count_meetings(sharing, stores, count, i);

		sum.all += own.all;
		sum.on_same_word += own.on_same_word;
		atomic += stores[i].row->store.kind == STORE_ATOMIC;
		plain += stores[i].row->store.kind == STORE_PLAIN;
		among_others += stores[i].row->store.kind == STORE_AMONG_OTHERS;
	}

	double same = sum.on_same_word / sum.all;
	bool is_true = same >= LEAST_SAME_WORD || (same > MOST_SAME_WORD && atomic > count / 2.0);

	/* Nothing waits for a plain store, except later stores, which must complete in order. */
	if (sum.all < 2 * NEIGHBOURS ||
	    plain + (is_true ? among_others : 0) > (is_true ? 0.5 : MOST_PLAIN) * count ||
	    !(is_true || same <= MOST_SAME_WORD) || !writers_overlap(sharing, stores, count))
		return;
	for (size_t i = 0; i < count; i++)
		(is_true ? sharing->is_true : sharing->is_false)[stores[i].address] =
			count_meetings(sharing, stores, count, i).all > 0;
}

static void mark_contended(const struct diagnosis *job, bool *is_false, bool *is_true)
{
	AUTO_FREE double *period_ns = find_periods(job);
	AUTO_FREE int32_t *last_visit =
		alloc_zeroed(job->profile->threads.count + 1, sizeof(*last_visit));
	struct line_writers sharing = {job, period_ns, last_visit, 0, is_false, is_true};
	line_store_list stores = list_stores(job);

	for (size_t first = 0, end = 0; first < stores.count; first = end) {
		while (end < stores.count && stores.items[end].line == stores.items[first].line &&
		       stores.items[end].space == stores.items[first].space)
			end++;
		judge_line(&sharing, stores.items + first, end - first);
	}
	array_free(&stores);
}

static const char *padding_advice(const struct code_paths *tree, int32_t path)
{
	const struct code_function *function = path_function(tree, path);

	if (function->language == LANGUAGE_JIT)
		return "put each thread's element 128 bytes from the next (16 longs or doubles)";
	if (source_language_of(tree, path) == SOURCE_FORTRAN)
		return "give each thread its own column of 128 bytes, as in acc(16, threads)";
	if (source_language_of(tree, path) == SOURCE_C)
		return "pad each thread's element to its own cache line with alignas(128)";
	return "pad each thread's element to 128 bytes";
}

static bool false_sharing_detect(const struct diagnosis *job, struct fingerprint_finding *out)
{
	size_t count = job->addresses->count, contended = 0, atomic = 0;
	AUTO_FREE bool *is_false = alloc_zeroed(count + 1, sizeof(*is_false));
	AUTO_FREE bool *is_true = alloc_zeroed(count + 1, sizeof(*is_true));

	mark_contended(job, is_false, is_true);
	for (size_t i = 0; i < count; i++) {
		if (!is_false[i] && !is_true[i])
			continue;
		contended++;
		atomic += job->addresses->items[i].row->store.kind == STORE_ATOMIC;
	}
	if (contended < FEWEST_CONTENDED_SAMPLES)
		return false;

	LOSSES(of_false, job);
	LOSSES(of_true, job);

	losses_add_addresses(&of_false, is_false);
	losses_add_addresses(&of_true, is_true);

	const struct losses *losses = of_true.total_s > of_false.total_s ? &of_true : &of_false;
	double wall_s = losses_wall_s(losses);
	double share = fmin(wall_s / fingerprint_application_s(job->fingerprint), 1);

	if (!(share >= LEAST_SHARE))
		return false;

	int32_t path = losses_worst_path(losses);
	AUTO_FREE char *place = finding_place(out, &job->code->tree, path);

	if (atomic > contended / 2)
		out->cost_s = SAVED_SHARE * wall_s;
	if (losses == &of_true) {
		out->summary =
			alloc_printf("Threads update the same variable at once in %s, for %s of "
				     "the run. This is true sharing, so padding will not help.",
				     place, SHARE_TEXT(share));
		out->advice =
			alloc_string("Let each thread add to a private copy, and combine the "
				     "copies once at the end, as OpenMP's reduction clause does.");
		return true;
	}
	out->summary = alloc_printf(
		"Threads write different words of one cache line at once in %s, which takes %s of "
		"the run. This false sharing sends the line from core to core.",
		place, SHARE_TEXT(share));
	out->advice = alloc_printf("Accumulate in a local variable and store it once, or %s.%s",
				   padding_advice(&job->code->tree, path),
				   isnan(out->cost_s) ? " The gain depends on the processor." : "");
	return true;
}

const struct finding_rule false_sharing_rule = {
	.id = "false-sharing",
	.detect = false_sharing_detect,
	.shortest_run_s = 0.5,
	.explains = NAME_LIST("scalar-code", "narrow-vectors"),
};
