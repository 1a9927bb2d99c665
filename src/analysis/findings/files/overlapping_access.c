#include <sys/param.h>

#include "analysis/findings/files/rule.h"

/* Each side is compared with at most this many that started after it, so the work stays linear. */
#define MOST_COMPARED 256

/* The reads or the writes of one access. */
struct transfer_side {
	struct file_access *access;
	int direction;
	struct span time;
	struct access_pattern pattern;
	bool is_inherited_stream, has_met;
	double busy;	      /* the share of its time that it spent in these calls */
	double other_writers; /* how many others were writing, on average */
};

typedef ARRAY(struct transfer_side) side_list;

static int compare_starts(const void *a, const void *b)
{
	return ORDER(((const struct transfer_side *)a)->time.from,
		     ((const struct transfer_side *)b)->time.from);
}

/*
 * One kernel knows whether processes had a file open together. Across nodes only their times
 * show it.
 */
static bool spans_nodes(const struct used_file *file)
{
	const struct profile_process *processes = file->table->profile->processes.items;

	array_each (access, &file->accesses)
		if (processes[access->use->process - 1].node !=
		    processes[file->accesses.items->use->process - 1].node)
			return true;
	return false;
}

static side_list list_sides(const struct used_file *file)
{
	bool is_spread = spans_nodes(file);
	side_list sides = {0};

	array_each (access, &file->accesses) {
		const struct usage *usage = &access->usage;

		for (int direction = 0;
		     (is_spread || usage->shared_opens) && direction < DIRECTIONS; direction++) {
			struct span time = usage->times[direction];
			double busy = ratio(usage_ns(usage, direction), span_length(time));

			if (usage->moved[direction].with[PATTERN_ANY].bytes)
				array_push(&sides,
					   {access, direction, time,
					    access_pattern_of(usage, direction),
					    usage->stream_calls && !usage->independent_opens, false,
					    fmin(busy, 1), 0});
		}
	}
	array_sort(&sides, compare_starts);
	return sides;
}

static bool conflict(const struct transfer_side *a, const struct transfer_side *b)
{
	return (a->direction == OPERATION_WRITE || b->direction == OPERATION_WRITE) &&
	       a->access->use->process != b->access->use->process && spans_meet(a->time, b->time) &&
	       !(a->is_inherited_stream && b->is_inherited_stream);
}

static void meet(struct transfer_side *side, const struct transfer_side *other)
{
	struct span both = {MAX(side->time.from, other->time.from),
			    MIN(side->time.to, other->time.to)};

	side->has_met = true;
	if (other->direction == OPERATION_WRITE)
		side->other_writers +=
			other->busy * ratio(span_length(both), span_length(side->time));
}

static enum overlap compare_sides(side_list *sides)
{
	enum overlap overlap = OVERLAP_NONE;

	array_each (a, sides) {
		const struct transfer_side *end = sides->items + sides->count;

		for (struct transfer_side *b = a + 1; b < end && b->time.from < a->time.to; b++) {
			if (b - a > MOST_COMPARED) {
				overlap =
					MAX(overlap, a->has_met ? OVERLAP_POSSIBLE : OVERLAP_NONE);
				break;
			}
			if (!conflict(a, b))
				continue;
			meet(a, b);
			meet(b, a);
			overlap = MAX(overlap, access_patterns_overlap(a->pattern, b->pattern));
		}
	}
	return overlap;
}

/*
 * A write holds the file's lock, so beside N others a call takes N + 1 times as long. On a local
 * file system, reads and direct writes do without the lock.
 */
static void attribute_lock_waits(const struct used_file *file, struct io_cost *cost,
				 struct transfer_side *side)
{
	struct file_access *access = side->access;
	struct io_load left = access->unattributed[side->direction];
	bool is_serialized = !used_file_is_local(file) ||
			     (side->direction == OPERATION_WRITE && !access->usage.direct_calls);
	struct io_load queued =
		load_part((struct io_load){0, 0, left.running_s, left.waiting_s},
			  is_serialized ? side->other_writers / (1 + side->other_writers) : 0);

	io_cost_add(cost, access,
		    (struct io_loss){.calls = left.calls,
				     .bytes = left.bytes,
				     .lost_s = load_s(queued),
				     .operations = 1U << side->direction});
	access_take(access, side->direction, queued);
}

static void overlapping_access_examine(struct used_file *file, struct io_cost *cost)
{
	if (file->accesses.count < 2 || file->is_folded ||
	    !usage_calls(&file->total, OPERATION_WRITE))
		return;

	side_list sides = list_sides(file);
	enum overlap overlap = compare_sides(&sides);

	cost->overlap = MAX(cost->overlap, overlap);
	cost->is_hazard = cost->overlap != OVERLAP_NONE;
	array_each (side, &sides)
		if (side->has_met)
			attribute_lock_waits(file, cost, side);
	array_free(&sides);
}

static bool overlapping_access_describe(const struct io_cost *cost, struct fingerprint_finding *out)
{
	static const char *const ranges[] = {
		[OVERLAP_NONE] = "do not overlap",
		[OVERLAP_POSSIBLE] = "may overlap",
		[OVERLAP_CERTAIN] = "overlap",
	};

	if (cost->overlap != OVERLAP_POSSIBLE)
		out->evidence.ranges_overlap = flag_of(cost->overlap == OVERLAP_CERTAIN);
	out->summary =
		alloc_printf("Processes used %s while another wrote to it. Their byte ranges %s.",
			     cost->place, ranges[cost->overlap]);
	out->advice = alloc_string(
		cost->overlap == OVERLAP_NONE
			? "Give each writer its own file, or use collective MPI-IO."
			: "Give each writer its own file, and read it only when it is complete.");
	return true;
}

const struct file_rule overlapping_access_rule = {
	.id = "overlapping-access",
	.examine = overlapping_access_examine,
	.describe = overlapping_access_describe,
};
