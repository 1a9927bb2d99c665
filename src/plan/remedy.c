#include "plan/remedy.h"

#include <fnmatch.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"

#define LONGEST_VALUE 200
/* A runtime also needs memory for its collector's tables, its code and its stacks. */
#define HEAP_FACTOR 1.25
#define RUNTIME_BYTES (128 * MIB)

#define THREAD_COUNTS                                                                              \
	NAME_LIST("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS",                    \
		  "BLIS_NUM_THREADS", "NUMEXPR_NUM_THREADS", "NUMBA_NUM_THREADS",                  \
		  "RAYON_NUM_THREADS", "JULIA_NUM_THREADS", "GOMAXPROCS")
#define DIGITS "+([0-9])"
#define JAVA_SIZE "@(-Xm[xsn]|-XX:MaxHeapSize=)" DIGITS "[kmgKMG]"
#define JAVA_OPTION "@(" JAVA_SIZE "|-XX:[+]DisableExplicitGC)"

/* Each word of a value must match the pattern. None can name a file or run code. */
static const struct {
	const char *names, *separators, *word;
} forms[] = {
	{"@(JAVA_TOOL_OPTIONS|JDK_JAVA_OPTIONS|_JAVA_OPTIONS)", " ", JAVA_OPTION},
	{"NODE_OPTIONS", " ", "--max-@(old|semi)-space-size=" DIGITS},
	{"GOGC", "", DIGITS},
	{"GOMEMLIMIT", "", DIGITS "MiB"},
	{"R_[NV]SIZE", "", DIGITS "?([kKMG])"},
	{"MALLOC_@(MMAP_MAX_|MMAP_THRESHOLD_|TRIM_THRESHOLD_|TOP_PAD_|ARENA_MAX)", "", DIGITS},
	{"GLIBC_TUNABLES", ":",
	 "glibc.malloc.@(hugetlb|mmap_max|mmap_threshold|trim_threshold|top_pad)=" DIGITS},
	{"OMP_WAIT_POLICY", "", "@(active|passive|ACTIVE|PASSIVE)"},
	{"OMP_PROC_BIND", "", "false"},
	{"KMP_AFFINITY", "", "none"},
};

bool remedy_is_thread_count(const char *name)
{
	return text_is_in(name, THREAD_COUNTS);
}

static bool has_only(const char *value, const char *separators, const char *pattern)
{
	AUTO_FREE char *copy = alloc_string(value);

	for (char *rest = copy; rest;)
		if (fnmatch(pattern, strsep(&rest, separators), FNM_EXTMATCH))
			return false;
	return true;
}

bool remedy_is_safe(const char *name, const char *value)
{
	if (!name || !value || strlen(value) > LONGEST_VALUE)
		return false;
	if (remedy_is_thread_count(name))
		return has_only(value, "", "[1-9]?([0-9])?([0-9])?([0-9])");
	for (size_t i = 0; i < COUNT_OF(forms); i++)
		if (!fnmatch(forms[i].names, name, FNM_EXTMATCH))
			return has_only(value, forms[i].separators, forms[i].word);
	return false;
}

bool remedy_is_offered(const struct fingerprint_finding *finding)
{
	array_each (variable, &finding->change.environment)
		if (!remedy_is_safe(variable->name, variable->value))
			return false;
	return finding->change.environment.count;
}

double remedy_room_for_heap(double heap_bytes)
{
	return HEAP_FACTOR * heap_bytes + RUNTIME_BYTES;
}

double remedy_memory_bytes(const char *name, const char *value)
{
	if (!remedy_is_safe(name, value))
		return NAN;
	for (const char *const *option = NAME_LIST("-Xmx", "MaxHeapSize=", "old-space-size=");
	     *option; option++) {
		const char *at = strstr(value, *option);
		char *unit;

		if (!at)
			continue;

		double bytes = strtod(at + strlen(*option), &unit);

		bytes *= *unit == 'k' || *unit == 'K'	? KIB
			 : *unit == 'g' || *unit == 'G' ? GIB
							: MIB;
		return remedy_room_for_heap(bytes);
	}
	return NAN;
}
