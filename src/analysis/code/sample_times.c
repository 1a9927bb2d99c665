/*
 * A stack sample divides the rows of `times` that have its key, and takes the same share of its
 * time into the budget as they do. Samples are thinned without bias, so they are never scaled to
 * fill a bin: that would give the time of the dropped ones to whichever were left.
 */
#include "analysis/code/sample_times.h"

#include <sys/param.h>

#include "analysis/facts/queries.h"
#include "base/clock.h"
#include "base/map.h"
#include "base/sort.h"

/* Beyond this many pieces of waits in all, each piece stands for several bins. */
#define MOST_WAIT_PIECES 400000

/* A CPU sample for each bin, from the brief threads of one program. */
struct brief_samples {
	uint64_t program;
	int32_t nodes[PROFILE_MAX_BINS];
};

/* The work on one thread. */
struct thread_samples {
	struct code_profile *code;
	const struct attribution *attribution;
	const double *counted_s;
	size_t pieces_per_wait;
	struct map brief_samples;
	int32_t thread;
	ARRAY(const struct profile_time *) rows; /* by key, then bin */
	size_t first_running, end_running;	 /* its CPU samples in `code->times` */
};

static int compare_kinds(const struct time_key *a, const struct time_key *b)
{
	return ORDER(a->state, b->state)   ?: ORDER(a->call, b->call) ?: ORDER(a->stack, b->stack)
					   ?: ORDER(a->work, b->work);
}

static int compare_keys(const struct time_key *a, const struct time_key *b)
{
	return compare_kinds(a, b) ?: ORDER(a->bin, b->bin);
}

/* In the order of compare_kinds. */
static uint64_t kind_of_row(const void *row)
{
	const struct time_key *key = &(*(const struct profile_time *const *)row)->key;

	return ((uint64_t)key->state << 8 | key->call) << 40 | (uint64_t)key->stack << 8 |
	       key->work;
}

static int bin_at(const struct profile *profile, int64_t time_ns)
{
	return MAX(MIN(time_ns / profile->bin_ns, profile->bins - 1), 0);
}

static struct time_key key_of(const struct profile *profile,
			      const struct profile_stack_sample *sample)
{
	return (struct time_key){sample->thread, sample->stack, bin_at(profile, sample->from_ns),
				 sample->state,	 sample->call,	.work = sample->work};
}

/* The index of the first row that is not below the key. */
static size_t find_row(const struct thread_samples *work, const struct time_key *key)
{
	size_t low = 0, high = work->rows.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (compare_keys(&work->rows.items[middle]->key, key) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static const struct profile_time *matching_row(const struct thread_samples *work, size_t index,
					       const struct time_key *key)
{
	return index < work->rows.count && !compare_kinds(&work->rows.items[index]->key, key)
		       ? work->rows.items[index]
		       : NULL;
}

/* A merge shifts time by parts of a bin, so a sample's row can be in a neighbouring one. */
static const struct profile_time *nearest_row(const struct thread_samples *work,
					      const struct time_key *key)
{
	size_t index = find_row(work, key);
	const struct profile_time *after = matching_row(work, index, key),
				  *before = index ? matching_row(work, index - 1, key) : NULL;

	if (before && after)
		return key->bin - before->key.bin < after->key.bin - key->bin ? before : after;
	return before ?: after;
}

static double counted_s(const struct thread_samples *work, const struct profile_time *row)
{
	return work->counted_s[row - work->code->profile->times.items];
}

static void add_time(struct thread_samples *work, const struct profile_time *row, int32_t node,
		     double time_s)
{
	const struct stack_classes *stacks = work->attribution->stacks;
	enum part part = part_of_time(stacks, &row->key);

	/* Waiting for children has no part of its own. */
	if (part == PART_COUNT)
		part = PART_IDLE;
	if (time_s > 0)
		array_push(&work->code->times,
			   {node, work->thread, time_s, row->key.bin, part,
			    row->key.state == TIME_SAMPLED ? row->key.work : WORK_UNSEEN,
			    stacks->by_id[row->key.stack].role, part == PART_COMPUTE});
}

static void add_to_nearest_row(struct thread_samples *work,
			       const struct profile_stack_sample *sample)
{
	struct time_key key = key_of(work->code->profile, sample);
	const struct profile_time *row = nearest_row(work, &key);

	if (row)
		add_time(work, row, sample->node, counted_s(work, row) * sample->ns / row->ns);
}

/* How much of the row's time can be this wait's. */
static double wait_weight(const struct profile *profile, const struct profile_stack_sample *wait,
			  const struct profile_time *row)
{
	double start_ns = (double)row->key.bin * profile->bin_ns;
	double overlap_ns =
		fmin(wait->to_ns, start_ns + profile->bin_ns) - fmax(wait->from_ns, start_ns);

	return fmin(row->ns, fmax(overlap_ns, 0));
}

static void add_wait(struct thread_samples *work, const struct profile_stack_sample *wait)
{
	const struct profile *profile = work->code->profile;
	struct time_key key = key_of(profile, wait);
	size_t first = find_row(work, &key), end = first;
	double weights = 0, piece_s = 0;

	for (; end < first + PROFILE_MAX_BINS && matching_row(work, end, &key) &&
	       work->rows.items[end]->key.bin <= bin_at(profile, wait->to_ns);
	     end++)
		weights += wait_weight(profile, wait, work->rows.items[end]);
	if (!weights) {
		add_to_nearest_row(work, wait);
		return;
	}

	size_t stride = howmany(end - first, work->pieces_per_wait), start = first;

	for (size_t i = first; i < end; i++) {
		const struct profile_time *row = work->rows.items[i];

		piece_s += wait->ns * (wait_weight(profile, wait, row) / weights) *
			   counted_s(work, row) / row->ns;
		if (i + 1 - start < stride && i + 1 < end)
			continue;
		add_time(work, work->rows.items[(start + i) / 2], wait->node, piece_s);
		start = i + 1;
		piece_s = 0;
	}
}

static void add_queued(struct thread_samples *work, size_t delayed, int bin, double time_s)
{
	struct code_time time = work->code->times.items[delayed];

	if (time_s > 0)
		array_push(&work->code->times, {time.path, time.thread, time_s, bin, PART_CPU_WAIT,
						WORK_UNSEEN, time.role, time.is_interpreted});
}

/* A bin without samples takes the nearest, so that no function has time in a period far from it. */
static void add_to_nearest_samples(struct thread_samples *work, const double *queued_s)
{
	size_t last = work->first_running;

	for (int bin = 0; bin < PROFILE_MAX_BINS; bin++) {
		const struct code_time *times = work->code->times.items;

		while (last + 1 < work->end_running && times[last + 1].bin < bin)
			last++;

		bool is_next = last + 1 < work->end_running &&
			       times[last + 1].bin - bin < bin - times[last].bin;

		add_queued(work, last + is_next, bin, queued_s[bin]);
	}
}

/* Gives each bin's wait to the bin's times in that range, if it has any. */
static void spread_over_bins(struct thread_samples *work, double *queued_s, size_t first,
			     size_t end, const bool *skips_bin)
{
	double bin_s[PROFILE_MAX_BINS] = {0};

	for (size_t i = first; i < end; i++) {
		struct code_time time = work->code->times.items[i];

		bin_s[time.bin] += skips_bin && skips_bin[time.bin] ? 0 : time.seconds;
	}
	for (size_t i = first; i < end; i++) {
		struct code_time time = work->code->times.items[i];

		if (bin_s[time.bin])
			add_queued(work, i, time.bin,
				   queued_s[time.bin] * time.seconds / bin_s[time.bin]);
	}
	for (int bin = 0; bin < PROFILE_MAX_BINS; bin++)
		queued_s[bin] = bin_s[bin] ? 0 : queued_s[bin];
}

/*
 * Run-queue wait has no stack. It delays whatever the thread was running at about that time. In a
 * bin where the thread hardly ran, it delays the return from its waits.
 */
static void add_run_queue_wait(struct thread_samples *work)
{
	double queued_s[PROFILE_MAX_BINS] = {0};
	bool was_sampled[PROFILE_MAX_BINS] = {0};
	size_t end_of_waits = work->code->times.count;

	array_each (row, &work->rows) {
		was_sampled[(*row)->key.bin] |=
			(*row)->key.state == TIME_SAMPLED && counted_s(work, *row) > 0;
		if ((*row)->key.state == TIME_RUNNABLE)
			queued_s[(*row)->key.bin] += counted_s(work, *row);
	}
	spread_over_bins(work, queued_s, work->first_running, work->end_running, NULL);
	spread_over_bins(work, queued_s, work->end_running, end_of_waits, was_sampled);
	if (work->end_running > work->first_running) {
		add_to_nearest_samples(work, queued_s);
		return;
	}
	for (int bin = 0; bin < PROFILE_MAX_BINS; bin++)
		if (queued_s[bin] > 0)
			array_push(&work->code->times,
				   {0, work->thread, queued_s[bin], bin, .part = PART_CPU_WAIT});
}

static uint64_t program_of(const struct thread_samples *work, int32_t thread)
{
	return key_of_name(process_of(work->code->profile, thread)->program);
}

static void note_brief_samples(struct thread_samples *work)
{
	if (!work->attribution->threads[work->thread].is_brief ||
	    work->first_running == work->end_running)
		return;

	uint64_t program = program_of(work, work->thread);
	struct brief_samples *samples = map_obtain(&work->brief_samples, &program);

	for (size_t i = work->first_running; i < work->end_running; i++)
		samples->nodes[work->code->times.items[i].bin] = work->code->times.items[i].path;
}

/* A thread that was never sampled queued to run what its program's other brief threads ran. */
static void place_unsampled_queueing(struct thread_samples *work)
{
	array_each (time, &work->code->times) {
		if (time->path || time->part != PART_CPU_WAIT ||
		    !work->attribution->threads[time->thread].is_brief)
			continue;

		uint64_t program = program_of(work, time->thread);
		const struct brief_samples *samples = map_find(&work->brief_samples, &program);

		for (int away = 0; samples && away < PROFILE_MAX_BINS && !time->path; away++)
			time->path = samples->nodes[MAX(time->bin - away, 0)]
					     ?: samples->nodes[MIN(time->bin + away,
								   PROFILE_MAX_BINS - 1)];
	}
}

static void add_thread(struct thread_samples *work, size_t first, size_t end)
{
	const struct profile *profile = work->code->profile;
	const struct profile_stack_sample *samples = profile->call_tree.samples.items;

	work->rows.count = 0;
	each_row_of (row, &work->attribution->threads[work->thread])
		if (profile->times.items[row].ns > 0)
			array_push(&work->rows, {&profile->times.items[row]});
	/* Each kind stays in the order of its bins. */
	array_sort_by_key(&work->rows, kind_of_row);

	work->first_running = work->code->times.count;
	for (size_t i = first; i < end; i++)
		if (samples[i].state == TIME_SAMPLED)
			add_to_nearest_row(work, &samples[i]);
	work->end_running = work->code->times.count;
	note_brief_samples(work);
	for (size_t i = first; i < end; i++)
		if (samples[i].state == TIME_BLOCKED)
			add_wait(work, &samples[i]);
	add_run_queue_wait(work);
	/* These count only for a thread whose running time no sample divides. */
	array_each (row, &work->rows)
		if ((*row)->key.state == TIME_RUNNING)
			add_time(work, *row, 0, counted_s(work, *row));
}

static size_t pieces_per_wait(const struct profile *profile)
{
	size_t pieces = 0, spanning = 0;

	array_each (sample, &profile->call_tree.samples) {
		int more = bin_at(profile, sample->to_ns) - bin_at(profile, sample->from_ns);

		pieces += more;
		spanning += more > 0;
	}
	return pieces > MOST_WAIT_PIECES ? MOST_WAIT_PIECES / MAX(spanning, 1) + 1
					 : PROFILE_MAX_BINS;
}

void sample_times_add(struct code_profile *code, const struct attribution *attribution,
		      const double *counted_s)
{
	const struct call_tree *stored = &code->profile->call_tree;
	struct thread_samples work = {code, attribution, counted_s,
				      .pieces_per_wait = pieces_per_wait(code->profile),
				      .brief_samples = MAP_OF(struct brief_samples, program)};
	size_t end = 0;

	array_each (thread, &code->profile->threads) {
		size_t first = end;

		while (end < stored->samples.count &&
		       stored->samples.items[end].thread == thread->id)
			end++;
		work.thread = thread->id;
		add_thread(&work, first, end);
	}
	place_unsampled_queueing(&work);
	map_clear(&work.brief_samples);
	array_free(&work.rows);
}
