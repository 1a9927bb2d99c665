#include "analysis/findings/files/overlap.h"

#include <stdbool.h>
#include <sys/param.h>

#include "model/usage.h"

struct access_pattern access_pattern_of(const struct usage *usage, int direction)
{
	const struct transfers *moved = &usage->moved[direction];
	struct access_pattern pattern = {.range = usage->ranges[direction]};
	uint64_t calls = moved->with[PATTERN_ANY].calls, bytes = moved->with[PATTERN_ANY].bytes;
	uint64_t length = pattern.range.to - MIN(pattern.range.from, pattern.range.to);

	if (!calls || !bytes)
		return pattern;
	/* After one jump, two runs that add up to the range still fill it. */
	if (moved->with[PATTERN_RANDOM].calls <= (bytes == length) && bytes >= length) {
		pattern.size = pattern.step = length;
	} else if (!moved->irregular_calls && usage_calls(usage, OPERATION_OPEN) <= 1 &&
		   calls > 1 && bytes % calls == 0 && length >= bytes / calls &&
		   (length - bytes / calls) % (calls - 1) == 0) {
		pattern.size = bytes / calls;
		pattern.step = (length - pattern.size) / (calls - 1);
		if (pattern.step <= pattern.size)
			pattern.size = pattern.step = length;
	}
	return pattern;
}

/* Whether a known pattern has a byte in the span. */
static bool touches(struct access_pattern pattern, struct span span)
{
	uint64_t from = MAX(span.from, pattern.range.from), to = MIN(span.to, pattern.range.to);
	uint64_t into = (from - pattern.range.from) % pattern.step;

	return from < to && (into < pattern.size || pattern.step - into < to - from);
}

/* Of any pattern, the first and the last byte were touched. */
static bool touches_ends(struct access_pattern known, struct access_pattern other)
{
	struct span range = other.range;
	uint64_t size = MAX(other.size, 1);

	return known.step && (touches(known, (struct span){range.from, range.from + size}) ||
			      touches(known, (struct span){range.to - size, range.to}));
}

enum overlap access_patterns_overlap(struct access_pattern a, struct access_pattern b)
{
	if (!spans_meet(a.range, b.range))
		return OVERLAP_NONE;
	if (a.range.from == b.range.from || a.range.to == b.range.to || touches_ends(a, b) ||
	    touches_ends(b, a))
		return OVERLAP_CERTAIN;
	/* With equal steps, or with a single block, the ends have settled the question. */
	if (a.step && b.step && (a.step == b.step || a.size == a.step || b.size == b.step))
		return OVERLAP_NONE;
	return OVERLAP_POSSIBLE;
}
