#include "deploy/tune/space.h"

#include <string.h>

#include "base/log.h"
#include "base/quantity.h"
#include "base/text.h"
#include "deploy/tune/constraint.h"
#include "survey/sheet.h"

#define MOST_OPTIONS 100000
#define MOST_VALUES 1000
#define RESOURCES "resources."

static const char *short_name(const char *key)
{
	return strrchr(key, '.') ? strrchr(key, '.') + 1 : key;
}

static double number_in(const json_t *value)
{
	return json_is_number(value) ? json_number_value(value)
				     : quantity_number(json_string_value(value) ?: "");
}

/* Sizes and times have an order too. */
static double amount_in(const json_t *value)
{
	const char *text = json_string_value(value) ?: "";

	return either(number_in(value), either(quantity_bytes(text, 1), quantity_seconds(text, 1)));
}

static int compare_numbers(const void *a, const void *b)
{
	return ORDER(amount_in(*(json_t *const *)a), amount_in(*(json_t *const *)b));
}

static bool has_only_numbers(json_t *values)
{
	each_item (value, values)
		if (isnan(amount_in(value)))
			return false;
	return true;
}

/* Each value once, and numbers in order, since the model takes neighbours to be alike. */
static void add_dimension(struct space *space, const char *section, const char *name,
			  json_t *values)
{
	AUTO_FREE char *key = alloc_printf("%s%s", section, name);
	ARRAY(json_t *) distinct = {0};
	json_t *list = json_array();

	each_item (value, values) {
		bool is_new = distinct.count <= MOST_VALUES;

		array_each (other, &distinct)
			is_new &= !json_equal(*other, value);
		if (is_new)
			array_push(&distinct, {value});
	}
	if (has_only_numbers(values))
		array_sort(&distinct, compare_numbers);
	array_each (value, &distinct)
		json_array_append(list, *value);
	if (distinct.count)
		json_object_set(space->dimensions, key, list);
	json_decref(list);
	array_free(&distinct);
}

static void find_dimensions(struct space *space, const json_t *tune)
{
	static const char *const resources[] = {"ranks", "threads", "binding", "partition",
						"storage"};
	const char *name;
	json_t *values;

	for (size_t i = 0; i < COUNT_OF(resources); i++)
		add_dimension(space, RESOURCES, resources[i], json_at(tune, resources[i]));
	add_dimension(space, "", "image", json_at(tune, "image"));
	json_object_foreach (json_at(tune, "environment"), name, values)
		add_dimension(space, "environment.", name, values);
	json_object_foreach (json_at(tune, "parameters"), name, values)
		add_dimension(space, "parameters.", name, values);
}

json_t *space_settings(const struct space *space, size_t option)
{
	json_t *settings = json_object(), *values;
	const char *key;

	json_object_foreach (option < space->grid.count ? space->dimensions : NULL, key, values)
		json_object_set(
			settings, key,
			json_array_get(values,
				       space->grid.options[option][json_object_size(settings)]));
	return settings;
}

json_t *settings_apply(const json_t *job, const json_t *settings)
{
	AUTO_JSON json_t *shallow = json_copy((json_t *)job);
	const char *key;
	json_t *value;

	json_object_del(shallow, "tune");

	json_t *copy = json_deep_copy(shallow);

	json_object_foreach ((json_t *)settings, key, value)
		sheet_set(copy, key, json_incref(value));
	if (json_object_get(settings, "image"))
		json_object_del(copy, "dockerfile");
	return copy;
}

static void name_values(json_t *named, const json_t *section)
{
	const char *key;
	json_t *value;

	json_object_foreach ((json_t *)section, key, value)
		json_object_set(named, short_name(key), value);
}

/* More threads than the partition has CPUs are not worth a trial. */
static bool has_room(const struct plan *wanted, const json_t *named)
{
	double threads = either(json_number_at(named, "threads"), 1), most = 0;

	array_each (target, &wanted->site->targets) {
		if (!json_at(named, "partition") || wanted->site->targets.count == 1 ||
		    !strcmp(target->name, json_text_at(named, "partition")))
			most = fmax(most, isnan(target->cpus)
						  ? INFINITY
						  : floor(target->cpus / threads) *
							    either(json_number_at(named, "nodes"),
								   either(target->nodes, 1e7)));
	}
	return either(json_number_at(named, "ranks"), 1) <= most;
}

static enum constraint_result judge(const struct plan *wanted, const json_t *settings,
				    struct error *error)
{
	const json_t *job = wanted->job->root;
	AUTO_JSON json_t *named = json_object();
	bool is_kept = true;

	name_values(named, json_at(job, "environment"));
	name_values(named, json_at(job, "parameters"));
	name_values(named, json_at(job, "resources"));
	name_values(named, settings);
	each_item (constraint, json_at(job, "tune.constraints")) {
		enum constraint_result result =
			constraint_check(json_string_value(constraint), named);

		is_kept &= result == CONSTRAINT_KEPT;
		if (result != CONSTRAINT_SENSELESS)
			continue;
		document_refuse(wanted->job, constraint, error, "cannot work out '%s'",
				json_string_value(constraint));
		error_remedy(error, "Compare options, stated values and numbers, as in `ranks * "
				    "threads <= 8` or `image != generic`.");
		return result;
	}
	return is_kept && has_room(wanted, named);
}

static bool fill_grid(struct space *space, const struct plan *wanted, size_t all,
		      struct error *error)
{
	struct option_grid *grid = &space->grid;

	grid->options = alloc_zeroed(all, sizeof(*grid->options));
	for (size_t number = 0; number < all; number++) {
		size_t option = grid->count++;

		for (size_t d = 0, rest = number; d < grid->dimensions; rest /= grid->sizes[d++])
			grid->options[option][d] = rest % grid->sizes[d];

		AUTO_JSON json_t *settings = space_settings(space, option);
		enum constraint_result result = judge(wanted, settings, error);

		if (result == CONSTRAINT_SENSELESS)
			return false;
		grid->count -= result == CONSTRAINT_BROKEN;
	}
	if (grid->count)
		return true;
	document_refuse(wanted->job, json_at(wanted->job->root, "tune"), error,
			"no option keeps the constraints and fits a partition");
	return error_remedy(error, "Ease them, or add smaller numbers of ranks and threads.");
}

bool space_build(struct space *space, const struct plan *wanted, struct error *error)
{
	const json_t *tune = json_at(wanted->job->root, "tune");
	struct option_grid *grid = &space->grid;
	const char *key;
	json_t *values;
	double all = 1;

	*space = (struct space){.dimensions = json_object()};
	find_dimensions(space, tune);
	if (!json_object_size(space->dimensions)) {
		document_refuse(wanted->job, tune, error, "there is nothing to tune");
		return error_remedy(error,
				    "List values to try, as in `tune: {threads: [1, 2, 4]}`.");
	}
	json_object_foreach (json_at(tune, "parameters"), key, values)
		if (!json_object_get(json_at(wanted->job->root, "parameters"), key))
			log_warning("%s: '%s' is tuned, but is not among the job's `parameters`",
				    wanted->job->path, key);
	json_object_foreach (space->dimensions, key, values) {
		all *= grid->dimensions < MOST_DIMENSIONS && json_array_size(values) <= MOST_VALUES
			       ? json_array_size(values)
			       : INFINITY;
		if (all > MOST_OPTIONS) {
			document_refuse(wanted->job, tune, error, "there are too many options");
			return error_remedy(error,
					    "Keep to %d lists of %d values, and %d combinations.",
					    MOST_DIMENSIONS, MOST_VALUES, MOST_OPTIONS);
		}
		grid->sizes[grid->dimensions] = json_array_size(values);
		grid->is_ordered[grid->dimensions++] = has_only_numbers(values);
	}
	return fill_grid(space, wanted, all, error);
}

/* For each dimension, how far each of its values is from the wanted one. */
static double *distances_from(const struct space *space, const json_t *settings)
{
	double *distances = alloc_zeroed(MOST_DIMENSIONS * MOST_VALUES, sizeof(*distances)),
	       *row = distances;
	const char *key;
	json_t *values;

	json_object_foreach (space->dimensions, key, values) {
		const json_t *own = json_object_get(settings, key);

		each_item (value, values) {
			double ratio = fabs(log(number_in(value) / number_in(own)));

			row[value_index] = json_equal(value, own) ? 0
					   : isfinite(ratio)	  ? ratio + 1e-6
								  : 1;
		}
		row += MOST_VALUES;
	}
	return distances;
}

static size_t nearest_to(const struct space *space, const json_t *settings, bool *is_same)
{
	AUTO_FREE double *distances = distances_from(space, settings);
	double least = INFINITY;
	size_t nearest = 0;

	for (size_t option = 0; option < space->grid.count; option++) {
		double sum = 0;

		for (size_t d = 0; d < space->grid.dimensions; d++)
			sum += distances[d * MOST_VALUES + space->grid.options[option][d]];
		nearest = sum < least ? option : nearest;
		least = fmin(least, sum);
	}
	*is_same = least == 0;
	return nearest;
}

bool space_bars_job(const struct plan *wanted)
{
	AUTO_JSON json_t *none = json_object();

	return json_at(wanted->job->root, "tune.constraints") &&
	       judge(wanted, none, &(struct error){0}) == CONSTRAINT_BROKEN;
}

size_t space_find(const struct space *space, const json_t *settings)
{
	bool is_same;
	size_t option = nearest_to(space, settings, &is_same);

	return is_same && json_object_size(settings) == space->grid.dimensions ? option : NO_OPTION;
}

size_t space_nearest(const struct space *space, const struct plan *plan, bool *is_same)
{
	AUTO_JSON json_t *record = plan_record(plan), *settings = json_object();
	const char *key;
	json_t *values;

	json_object_set_new(record, "storage",
			    json_text(json_text_at(record, "storage") ?: "none"));
	json_object_foreach (space->dimensions, key, values)
		json_object_set(settings, key,
				text_starts_with(key, RESOURCES) ? json_at(record, short_name(key))
								 : json_at(plan->job->root, key));
	if (plan->entry)
		json_object_set(settings, "image", json_at(plan->entry, "name"));
	return nearest_to(space, settings, is_same);
}

void space_free(struct space *space)
{
	json_decref(space->dimensions);
	free(space->grid.options);
}
