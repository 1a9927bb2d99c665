#include "analysis/code/code_builder.h"

#include "analysis/code/activities.h"
#include "analysis/code/memory_split.h"
#include "analysis/code/sample_times.h"
#include "base/clock.h"

/* A job that only waits has few CPU samples, but its waits still say where its time went. */
#define MOST_UNSAMPLED_SHARE 0.5

/* For each node: whether it runs the interpreter, or the C library on the interpreter's behalf. */
static bool *find_interpreted_nodes(const struct code_profile *code)
{
	const struct call_tree *stored = &code->profile->call_tree;
	bool *is_interpreted = alloc_zeroed(stored->nodes.count + 1, sizeof(*is_interpreted));

	for (size_t id = 1; id <= stored->nodes.count; id++) {
		const struct profile_node *node = &stored->nodes.items[id - 1];
		const struct code_function *function =
			&code->tree.functions
				 .items[code->tree.function_of_location[node->location]];

		is_interpreted[id] =
			function->is_interpreter || function->language == LANGUAGE_PYTHON ||
			(function->role == ROLE_SYSTEM && is_interpreted[node->parent]);
	}
	return is_interpreted;
}

static void mark_interpreted(struct code_profile *code)
{
	AUTO_FREE bool *is_interpreted = find_interpreted_nodes(code);

	array_each (time, &code->times)
		time->is_interpreted &= is_interpreted[time->path];
}

/* Returns the time that has no stack. */
static double resolve_paths(struct code_profile *code)
{
	double unknown_s = 0;

	array_each (time, &code->times) {
		time->path = code->tree.path_of_node[time->path];
		if (code->ambiguous & PART_BIT(time->part))
			time->part = PART_UNKNOWN;
		code->total_s += time->seconds;
		unknown_s += time->path ? 0 : time->seconds;
	}
	return unknown_s;
}

static void add_times(struct code_profile *code, const struct attribution *attribution,
		      const struct memory_bound *memory, const struct job_budget *budget)
{
	sample_times_add(code, attribution, budget->counted_s);
	mark_interpreted(code);
	memory_split(code, memory);

	double unknown_s = resolve_paths(code);

	if (attribution->absence && unknown_s >= MOST_UNSAMPLED_SHARE * code->total_s)
		code->absence = attribution->absence;
	else if (unknown_s >= code->total_s)
		code->absence = "no call stack of the application was recorded";
	if (code->absence) {
		array_free(&code->times);
		code->total_s = 0;
	}
}

static code_time_list left_out_waits(const struct code_profile *code,
				     const struct attribution *attribution,
				     const struct process_class *processes,
				     const struct job_budget *budget, bool of_workers)
{
	const struct profile *profile = code->profile;
	AUTO_FREE double *left_s = alloc_zeroed(profile->times.count, sizeof(*left_s));
	struct code_profile waits = {profile, .tree = code->tree, .ambiguous = code->ambiguous};

	for (size_t row = 0; row < profile->times.count; row++) {
		const struct profile_time *stored = &profile->times.items[row];
		bool is_wait =
			stored->key.state == TIME_BLOCKED || stored->key.state == TIME_RUNNABLE;

		if (is_wait && budget->holds_up_worker[row] == of_workers &&
		    is_in_budget(profile, processes, stored->key.thread))
			left_s[row] = fmax(seconds(stored->ns) - budget->counted_s[row], 0);
	}
	sample_times_add(&waits, attribution, left_s);
	resolve_paths(&waits);
	return waits.times;
}

static const char *why_stacks_are_missing(const struct profile *profile)
{
	const char *absence =
		profile_absence(profile, "probes") ?: profile_absence(profile, "samples");

	return absence ?: profile_absence(profile, "call_tree");
}

struct code_profile code_profile_build(const struct attribution *attribution,
				       const struct process_class *processes,
				       const struct memory_bound *memory,
				       const struct job_budget *budget,
				       const struct libraries *libraries)
{
	const struct profile *profile = attribution->profile;
	struct code_profile code = {
		.profile = profile,
		.absence = why_stacks_are_missing(profile),
		.tree = code_paths_build(profile, libraries),
		.rank_of_thread = alloc_zeroed(profile->threads.count + 1, sizeof(int)),
		.ambiguous = budget->ambiguous,
	};

	array_each (thread, &profile->threads)
		code.rank_of_thread[thread->id] = is_in_budget(profile, processes, thread->id)
							  ? processes[thread->process].rank
							  : NO_RANK;
	code.activity_of_node = activities_find(profile, &code.tree);
	if (!code.absence)
		add_times(&code, attribution, memory, budget);
	if (code.absence)
		return code;
	code.worker_waits = left_out_waits(&code, attribution, processes, budget, true);
	code.left_out = left_out_waits(&code, attribution, processes, budget, false);
	return code;
}
