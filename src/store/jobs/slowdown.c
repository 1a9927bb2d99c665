#include "store/jobs/slowdown.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "base/units.h"
#include "compare/significance.h"

#define MOST_RUNS 96
#define LEAST_SLOWDOWN 1.2
/* Work may grow with the square of the input. */
#define INPUT_EXPONENT 2
/* Added to the bytes read, so that doubling a tiny input does not count. */
#define INPUT_FLOOR_BYTES MIB
/* Starts, and the times in accounting records, are whole seconds. */
#define ROUNDING_S 2
#define DAY_S (24 * HOUR_S)

struct timed_runs {
	struct timed_job *items;
	size_t count;
};

static int compare_walls(const void *first, const void *second)
{
	const struct timed_job *a = first, *b = second;

	return ORDER(a->wall_s, b->wall_s) ?: ORDER(a->number, b->number) ?: ORDER(a->task, b->task);
}

static int compare_starts(const void *first, const void *second)
{
	const struct timed_job *a = first, *b = second;

	return ORDER(a->start_s, b->start_s) ?: ORDER(a->number, b->number) ?: compare_walls(a, b);
}

static int compare_numbers(const void *first, const void *second)
{
	const struct timed_job *a = first, *b = second;

	return ORDER(a->number, b->number) ?: compare_starts(a, b);
}

static int compare_images(const void *first, const void *second)
{
	const struct timed_job *a = first, *b = second;

	return ORDER(a->image, b->image) ?: compare_starts(a, b);
}

static struct timed_job median_of(struct timed_job *jobs, size_t count)
{
	qsort(jobs, count, sizeof(*jobs), compare_walls);

	struct timed_job median = jobs[count / 2];

	median.jobs = 0;
	for (size_t i = 0; i < count; i++) {
		median.jobs += jobs[i].jobs;
		median.start_s = MIN(median.start_s, jobs[i].start_s);
	}
	return median;
}

struct pooling {
	enum {
		POOL_ARRAYS,
		POOL_CONCURRENT,
		POOL_WINDOWS
	} kind;
	uint32_t after_s, window_s;
};

static bool are_pooled(const struct timed_job *first, const struct timed_job *next,
		       struct pooling pooling)
{
	if (pooling.kind == POOL_ARRAYS)
		return first->task != NO_TASK && next->task != NO_TASK &&
		       first->number == next->number;
	if (first->image != next->image ||
	    (first->start_s < pooling.after_s) != (next->start_s < pooling.after_s))
		return false;
	if (pooling.kind == POOL_WINDOWS)
		return first->start_s / pooling.window_s == next->start_s / pooling.window_s;
	return (double)(next->start_s - first->start_s) + ROUNDING_S < first->wall_s;
}

static void pool(struct timed_runs *runs, struct pooling pooling)
{
	size_t kept = 0;

	qsort(runs->items, runs->count, sizeof(*runs->items),
	      pooling.kind == POOL_ARRAYS ? compare_numbers : compare_images);
	for (size_t first = 0, end; first < runs->count; first = end) {
		for (end = first + 1; end < runs->count &&
				      are_pooled(&runs->items[first], &runs->items[end], pooling);)
			end++;
		runs->items[kept++] = median_of(runs->items + first, end - first);
	}
	runs->count = kept;
}

/*
 * The tasks of an array, and jobs that ran at the same time, share their inputs and the state of
 * the cluster. Counting them separately would make one bad hour look like hundreds of slow runs.
 */
static void pool_dependent_jobs(struct timed_runs *runs, uint32_t after_s)
{
	pool(runs, (struct pooling){.kind = POOL_ARRAYS});
	pool(runs, (struct pooling){POOL_CONCURRENT, .after_s = after_s});
	for (int halvings = 7; halvings >= 0 && runs->count > MOST_RUNS; halvings--)
		pool(runs, (struct pooling){POOL_WINDOWS, after_s, DAY_S >> halvings});
	qsort(runs->items, runs->count, sizeof(*runs->items), compare_starts);
}

static struct timed_runs latest(struct timed_runs runs, size_t count)
{
	count = MIN(count, runs.count);
	return (struct timed_runs){runs.items + runs.count - count, count};
}

static uint16_t word_of_most(const uint16_t *words, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		size_t same = 0;

		for (size_t j = i; j < count; j++)
			same += words[j] == words[i];
		if (2 * same > count)
			return words[i];
	}
	return MIXED_WORDS;
}

static struct slowdown_side side_of(struct timed_runs runs)
{
	struct timed_job copy[MOST_RUNS];
	uint16_t images[MOST_RUNS], bounds[MOST_RUNS], findings[MOST_RUNS];
	double reads[MOST_RUNS];
	size_t known = 0;

	for (size_t i = 0; i < runs.count; i++) {
		copy[i] = runs.items[i];
		images[i] = copy[i].image;
		bounds[i] = copy[i].bound;
		findings[i] = copy[i].finding;
		if (!isnan(copy[i].read_bytes))
			reads[known++] = copy[i].read_bytes;
	}
	qsort(reads, known, sizeof(*reads), compare_doubles);
	return (struct slowdown_side){
		median_of(copy, runs.count), 2 * known > runs.count ? reads[known / 2] : NAN,
		word_of_most(images, runs.count), word_of_most(bounds, runs.count),
		word_of_most(findings, runs.count)};
}

static size_t count_inversions(struct timed_runs before, struct timed_runs after)
{
	size_t count = 0;

	for (size_t i = 0; i < before.count; i++)
		for (size_t j = 0; j < after.count; j++)
			count += after.items[j].wall_s <= before.items[i].wall_s;
	return count;
}

static bool is_slower(double before_s, double after_s)
{
	bool is_rounded = before_s == floor(before_s) && after_s == floor(after_s);

	return after_s >= LEAST_SLOWDOWN * before_s &&
	       (!is_rounded || after_s - before_s >= ROUNDING_S);
}

static const struct slowdown untested = {.least_p = NAN, .p = 1};

static struct slowdown test_sides(struct timed_runs before, struct timed_runs after)
{
	if (MIN(before.count, after.count) < SLOWDOWN_LEAST_RUNS)
		return untested;

	struct slowdown result = {rank_test_p(before.count, after.count, 0), 1,
				  .before = side_of(before), .after = side_of(after)};
	double before_s = result.before.median.wall_s, after_s = result.after.median.wall_s;
	double growth = (result.after.read_bytes + INPUT_FLOOR_BYTES) /
			(result.before.read_bytes + INPUT_FLOOR_BYTES);

	if (!is_slower(before_s, after_s))
		return result;
	result.p = rank_test_p(before.count, after.count, count_inversions(before, after));
	result.has_larger_inputs =
		after_s < LEAST_SLOWDOWN * before_s * pow(growth, INPUT_EXPONENT);
	return result;
}

static struct slowdown test_date(struct timed_runs runs, uint32_t after_s)
{
	size_t earlier = 0;

	while (earlier < runs.count && runs.items[earlier].start_s < after_s)
		earlier++;
	return test_sides(latest((struct timed_runs){runs.items, earlier}, MOST_RUNS / 2),
			  (struct timed_runs){runs.items + earlier,
					      MIN(runs.count - earlier, MOST_RUNS / 2)});
}

/* The number of earlier runs at which the rank sum is furthest from what chance gives. */
static size_t likeliest_change(struct timed_runs runs)
{
	double excess = 0, best_score = -INFINITY;
	size_t best = SLOWDOWN_LEAST_RUNS;

	for (size_t earlier = 1; earlier + SLOWDOWN_LEAST_RUNS <= runs.count; earlier++) {
		for (size_t i = 0; i < runs.count; i++)
			excess += ORDER(runs.items[i].wall_s, runs.items[earlier - 1].wall_s);

		double score = excess / sqrt((double)(earlier * (runs.count - earlier)));

		if (earlier >= SLOWDOWN_LEAST_RUNS && score > best_score) {
			best_score = score;
			best = earlier;
		}
	}
	return best;
}

/* Bonferroni's correction, for a result that was the best of so many. */
static struct slowdown best_of(struct slowdown result, double tries)
{
	result.least_p *= tries;
	result.p = fmin(result.p * tries, 1);
	return result;
}

static struct slowdown test_any_date(struct timed_runs runs)
{
	runs = latest(runs, MOST_RUNS);
	if (runs.count / 2 < SLOWDOWN_LEAST_RUNS)
		return untested;

	size_t earlier = likeliest_change(runs);
	struct slowdown result = test_sides((struct timed_runs){runs.items, earlier},
					    latest(runs, runs.count - earlier));
	double now_s = side_of(latest(runs, SLOWDOWN_LEAST_RUNS)).median.wall_s;

	result.least_p = rank_test_p(runs.count / 2, runs.count - runs.count / 2, 0);
	/* A slowdown that has passed needs no attention. */
	if (now_s * now_s < (double)result.before.median.wall_s * result.after.median.wall_s)
		result.p = 1;
	return best_of(result, (double)runs.count - 2 * SLOWDOWN_LEAST_RUNS + 1);
}

/* Of the images that have enough runs, the two that came into use last. */
static struct slowdown test_images(struct timed_runs runs)
{
	struct timed_runs older = {0}, newer = {0};

	qsort(runs.items, runs.count, sizeof(*runs.items), compare_images);
	for (size_t first = 0, end = 0; first < runs.count; first = end) {
		while (end < runs.count && runs.items[end].image == runs.items[first].image)
			end++;

		struct timed_runs next = {runs.items + first, end - first};

		if (next.count < SLOWDOWN_LEAST_RUNS || next.items->image == MIXED_WORDS)
			continue;
		if (!newer.count || compare_starts(next.items, newer.items) > 0) {
			older = newer;
			newer = next;
		} else if (!older.count || compare_starts(next.items, older.items) > 0) {
			older = next;
		}
	}
	if (!older.count)
		return untested;
	newer.count = MIN(newer.count, MOST_RUNS / 2);
	return test_sides(latest(older, MOST_RUNS / 2), newer);
}

struct slowdown slowdown_test(struct timed_job *jobs, size_t count, struct slowdown_split split)
{
	struct timed_runs runs = {jobs, count};

	pool_dependent_jobs(&runs, split.after_s);
	if (split.is_by_image)
		return test_images(runs);
	if (split.after_s)
		return test_date(runs, split.after_s);

	struct slowdown by_date = test_any_date(runs), by_image = test_images(runs);

	if (isnan(by_image.least_p))
		return by_date;

	struct slowdown best = by_image.p <= by_date.p ? by_image : by_date;

	best.least_p = fmin(by_date.least_p, by_image.least_p);
	return best_of(best, 2);
}
