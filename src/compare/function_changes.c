#include "compare/function_changes.h"

#include <string.h>

#include "analysis/code/paths.h"
#include "base/text.h"
#include "compare/moments.h"

/* About a hundred functions are tested at once, so two would often flag one by chance. */
#define STANDARD_ERRORS 3
#define LEAST_SIZE 0.01
#define MOSTLY 0.5
#define USUAL_SAMPLE_S 0.01

/* An address means something else in another build. */
static bool has_symbol(const struct fingerprint_function *row)
{
	if (!row->name || text_is_in(row->name, NAME_LIST(UNKNOWN_FUNCTION, CUT_FUNCTION)))
		return false;
	if (!row->object || !text_starts_with(row->name, row->object))
		return true;
	/* A program may have a function of its own name, but generated code has no symbols. */
	return row->language != LANGUAGE_JIT &&
	       !text_starts_with(row->name + strlen(row->object), "+0x");
}

static double all_functions_s(const struct fingerprint *fingerprint)
{
	const struct fingerprint_function *largest = fingerprint->functions.items;
	double listed_s = 0;

	array_each (row, &fingerprint->functions)
		listed_s += fmax(row->self_s, 0);
	return fmax(listed_s, largest->share > 0 ? largest->self_s / largest->share : 0);
}

/* It may be just off the end of the list, or be the code that has no name in this run. */
static double most_hidden_s(const struct fingerprint_function_list *rows, double total_s,
			    double *unnamed_s)
{
	double named_s = 0, least_s = INFINITY;

	*unnamed_s = 0;
	array_each (row, rows) {
		*(has_symbol(row) ? &named_s : unnamed_s) += fmax(row->self_s, 0);
		least_s = fmin(least_s, fmax(row->self_s, 0));
	}

	double unlisted_s = fmax(total_s - named_s - *unnamed_s, 0);

	return *unnamed_s ? *unnamed_s + unlisted_s : fmin(least_s, unlisted_s);
}

/* A CPU sample also carries its thread's run-queue wait. */
static double seconds_per_sample(const struct fingerprint *fingerprint)
{
	const struct fingerprint_cpu *cpu = &fingerprint->cpu;
	double queued = cpu->run_queue_wait_s / (cpu->user_s + cpu->system_s);

	return (fingerprint->stacks.sample_s > 0 ? fingerprint->stacks.sample_s : USUAL_SAMPLE_S) *
	       (1 + (isfinite(queued) ? fmax(queued, 0) : 0));
}

/* Paths and objects differ between builds and containers. Many Python modules share names. */
static size_t obtain_function(struct variant_functions *variant,
			      const struct fingerprint_function *row)
{
	const char *file =
		row->language == LANGUAGE_PYTHON && row->file ? basename(row->file) : NULL;
	AUTO_FREE char *key = alloc_printf("%s/%s", file ?: "", row->name);
	size_t number = text_index_add(&variant->keys, key);

	if (number == variant->functions.count)
		array_push(&variant->functions, {.key = TAKE(key),
						 .name = alloc_string(row->name),
						 .file = alloc_string(file)});
	return number;
}

static const char *absence_of(const struct fingerprint *fingerprint)
{
	if (!fingerprint->functions.count)
		return fingerprint_reason(fingerprint, functions) ?: "it has no call stacks";
	return fingerprint->redacted.is_true ? "its functions' names were redacted" : NULL;
}

static void add_run(struct variant_functions *variant, const struct fingerprint *fingerprint,
		    const struct fingerprint_function_list *rows)
{
	AUTO_FREE double *self_s =
		alloc_zeroed(variant->functions.count + rows->count, sizeof(*self_s));
	double total_s = all_functions_s(fingerprint), unnamed_s;
	double hidden_s = most_hidden_s(rows, total_s, &unnamed_s);

	array_each (row, rows)
		if (has_symbol(row) && row->self_s > 0)
			self_s[obtain_function(variant, row)] += row->self_s;
	array_each (function, &variant->functions) {
		double time_s = self_s[function - variant->functions.items];

		function->runs += time_s > 0;
		function->self_s += time_s;
		function->squares += time_s * time_s;
		function->sampling_variance += time_s * seconds_per_sample(fingerprint);
		function->hidden_s += time_s > 0 ? hidden_s : 0;
	}
	variant->runs++;
	variant->total_s += total_s;
	variant->hidden_s += hidden_s;
	variant->unnamed_s += unnamed_s;
}

void variant_functions_add(struct variant_functions *variant, const struct fingerprint *fingerprint)
{
	if (absence_of(fingerprint))
		variant->absence = variant->absence ?: alloc_string(absence_of(fingerprint));
	else
		add_run(variant, fingerprint, &fingerprint->functions);
}

void variant_hot_spots_add(struct variant_functions *variant, const struct fingerprint *fingerprint)
{
	struct fingerprint_function_list rows = {0};

	if (absence_of(fingerprint) || !fingerprint->stacks.hot_spots.count)
		return;
	array_each (spot, &fingerprint->stacks.hot_spots) {
		/* An object's code without symbols is named as the object. */
		bool is_unnamed = !spot->file && text_is_in(spot->name, NAME_LIST(spot->object));

		array_push(&rows, {.name = is_unnamed ? NULL : spot->name,
				   .object = spot->object,
				   .file = spot->file,
				   .language = spot->object ? LANGUAGE_NATIVE : LANGUAGE_PYTHON,
				   .self_s = spot->share * all_functions_s(fingerprint)});
	}
	add_run(variant, fingerprint, &rows);
	array_free(&rows);
}

void variant_functions_free(struct variant_functions *variant)
{
	array_each (function, &variant->functions) {
		free(function->key);
		free(function->name);
		free(function->file);
	}
	array_free(&variant->functions);
	text_index_free(&variant->keys);
	free(variant->absence);
}

/* One function in one variant. A run that does not list it counts as 0. */
struct function_estimate {
	struct moments moments;
	double sampling_variance, hidden_s; /* of the mean */
	bool is_listed;
};

static struct function_estimate estimate_in(const struct variant_functions *variant,
					    const char *key)
{
	long number = text_index_find(&variant->keys, key);
	struct function_runs sums =
		number < 0 ? (struct function_runs){0} : variant->functions.items[number];
	double runs = variant->runs, mean_s = sums.self_s / runs;

	return (struct function_estimate){
		.moments = {.count = runs,
			    .mean = mean_s,
			    .squared_deviations = fmax(sums.squares - sums.self_s * mean_s, 0)},
		.sampling_variance = sums.sampling_variance / (runs * runs),
		.hidden_s = fmax(variant->hidden_s - sums.hidden_s, 0) / runs,
		.is_listed = sums.runs > 0,
	};
}

static void add_if_changed(function_change_list *changes, const struct function_runs *function,
			   const struct variant_functions *before,
			   const struct variant_functions *after)
{
	struct function_estimate a = estimate_in(before, function->key),
				 b = estimate_in(after, function->key);
	double change_s = b.moments.mean - a.moments.mean;
	double between_runs_s = moments_margin(&a.moments, &b.moments);
	double size =
		fabs(change_s) / fmax(before->total_s / before->runs, after->total_s / after->runs);

	if (isnan(between_runs_s))
		between_runs_s = ASSUMED_NOISE * fmax(a.moments.mean, b.moments.mean);

	double margin_s = fmax(between_runs_s,
			       STANDARD_ERRORS * sqrt(a.sampling_variance + b.sampling_variance)) +
			  (change_s > 0 ? a.hidden_s : b.hidden_s);

	if (fabs(change_s) > margin_s && size >= LEAST_SIZE)
		array_push(changes,
			   {function->name, function->file, a.is_listed ? a.moments.mean : NAN,
			    b.is_listed ? b.moments.mean : NAN, change_s, margin_s, .size = size});
}

static int compare_changes(const void *first, const void *second)
{
	const struct function_change *a = first, *b = second;

	return ORDER(b->size, a->size) ?: strcmp(a->name, b->name) ?: strcmp(a->file ?: "", b->file ?: "");
}

function_change_list function_changes_find(const struct variant_functions *before,
					   const struct variant_functions *after)
{
	function_change_list changes = {0};

	array_each (function, &before->functions)
		add_if_changed(&changes, function, before, after);
	array_each (function, &after->functions)
		if (!text_index_has(&before->keys, function->key))
			add_if_changed(&changes, function, before, after);
	array_sort(&changes, compare_changes);
	return changes;
}

static bool is_explained(const function_change_list *changes, const struct function_change *spot)
{
	array_each (change, changes)
		if (!strcmp(change->name, spot->name) &&
		    !strcmp(change->file ?: "", spot->file ?: "") &&
		    change->change_s / spot->change_s > MOSTLY)
			return true;
	return false;
}

void function_changes_add_hot_spots(function_change_list *changes,
				    const struct variant_functions *before,
				    const struct variant_functions *after)
{
	if (!before->runs || !after->runs)
		return;

	function_change_list spots = function_changes_find(before, after);

	array_each (spot, &spots) {
		spot->is_hot_spot = true;
		if (!is_explained(changes, spot))
			array_push(changes, *spot);
	}
	array_free(&spots);
	array_sort(changes, compare_changes);
}
