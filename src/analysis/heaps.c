/* Runtimes that take a share of the memory limit for their heap, and fail when that is full. */
#include <string.h>

#include "analysis/study.h"
#include "base/text.h"

static const struct {
	const char *program;
	double share;
	const char *const *options; /* that set the heap's size, by how they begin */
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

/* The heap is taken to be all of the process, so the figure has its margin in it. */
void describe_heaps(struct study *study)
{
	double limit_bytes = NAN;

	array_each (process, &study->profile->processes)
		for (size_t i = 0; i < COUNT_OF(runtimes); i++)
			if (process->origin != ORIGIN_FORK && !process->runtime &&
			    !strcmp(process->program, runtimes[i].program) &&
			    !has_option(&process->arguments, runtimes[i].options))
				limit_bytes = fmax(limit_bytes,
						   process->resident_bytes / runtimes[i].share);
	legacy_set(study->fingerprint, "memory.default_heap_limit_bytes", json_count(limit_bytes));
	legacy_explain(study->fingerprint, "memory.default_heap_limit_bytes",
		       "no process sizes its heap from the memory limit");
}
