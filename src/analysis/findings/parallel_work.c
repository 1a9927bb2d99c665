#include "analysis/findings/parallel_work.h"

#include "analysis/code/tally.h"
#include "analysis/code/user_code.h"
#include "base/text.h"

#define RUNTIME_THREADS                                                                            \
	NAME_LIST("C1 Compiler", "C2 Compiler", "GC Thread", "ParGC Thread", "G1 ", "VM Thread",   \
		  "ZWorker", "Shenandoah", "V8 Worker", ".NET Tiered", ".NET BGC")
/* In a stripped program, the few functions that have names say nothing about the rest. */
#define LEAST_NAMED_SHARE 0.1
#define OPENMP_LIBRARIES NAME_LIST("libgomp", "libomp", "libiomp5", "libnvomp", "libcraymp")

double usable_cpus(const struct diagnosis *job)
{
	const struct fingerprint_allocation *allocation = &job->fingerprint->allocation;

	return fmin(allocation->cpus, ceil(allocation->quota_cores));
}

bool row_is_active(const struct profile_time *row)
{
	return row->key.state == TIME_RUNNING || row->key.state == TIME_RUNNABLE;
}

bool time_is_useful(const struct code_time *time)
{
	return time->part == PART_COMPUTE || time->part == PART_MEMORY ||
	       time->part == PART_SYSTEM || (time->part == PART_UNKNOWN && time->work);
}

bool thread_serves_runtime(const struct profile_thread *thread)
{
	return text_starts_with_any(thread->name, RUNTIME_THREADS);
}

const struct words *command_line_of(const struct profile *profile, int64_t process)
{
	const struct profile_process *row = &profile->processes.items[process - 1];

	while (row->origin == ORIGIN_FORK && row->parent)
		row = &profile->processes.items[row->parent - 1];
	return &row->arguments;
}

bool process_is_within(const struct profile *profile, int64_t process, int64_t ancestor)
{
	while (process && process != ancestor)
		process = profile->processes.items[process - 1].parent;
	return process;
}

const char *parallel_compressor_for(const char *program)
{
	if (text_is_in(program, NAME_LIST("bzip2", "bunzip2", "bzcat")))
		return "lbzip2";
	/* Nothing decompresses gzip's format in parallel, but pigz is faster at that too. */
	return text_is_in(program, NAME_LIST("gzip", "gunzip", "zcat")) ? "pigz" : NULL;
}

bool function_is_openmp(const struct code_function *function)
{
	return text_starts_with_any(function->object, OPENMP_LIBRARIES) ||
	       text_starts_with_any(function->name, NAME_LIST("GOMP_", "gomp_", "__kmp"));
}

static bool starts_up(const struct code_function *function)
{
	return text_starts_with_any(function->object, NAME_LIST("ld-", "ld64.")) ||
	       text_starts_with_any(function->file, NAME_LIST("<frozen importlib")) ||
	       text_starts_with_any(function->name, NAME_LIST("Py_Initialize", "Py_Finalize"));
}

uint8_t *path_traits_find(const struct code_paths *tree)
{
	AUTO_FREE uint8_t *of_function = alloc_zeroed(tree->functions.count, sizeof(uint8_t));
	uint8_t *traits = alloc_zeroed(tree->paths.count, sizeof(*traits));

	for (size_t id = 1; id < tree->functions.count; id++)
		of_function[id] =
			(starts_up(&tree->functions.items[id]) ? PATH_STARTS_UP : 0) |
			(function_is_openmp(&tree->functions.items[id]) ? PATH_IN_OPENMP : 0) |
			(strcmp(tree->functions.items[id].name, "runtime.main")
				 ? 0
				 : PATH_IN_MAIN_GOROUTINE);
	for (size_t id = 1; id < tree->paths.count; id++)
		traits[id] = traits[tree->paths.items[id].parent] |
			     of_function[path_frame(tree, id)->function];
	return traits;
}

int32_t heaviest_user_frame(const struct code_paths *tree, const double *by_path)
{
	TALLY(functions, tree->functions.count);
	TALLY(frames, tree->frames.count);
	double all_s = 0, named_s = 0;

	for (size_t path = 1; path < tree->paths.count; path++) {
		int32_t frame = by_path[path] > 0 ? user_frame_of(tree, path) : 0;

		all_s += by_path[path];
		if (!frame)
			continue;
		named_s += by_path[path];
		frames.seconds[frame] += by_path[path];
		functions.seconds[tree->frames.items[frame].function] += by_path[path];
	}

	int function = tally_take_largest(&functions).id;

	if (function == NOTHING_LEFT || named_s < LEAST_NAMED_SHARE * all_s)
		return 0;
	for (size_t frame = 0; frame < frames.count; frame++)
		if (tree->frames.items[frame].function != function)
			frames.seconds[frame] = 0;
	return tally_take_largest(&frames).id;
}
