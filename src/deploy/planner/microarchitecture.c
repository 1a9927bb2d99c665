#include "deploy/planner/microarchitecture.h"

#include <string.h>

#include "base/text.h"
#include "deploy/config/job.h"

#define FIT_GENERIC 1

/* Each level includes those before it. A target written by hand lists only its widest set. */
static const struct {
	const char *name, *set;
} levels[] = {{"x86-64-v2", "sse4_2"},
	      {"x86-64-v2", "avx"},
	      {"x86-64-v3", "avx2"},
	      {"x86-64-v4", "avx512f"}};

static const char *level_of(const struct target *target)
{
	const text_list *sets = &target->instruction_sets;
	const char *level = NULL;

	for (size_t i = 0; i < COUNT_OF(levels); i++)
		if (names_include(sets, levels[i].set))
			level = levels[i].name;
	/* Xeon Phi has AVX-512F, but not the other extensions of x86-64-v4. */
	return names_include(sets, "avx512er") ? "x86-64-v3" : level;
}

static int rank_of(const char *level)
{
	int rank = 0;

	for (size_t i = 0; level && i < COUNT_OF(levels); i++)
		if (!strcasecmp(level, levels[i].name))
			rank = FIT_GENERIC + 1 + i;
	return rank;
}

int microarchitecture_fit(const struct site_partition *partition, const char *built)
{
	const char *own = partition->microarchitecture, *level = level_of(partition->machine);

	if (!built || text_is_in(built, NAME_LIST("generic", "x86-64", "x86_64", "armv8-a")))
		return FIT_GENERIC;
	if (own && !strcasecmp(built, own))
		return FIT_GENERIC + 1 + COUNT_OF(levels);
	return rank_of(built) <= (rank_of(own) ?: rank_of(level)) ? rank_of(built) : 0;
}

const char *microarchitecture_of(const struct site_partition *partition)
{
	return partition->microarchitecture ?: level_of(partition->machine);
}
