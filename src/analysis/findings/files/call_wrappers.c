#include "analysis/findings/files/call_wrappers.h"

#include "analysis/facts/queries.h"
#include "base/clock.h"
#include "base/text.h"

/* No runtime needs longer for one call, so the rest is other work on the same line. */
#define LONGEST_WRAPPER_S 20e-6

enum wrapper {
	WRAPPER_NONE,
	WRAPPER_OPEN, /* or close */
	WRAPPER_TRANSFER,
	WRAPPER_COUNT,
};

#define OPENING_FUNCTIONS                                                                          \
	NAME_LIST("fopen", "fopen64", "fclose", "_IO_new_fopen", "_IO_new_fclose", "__fopen_*",    \
		  "std::basic_filebuf<*>::open", "std::basic_filebuf<*>::close",                   \
		  "std::basic_*fstream<*>::*basic_*fstream", "_gfortran_st_open",                  \
		  "_gfortran_st_close", "os.OpenFile", "os.(?File).Close", "Perl_pp_open",         \
		  "Perl_pp_close", "Java_java_io_*_open0", "Java_java_io_*_close0",                \
		  "node::fs::Open", "node::fs::Close", "std::fs::OpenOptions::_open")
/* Only those below any buffer: formatting and copying would remain. */
#define TRANSFER_FUNCTIONS                                                                         \
	NAME_LIST("os.(?File).Write*", "os.(?File).Read", "os.(?File).ReadAt", "Perl_pp_syswrite", \
		  "Perl_pp_sysread", "Java_java_io_File*Stream_write*",                            \
		  "Java_java_io_File*Stream_read*", "node::fs::Write*", "node::fs::Read")

struct wrapper_time {
	double own_s;
	double file_s, other_s; /* in the calls that it makes: on files, or on pipes and sockets */
};

struct process_wrappers {
	struct wrapper_time of[WRAPPER_COUNT];
	double calls[OPERATION_COUNT], failed_calls;
};

static enum wrapper wrapper_of(const struct code_function *function)
{
	if (!function->is_named || function->language != LANGUAGE_NATIVE)
		return WRAPPER_NONE;
	if (text_matches_any(function->name, OPENING_FUNCTIONS))
		return WRAPPER_OPEN;
	return text_matches_any(function->name, TRANSFER_FUNCTIONS) ? WRAPPER_TRANSFER
								    : WRAPPER_NONE;
}

/* The interpreter's frames are not known, so the line that opens a file stands for them. */
static void mark_python_lines(const struct profile *profile, const struct code_paths *tree,
			      uint8_t *wrappers)
{
	array_each (sample, &profile->call_tree.samples) {
		int32_t owner = tree->paths.items[tree->path_of_node[sample->node]].owner;

		if (sample->path && sample->operation == OPERATION_OPEN &&
		    path_function(tree, owner)->language == LANGUAGE_PYTHON)
			wrappers[owner] = WRAPPER_OPEN;
	}
}

static uint8_t *wrappers_by_path(const struct profile *profile, const struct code_paths *tree)
{
	AUTO_FREE uint8_t *of_function = alloc_zeroed(tree->functions.count, sizeof(uint8_t));
	uint8_t *wrappers = alloc_zeroed(tree->paths.count, sizeof(*wrappers));

	for (size_t id = 1; id < tree->functions.count; id++)
		of_function[id] = wrapper_of(&tree->functions.items[id]);
	mark_python_lines(profile, tree, wrappers);
	for (size_t path = 1; path < tree->paths.count; path++) {
		const struct code_function *function = path_function(tree, path);
		int32_t parent = tree->paths.items[path].parent;
		/* The same line may hand the file to a parser. */
		bool is_other_work = path_function(tree, parent)->language == LANGUAGE_PYTHON &&
				     function->role != ROLE_SYSTEM;

		if (function->language != LANGUAGE_PYTHON)
			wrappers[path] = (is_other_work ? WRAPPER_NONE : wrappers[parent])
						 ?: of_function[path_frame(tree, path)->function];
	}
	return wrappers;
}

static void add_samples(const struct profile *profile, const struct code_paths *tree,
			struct process_wrappers *sums)
{
	AUTO_FREE uint8_t *wrappers = wrappers_by_path(profile, tree);

	array_each (sample, &profile->call_tree.samples) {
		struct wrapper_time *time =
			&sums[process_of(profile, sample->thread)->id]
				 .of[wrappers[tree->path_of_node[sample->node]]];

		if (sample->state != TIME_SAMPLED)
			continue;
		if (sample->call == CALL_FILE)
			time->file_s += seconds(sample->ns);
		else if (sample->call == CALL_PIPE || sample->call == CALL_SOCKET)
			time->other_s += seconds(sample->ns);
		else
			time->own_s += seconds(sample->ns);
	}
}

static double per_call_s(const struct wrapper_time *time, double calls)
{
	if (!(time->file_s > 0 && calls > 0))
		return 0;
	return fmin(time->own_s * time->file_s / (time->file_s + time->other_s) / calls,
		    LONGEST_WRAPPER_S);
}

struct call_wrappers *call_wrappers_find(const struct file_table *table)
{
	const struct profile *profile = table->profile;
	struct call_wrappers *found = alloc_zeroed(profile->processes.count + 1, sizeof(*found));
	AUTO_FREE struct process_wrappers *sums =
		alloc_zeroed(profile->processes.count + 1, sizeof(*sums));

	if (!table->callers.tree)
		return found;
	add_samples(profile, table->callers.tree, sums);
	array_each (thread, &profile->threads) {
		sums[thread->process].failed_calls += thread->counters[COUNTER_FAILED_CALLS];
		for (int operation = 0; operation < OPERATION_COUNT; operation++)
			sums[thread->process].calls[operation] +=
				thread->counters[COUNTER_OPERATION + operation];
	}
	for (size_t id = 1; id <= profile->processes.count; id++) {
		const struct process_wrappers *sum = &sums[id];
		double *each_s = found[id].per_call_s;

		each_s[OPERATION_OPEN] = per_call_s(&sum->of[WRAPPER_OPEN],
						    sum->calls[OPERATION_OPEN] + sum->failed_calls);
		each_s[OPERATION_READ] = each_s[OPERATION_WRITE] =
			per_call_s(&sum->of[WRAPPER_TRANSFER],
				   sum->calls[OPERATION_READ] + sum->calls[OPERATION_WRITE]);
	}
	return found;
}
