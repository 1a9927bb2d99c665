/*
 * A loop in the interpreter also spends time in what it calls for each item, so the interpreter's
 * share would miss a loop over NumPy's scalars, and mistake one long regular expression for a loop.
 * What tells them apart is the evaluator's own time, which only many small steps give.
 */
#include "analysis/code/tally.h"
#include "analysis/code/user_code.h"
#include "analysis/findings/finding.h"
#include "analysis/findings/r_hot_spot.h"
#include "analysis/findings/sampled_time.h"
#include "base/text.h"
#include "base/units.h"

/* Of the run without its imports, which a longer input would not repeat. */
#define LEAST_SHARE 0.4
#define LEAST_SHARE_OF_ALL 0.2
#define LEAST_S 0.3
/* The evaluator's own share of a loop is 15 to 50%, and under 3% where native code does the work.
 */
#define LEAST_EVALUATING 0.07
#define LEAST_R_EVALUATING 0.12
/* The share of a function's time that shows what kind of loop it is. */
#define TELLING_SHARE 0.15
#define LEAST_OWN_CODE 0.02
/* Whole arrays are 20 to 1,000 times faster than their items one by one. */
#define VECTORIZED_SAVING 0.9

#define R_SUMMARY "%s of the run went to R code that is interpreted step by step"

#define PANDAS_LOOPS                                                                               \
	NAME_LIST("*apply_standard", "*apply_series_generator", "*apply_raw", "*iterrows",         \
		  "*itertuples", "*_map_values", "map_array", "*applymap", "*__getattr__",         \
		  "*_get_value", "*_set_value", "*fast_xs")

enum loop_sign {
	SIGN_OF_ROWS = 1,
	SIGN_OF_NUMPY = 2,
	SIGN_OF_LIBRARY = 4, /* the innermost Python frame is not the user's */
	SIGN_OF_CALLBACK = 8,
};

/* Wall time under one of the user's functions. */
struct loop_time {
	double all_s, evaluating_s, rows_s, numpy_s, library_s, callback_s;
};

struct path_place {
	int32_t frame; /* the user's, or 0 */
	uint8_t signs;
	bool is_known;
};

static bool is_work(const struct diagnosis *job, const struct profile_stack_sample *sample)
{
	return sample_is_running(job, sample) && sample->call == CALL_NONE &&
	       sample_activity(job, sample) <= ACTIVITY_EVALUATING &&
	       sample_activity(job, sample) != ACTIVITY_STARTING &&
	       !job->code->tree.paths.items[sample_path(job, sample)].is_in_library;
}

static struct path_place place_of(const struct code_paths *tree, int32_t path)
{
	int32_t owner = tree->paths.items[path].owner;
	struct path_place place = {.is_known = true};

	if (path_function(tree, owner)->language != LANGUAGE_PYTHON)
		return place;
	place.frame = user_frame_of(tree, path);
	if (!function_is_users_python(path_function(tree, owner)))
		place.signs |= SIGN_OF_LIBRARY;
	for (; path && tree->paths.items[path].frame != place.frame;
	     path = tree->paths.items[path].parent) {
		const struct code_function *function = path_function(tree, path);

		if (text_has_any(function->file, NAME_LIST("/pandas/")) &&
		    text_matches_any(function->name, PANDAS_LOOPS))
			place.signs |= SIGN_OF_ROWS;
		if (text_starts_with_any(function->object, NAME_LIST("_multiarray_umath")))
			place.signs |= SIGN_OF_NUMPY;
	}

	int32_t caller = tree->paths.items[tree->paths.items[path].parent].owner;

	if (text_has_any(path_function(tree, caller)->file, NAME_LIST("/sklearn/", "/scipy/")))
		place.signs |= SIGN_OF_CALLBACK;
	return place;
}

static void add_sample(struct loop_time *loop, double time_s, bool is_evaluating, unsigned signs)
{
	loop->all_s += time_s;
	loop->evaluating_s += is_evaluating ? time_s : 0;
	loop->rows_s += signs & SIGN_OF_ROWS ? time_s : 0;
	loop->numpy_s += signs & SIGN_OF_NUMPY ? time_s : 0;
	loop->library_s += signs & SIGN_OF_LIBRARY ? time_s : 0;
	loop->callback_s += signs & SIGN_OF_CALLBACK ? time_s : 0;
}

/* An installed tool, and the script that starts it, are not the user's to rewrite. */
static bool is_users_loop(const struct code_function *function, const struct loop_time *loop)
{
	bool only_calls = loop->all_s - loop->library_s < LEAST_OWN_CODE * loop->all_s;

	return loop->all_s > 0 && loop->evaluating_s >= LEAST_EVALUATING * loop->all_s &&
	       function_is_users_python(function) &&
	       !(only_calls && text_has_any(function->file, NAME_LIST("/bin/")));
}

static void advise(const struct loop_time *loop, double saving_s, struct fingerprint_finding *out)
{
	double telling_s = TELLING_SHARE * loop->all_s;

	if (loop->rows_s >= telling_s) {
		out->cost_s = saving_s;
		out->advice = alloc_string(
			"It goes through a DataFrame row by row. Compute on whole columns, as in "
			"df.a * df.b, instead of with apply, iterrows or single cells.");
	} else if (loop->callback_s >= loop->all_s / 2) {
		out->advice =
			alloc_string("A library calls it again and again. Pass one of the "
				     "library's built-in functions instead, such as a named "
				     "metric, or make it fast with whole arrays or @numba.njit.");
	} else if (loop->numpy_s >= telling_s) {
		out->cost_s = saving_s;
		out->advice = alloc_string(
			"It calls NumPy for single items or tiny arrays. Replace the loop with "
			"operations on whole arrays, or compile it with @numba.njit.");
	} else if (loop->all_s - loop->library_s < telling_s) {
		out->advice = alloc_string("It calls a library that is written in Python. Call it "
					   "less often, or use a compiled equivalent.");
	} else {
		out->advice =
			alloc_string("Replace the loop with NumPy operations on whole arrays, "
				     "or compile it with @numba.njit or Cython.");
	}
}

static bool is_notable(const struct diagnosis *job, double time_s)
{
	double run_s = fingerprint_application_s(job->fingerprint), starting_s = 0;

	array_each (sample, &job->profile->call_tree.samples)
		if (sample_is_running(job, sample) &&
		    sample_activity(job, sample) == ACTIVITY_STARTING)
			starting_s += sample_wall_s(job, sample);
	return time_s >= LEAST_SHARE * (run_s - starting_s) &&
	       time_s >= LEAST_SHARE_OF_ALL * run_s && time_s >= LEAST_S;
}

static const char *share_text(char *text, const struct diagnosis *job, double time_s)
{
	return units_share(text, fmin(time_s / fingerprint_application_s(job->fingerprint), 1));
}

static bool detect_in_python(const struct diagnosis *job, struct fingerprint_finding *out)
{
	const struct code_paths *tree = &job->code->tree;
	AUTO_FREE struct path_place *places = alloc_zeroed(tree->paths.count, sizeof(*places));
	AUTO_FREE struct loop_time *loops = alloc_zeroed(tree->functions.count, sizeof(*loops));
	TALLY(paths, tree->paths.count);
	double all_s = 0;
	char all[UNITS_TEXT_BYTES], most[UNITS_TEXT_BYTES];

	array_each (sample, &job->profile->call_tree.samples) {
		int32_t path = sample_path(job, sample);

		if (!is_work(job, sample))
			continue;
		if (!places[path].is_known)
			places[path] = place_of(tree, path);
		paths.seconds[path] += sample_wall_s(job, sample);
		add_sample(&loops[tree->frames.items[places[path].frame].function],
			   sample_wall_s(job, sample),
			   sample_activity(job, sample) == ACTIVITY_EVALUATING, places[path].signs);
	}
	for (size_t path = 0; path < paths.count; path++) {
		int32_t function = tree->frames.items[places[path].frame].function;

		if (!is_users_loop(&tree->functions.items[function], &loops[function]))
			paths.seconds[path] = 0;
		all_s += paths.seconds[path];
	}
	if (!is_notable(job, all_s))
		return false;

	struct busiest_line line = busiest_users_line(tree, paths.seconds);
	AUTO_FREE char *place = finding_frame(out, tree, line.frame);

	out->summary = alloc_printf("%s of the run went to Python code that is interpreted step by "
				    "step, %s to one line: "
				    "%s.",
				    share_text(all, job, all_s), share_text(most, job, line.line_s),
				    place);
	advise(&loops[tree->frames.items[line.frame].function],
	       VECTORIZED_SAVING * fmax(line.function_s, line.line_s), out);
	return true;
}

static bool detect_in_r(const struct diagnosis *job, struct fingerprint_finding *out)
{
	AUTO_FREE struct r_time *by_node =
		alloc_zeroed(job->profile->call_tree.nodes.count + 1, sizeof(*by_node));
	struct r_time sum = {0};
	char all[UNITS_TEXT_BYTES], most[UNITS_TEXT_BYTES];

	array_each (sample, &job->profile->call_tree.samples) {
		if (!is_work(job, sample) || !function_is_of_r(function_of_node(
						     job->profile, &job->code->tree, sample->node)))
			continue;

		double time_s = sample_wall_s(job, sample);
		struct r_time time = {
			time_s, sample_activity(job, sample) == ACTIVITY_EVALUATING ? time_s : 0};

		r_time_add(&sum, time);
		r_time_add(&by_node[sample->node], time);
	}
	if (!is_notable(job, sum.all_s) || sum.evaluating_s < LEAST_R_EVALUATING * sum.all_s)
		return false;

	struct r_hot_spot spot = r_hot_spot_find(&job->profile->call_tree, by_node);

	share_text(all, job, sum.all_s);
	if (spot.time.evaluating_s < TELLING_SHARE * sum.evaluating_s) {
		out->summary = alloc_printf(R_SUMMARY ", as in a for loop or sapply.", all);
		out->advice = alloc_string(
			"Replace the loop with operations on whole vectors, or with Rcpp. To find "
			"its line, run Rprof(line.profiling=TRUE); source(FILE, keep.source=TRUE); "
			"Rprof(NULL); summaryRprof(lines=\"show\").");
		return true;
	}

	AUTO_FREE char *place = r_hot_spot_text(&job->profile->call_tree, &spot, out);

	out->summary = alloc_printf(R_SUMMARY ", about %s to %s.", all,
				    share_text(most, job, spot.time.all_s), place);
	out->advice = alloc_string(
		spot.place->line
			? "Replace the loop with operations on whole vectors, or with Rcpp."
		: spot.is_in_package
			? "The loop is the package's. Call that function less often, or use a "
			  "compiled equivalent."
			: "Replace the loop, sapply or recursion that runs there with operations "
			  "on "
			  "whole vectors, or with Rcpp.");
	return true;
}

static bool interpreted_code_detect(const struct diagnosis *job, struct fingerprint_finding *out)
{
	return detect_in_python(job, out) || detect_in_r(job, out);
}

const struct finding_rule interpreted_code_rule = {
	.id = "interpreted-code",
	.detect = interpreted_code_detect,
	.explains = NAME_LIST("scalar-code", "narrow-vectors"),
};
