#include "analysis/sections/functions.h"

#include "analysis/code/function_table.h"
#include "analysis/code/hot_spots.h"
#include "analysis/code/positions.h"
#include "base/clock.h"

#define LISTED_FUNCTIONS 50

/* The mean is weighted by time, so that a function's variance is this times its CPU time. */
static double seconds_per_sample(const struct profile *profile)
{
	double sum = 0, squares = 0;

	array_each (sample, &profile->call_tree.samples) {
		double time_s = sample->state == TIME_SAMPLED ? seconds(sample->ns) : 0;

		sum += time_s;
		squares += time_s * time_s;
	}
	return squares / sum;
}

static void describe_stacks(const struct code_profile *code, struct fingerprint_stacks *out)
{
	double unknown_s = 0, complete_s = 0, interpreted_s = 0, python_s = 0;

	array_each (time, &code->times) {
		if (!time->path)
			unknown_s += time->seconds;
		else if (!code->tree.paths.items[time->path].is_cut)
			complete_s += time->seconds;
		interpreted_s += time->is_interpreted ? time->seconds : 0;
		if (path_function(&code->tree, code->tree.paths.items[time->path].owner)
			    ->language == LANGUAGE_PYTHON)
			python_s += time->seconds;
	}
	out->sample_s = seconds_per_sample(code->profile);
	if (!profile_absence(code->profile, "python"))
		out->python_share = python_s / code->total_s;
	out->unknown_share = unknown_s / code->total_s;
	out->complete_share = complete_s / (code->total_s - unknown_s);
	out->interpreted_share = interpreted_s / code->total_s;
}

void describe_functions(const struct code_profile *code, const struct call_sites *sites,
			const struct process_class *processes, const struct job_budget *budget,
			struct fingerprint *out)
{
	struct function_query query = ALL_FUNCTIONS;

	if (!code->absence || code->profile->call_tree.positions.count)
		positions_describe(code, sites, processes, budget, &out->stacks);
	if (code->absence) {
		fingerprint_explain(out, functions, code->absence);
		fingerprint_explain(out, stacks, code->absence);
		return;
	}
	query.limit = LISTED_FUNCTIONS;
	out->functions = function_table_build(code, &query).rows;
	fingerprint_explain_rows(out, functions,
				 "a function's source needs debug information, its instructions "
				 "need enough samples, and its spread needs several ranks");
	describe_stacks(code, &out->stacks);
	out->stacks.hot_spots = hot_spots_list(code, sites);
	fingerprint_explain(out, stacks.python_share, profile_absence(code->profile, "python"));
}
