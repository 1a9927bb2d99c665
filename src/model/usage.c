#include "model/usage.h"

#include <sys/param.h>

#include "model/names.h"

/* Sums stop here, so that the figures of one row can be added without wrapping. */
#define MAX_SUM (1ULL << 58)

static struct span *spans_of(const struct usage *usage)
{
	return (struct span *)((__u64 *)usage + USAGE_SUMS);
}

void span_widen(struct span *span, struct span more)
{
	if (!more.to)
		return;
	span->from = span->to ? MIN(span->from, more.from) : more.from;
	span->to = MAX(span->to, more.to);
}

bool spans_meet(struct span a, struct span b)
{
	return a.from < b.to && b.from < a.to;
}

void usage_add(struct usage *sum, const struct usage *more)
{
	__u64 *sums = (__u64 *)sum;

	for (size_t i = 0; i < USAGE_SUMS; i++)
		sums[i] = MIN(sums[i] + ((const __u64 *)more)[i], MAX_SUM);
	for (size_t i = 0; i < (USAGE_FIGURES - USAGE_SUMS) / 2; i++)
		span_widen(&spans_of(sum)[i], spans_of(more)[i]);
}

void usage_take_gain(struct usage *now, struct usage *before)
{
	__u64 *gains = (__u64 *)now, *seen = (__u64 *)before;

	for (size_t i = 0; i < USAGE_SUMS; i++) {
		gains[i] -= MIN(gains[i], seen[i]);
		seen[i] += gains[i];
	}
	for (size_t i = 0; i < (USAGE_FIGURES - USAGE_SUMS) / 2; i++)
		span_widen(&spans_of(before)[i], spans_of(now)[i]);
}

uint64_t usage_calls(const struct usage *usage, enum operation operation)
{
	return operation < DIRECTIONS ? usage->moved[operation].with[PATTERN_ANY].calls
				      : USAGE_METADATA(usage, operation).calls;
}

uint64_t usage_ns(const struct usage *usage, enum operation operation)
{
	if (operation >= DIRECTIONS)
		return USAGE_METADATA(usage, operation).ns;

	const struct transfer_totals *all = &usage->moved[operation].with[PATTERN_ANY];

	return all->running_ns + all->waiting_ns;
}

uint64_t usage_calls_from(const struct usage *usage, enum operation first)
{
	uint64_t calls = 0;

	for (int operation = first; operation < OPERATION_COUNT; operation++)
		calls += usage_calls(usage, operation);
	return calls;
}

uint64_t usage_ns_from(const struct usage *usage, enum operation first)
{
	uint64_t ns = 0;

	for (int operation = first; operation < OPERATION_COUNT; operation++)
		ns += usage_ns(usage, operation);
	return ns;
}

void usage_pack(const struct usage *usage, byte_list *bytes)
{
	const __u64 *figures = (const __u64 *)usage;

	for (size_t i = 0; i < USAGE_FIGURES; i++) {
		if (!figures[i])
			continue;
		pack_number(bytes, i);
		pack_number(bytes, figures[i]);
	}
}

bool usage_unpack(struct usage *usage, const uint8_t *bytes, size_t size, const int *numbers)
{
	struct unpacker source = unpacker_of(bytes, size);

	*usage = (struct usage){0};
	while (source.next != source.end) {
		uint64_t stored = unpack_number(&source), value = unpack_number(&source);

		if (source.failed || stored >= NAMES_PER_KIND_LIMIT)
			return false;

		size_t figure = numbers ? (size_t)numbers[stored] : stored;

		if (figure < USAGE_FIGURES)
			((__u64 *)usage)[figure] =
				MIN(value, figure < USAGE_SUMS ? MAX_SUM : INT64_MAX);
	}
	return true;
}
