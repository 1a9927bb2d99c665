#include "analysis/sections/heap_limit.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

static const struct {
	const char *program;
	double share;
	const char *const *options; /* prefixes of the options that set the heap's size */
} runtimes[] = {
	{"java", 0.25, NAME_LIST("-Xmx", "-XX:MaxHeapSize=", "-XX:MaxRAM")},
	{"node", 0.5, NAME_LIST("--max-old-space-size", "--max_old_space_size")},
};

static bool has_option(const struct words *arguments, const char *const *options)
{
	words_each (word, arguments)
		for (const char *const *option = options; *option; option++)
			if (text_starts_with(word, *option))
				return true;
	return false;
}

/* The whole resident set is taken to be heap, which gives the figure a margin. */
double default_heap_limit_bytes(const struct profile *profile)
{
	double limit_bytes = NAN;

	array_each (process, &profile->processes)
		for (size_t i = 0; i < COUNT_OF(runtimes); i++)
			if (process->origin != ORIGIN_FORK && !process->runtime &&
			    !strcmp(process->program, runtimes[i].program) &&
			    !has_option(&process->arguments, runtimes[i].options))
				limit_bytes = fmax(limit_bytes,
						   process->resident_bytes / runtimes[i].share);
	return limit_bytes;
}
