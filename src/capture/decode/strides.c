#include "capture/decode/strides.h"

#include <sys/param.h>

#define MOST_UNROLLED 8
/* The entries of a table of rows are pointers, or headers as large as a C++ vector's. */
#define LARGEST_ROW_ENTRY 32
/* A JVM stores its pointers shifted by this. */
#define COMPRESSED_SHIFT 3
/* A smaller offset from a pointer is more likely a field's than a column's. */
#define LEAST_COLUMN_OFFSET 256
#define LONGEST_ROW_BYTES (1 << 20)

/* 0 unless it is constant. */
static int64_t step_of(const struct loop_step *step)
{
	uint64_t first = step->seen[1] - step->seen[0];

	return step->seen[2] - step->seen[1] == first && first + INT32_MAX < UINT32_MAX
		       ? (int64_t)first
		       : 0;
}

/* The bytes that one turn uses within a line's length of an access, on either side. */
static int used_bytes(struct loop *loop, int index)
{
	const struct loop_step *steps = loop_steps(loop, 0);
	uint64_t used = 0;

	for (int i = 0; i < loop->count; i++) {
		uint64_t from = steps[i].seen[0] - steps[index].seen[0] + CACHE_LINE_BYTES;
		uint64_t to = from + (loop->code[i].operand_bytes ?: CACHE_LINE_BYTES);

		for (; loop->code[i].operand_count && from < MIN(to, 2UL * CACHE_LINE_BYTES);
		     from++)
			used |= 1ULL << from % CACHE_LINE_BYTES;
	}
	return __builtin_popcountll(used);
}

/* In an unrolled loop, several accesses divide the step evenly among them. */
static int count_copies(struct loop *loop, int index)
{
	const struct loop_step *steps = loop_steps(loop, 0);
	int64_t step = llabs(step_of(&steps[index]));

	for (int copies = MOST_UNROLLED; copies > 1 && step; copies--) {
		unsigned found = 0;

		for (int i = 0; i < loop->count && step % copies == 0; i++) {
			int64_t apart = steps[i].seen[0] - steps[index].seen[0];

			if (loop->code[i].operand_count && apart > -step && apart < step &&
			    apart % (step / copies) == 0)
				found |= 1U << (apart + step) / (step / copies) % copies;
		}
		if (__builtin_popcount(found) == copies)
			return copies;
	}
	return 1;
}

/* Until the first comparison that guards a branch comes out equal. */
static int32_t turns_left(struct loop *loop)
{
	const struct loop_step *steps = loop_steps(loop, 0), *again = loop_steps(loop, 1);
	int64_t fewest = 0;

	for (int i = 0; i < loop->count; i++) {
		int64_t step = step_of(&steps[i]), distance = steps[i].seen[0];

		if (loop->code[i].flow != FLOW_BRANCH || !step ||
		    again[i].seen[0] != steps[i].seen[0] || distance == INT64_MIN)
			continue;

		/* A loop that is about to end has run past its limit here. */
		int64_t turns = -distance / step;

		if (turns >= -LOOP_TURNS && turns < INT32_MAX / MOST_UNROLLED - 1)
			fewest = MIN(fewest ?: INT64_MAX, MAX(turns + 1, 1));
	}
	return fewest;
}

/* Whether an access stays at one column's offset from the pointers that a load gives. */
static bool follows(const struct loop_step *access, int64_t displacement,
		    const struct loop_step *load, int shift)
{
	uint64_t offset = access->seen[1] - (load->results[1] << shift);
	uint64_t column = offset - displacement;

	return column >= LEAST_COLUMN_OFFSET && column < LONGEST_ROW_BYTES &&
	       access->seen[2] - (load->results[2] << shift) == offset;
}

/* As in rows[j][i] where j varies. */
static bool walks_rows(struct loop *loop, int index)
{
	const struct loop_step *steps = loop_steps(loop, 0), *access = &steps[index];
	int64_t displacement = loop->code[index].operands->displacement;

	for (int i = 0; i < loop->count && access->seen[0] != access->seen[1]; i++) {
		const struct instruction *load = &loop->code[i];
		int64_t entry_bytes = llabs(step_of(&steps[i]));

		if (load->is_load && load->arithmetic.operation && entry_bytes &&
		    entry_bytes <= LARGEST_ROW_ENTRY &&
		    (follows(access, displacement, &steps[i], 0) ||
		     follows(access, displacement, &steps[i], COMPRESSED_SHIFT)))
			return true;
	}
	return false;
}

struct profile_stride strides_find(struct loop *loop)
{
	struct profile_stride found = {0};

	for (int i = 0; i < loop->count; i++) {
		if (!loop_may_stall_at(loop, i))
			continue;

		int64_t step = step_of(&loop_steps(loop, 0)[i]);

		if (step ? llabs(step) < CACHE_LINE_BYTES : !walks_rows(loop, i))
			continue;

		int used = used_bytes(loop, i);

		if (used >= (found.used_bytes ?: CACHE_LINE_BYTES) ||
		    step != step_of(&loop_steps(loop, 1)[i]))
			continue;

		int copies = count_copies(loop, i);

		if (!step || llabs(step) / copies >= CACHE_LINE_BYTES)
			found = (struct profile_stride){step ? llabs(step) / copies
							     : STRIDE_OF_ROWS,
							used, turns_left(loop) * copies};
	}
	return found;
}
