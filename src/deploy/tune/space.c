#include "deploy/tune/space.h"

#include <string.h>

#include "base/log.h"
#include "base/quantity.h"
#include "base/units.h"
#include "deploy/config/overrides.h"
#include "deploy/planner/remedies.h"
#include "deploy/tune/constraint.h"
#include "plan/remedy.h"

#define MOST_OPTIONS 100000
#define MOST_VALUES 1000
#define ANY_NUMBER_OF_NODES 1e7

static const char *short_name(const char *key)
{
	return strrchr(key, '.') ? strrchr(key, '.') + 1 : key;
}

/* Sizes and times have an order too. */
static double amount_in(const char *text)
{
	return either(quantity_number(text),
		      either(quantity_bytes(text, 1), quantity_seconds(text, 1)));
}

static int compare_amounts(const void *a, const void *b)
{
	return ORDER(amount_in(*(char *const *)a), amount_in(*(char *const *)b));
}

static bool has_only_amounts(const text_list *values)
{
	array_each (value, values)
		if (isnan(amount_in(*value)))
			return false;
	return true;
}

/* Drops duplicates and sorts numbers, because the model takes neighbouring values to be alike. */
static void add_dimension(struct tuning_space *space, const char *prefix, const char *name,
			  const text_list *values)
{
	text_list distinct = {0};

	array_each (value, values)
		if (distinct.count <= MOST_VALUES && !text_list_has(&distinct, *value))
			text_list_add(&distinct, *value);
	if (has_only_amounts(&distinct))
		array_sort(&distinct, compare_amounts);
	if (distinct.count)
		array_push(&space->dimensions, {alloc_printf("%s%s", prefix, name), distinct});
}

static void find_dimensions(struct tuning_space *space, const struct job_tune *tune)
{
	AUTO_TEXT_LIST text_list ranks = {0}, threads = {0}, bindings = {0};

	array_each (count, &tune->ranks)
		text_list_printf(&ranks, "%.0f", *count);
	array_each (count, &tune->threads)
		text_list_printf(&threads, "%.0f", *count);
	array_each (binding, &tune->binding)
		text_list_add(&bindings, cpu_binding_names[*binding]);
	add_dimension(space, RESOURCES_PREFIX, "ranks", &ranks);
	add_dimension(space, RESOURCES_PREFIX, "threads", &threads);
	add_dimension(space, RESOURCES_PREFIX, "binding", &bindings);
	add_dimension(space, RESOURCES_PREFIX, "partition", &tune->partition);
	add_dimension(space, RESOURCES_PREFIX, "storage", &tune->storage);
	add_dimension(space, "", "image", &tune->image);
	array_each (variable, &tune->environment)
		add_dimension(space, ENVIRONMENT_PREFIX, variable->name, &variable->values);
	array_each (parameter, &tune->parameters)
		add_dimension(space, PARAMETERS_PREFIX, parameter->name, &parameter->values);
}

variable_list space_configuration(const struct tuning_space *space, size_t option)
{
	variable_list configuration = {0};

	for (size_t d = 0; option < space->grid.count && d < space->dimensions.count; d++) {
		const struct tuning_dimension *dimension = &space->dimensions.items[d];

		variables_add(&configuration, dimension->key,
			      dimension->values.items[space->grid.options[option][d]]);
	}
	if (option >= space->grid.count / 2 && option < space->grid.count)
		variables_update(&configuration, &space->advice);
	return configuration;
}

char *space_describe(const struct tuning_space *space, size_t option)
{
	AUTO_VARIABLES variable_list configuration = space_configuration(space, option);
	char *text = alloc_string(configuration.count ? "" : "the job as written");

	array_each (setting, &configuration) {
		AUTO_FREE char *before = text;

		text = alloc_printf("%s%s%s %s", before, *before ? ", " : "",
				    short_name(setting->name), setting->value);
	}
	return text;
}

struct job_file *space_apply(const struct tuning_space *space, size_t option,
			     const struct job_file *job)
{
	AUTO_VARIABLES variable_list configuration = space_configuration(space, option);
	struct job_file *copy = job_file_copy(job);

	schema_clear(job_tune_schema(), &copy->tune);
	/* The values were checked when the file was read. */
	array_each (setting, &configuration)
		overrides_set(copy, setting->name, setting->value, &(struct error){0});
	if (variables_get(&configuration, "image"))
		text_set(&copy->dockerfile, NULL);
	return copy;
}

static void add_variables(constraint_values *values, const variable_list *variables)
{
	array_each (variable, variables)
		array_push(values, {short_name(variable->name), variable->value, NAN});
}

/* Memory is in MiB and time in minutes, as for a bare number in the job file. */
static void add_resources(constraint_values *values, const struct job_resources *resources)
{
	schema_each_key (key, job_resources_schema()) {
		const void *member = (const char *)resources + key->offset;
		double unit = key->type == SCHEMA_SIZE	     ? MIB
			      : key->type == SCHEMA_DURATION ? 60
							     : 1;

		if (schema_is_null(key, member))
			continue;
		if (key->type == SCHEMA_CHOICE)
			array_push(values, {key->name, key->names[*(const int *)member], NAN});
		else if (key->type == SCHEMA_LINE || key->type == SCHEMA_TOKEN)
			array_push(values, {key->name, *(char *const *)member, NAN});
		else
			array_push(values, {key->name, NULL, *(const double *)member / unit});
	}
}

/* A configuration with more threads than the partition has CPUs is not worth a trial. */
static bool fits_a_partition(const struct site *site, const struct job_resources *resources)
{
	double threads = either(resources->threads, 1), most = 0;

	array_each (target, &site->machines) {
		double nodes = either(resources->nodes, either(target->nodes, ANY_NUMBER_OF_NODES));

		if (!resources->partition || site->machines.count == 1 ||
		    !strcmp(target->name, resources->partition))
			most = fmax(most, isnan(target->cpus)
						  ? INFINITY
						  : floor(target->cpus / threads) * nodes);
	}
	return either(resources->ranks, 1) <= most;
}

/* Adds 1 to `fitting` if it fits a partition, whatever the constraints say. */
static enum constraint_result judge(const struct job_file *job, const struct site *site,
				    const variable_list *configuration, size_t *fitting,
				    struct error *error)
{
	struct job_resources resources = job->resources;
	const char *partition = variables_get(configuration, RESOURCES_PREFIX "partition"),
		   *ranks = variables_get(configuration, RESOURCES_PREFIX "ranks"),
		   *threads = variables_get(configuration, RESOURCES_PREFIX "threads");
	constraint_values values = {0};

	resources.partition = (char *)partition ?: resources.partition;
	resources.ranks = ranks ? quantity_number(ranks) : resources.ranks;
	resources.threads = threads ? quantity_number(threads) : resources.threads;
	add_variables(&values, &job->environment);
	add_variables(&values, &job->parameters);
	add_resources(&values, &resources);
	array_each (setting, configuration)
		if (setting->value != ranks && setting->value != threads)
			array_push(&values, {short_name(setting->name), setting->value, NAN});

	enum constraint_result result =
		fits_a_partition(site, &resources) ? CONSTRAINT_MET : CONSTRAINT_VIOLATED;

	*fitting += result == CONSTRAINT_MET;
	for (size_t i = 0; i < job->tune.constraints.count && result != CONSTRAINT_INVALID; i++) {
		enum constraint_result own =
			constraint_check(job->tune.constraints.items[i], &values);

		result = own == CONSTRAINT_MET ? result : own;
		if (own != CONSTRAINT_INVALID)
			continue;

		AUTO_FREE char *flaw = constraint_flaw(job->tune.constraints.items[i], &values);

		job_fail(job, job_line(job, tune.constraints.items[i]), error,
			 "cannot evaluate '%s': %s", job->tune.constraints.items[i], flaw);
		error_remedy(error,
			     "A constraint may use * / %% + and `or`, as in `ranks * threads <= 8` "
			     "or `image != generic or threads == 1`.");
	}
	array_free(&values);
	return result;
}

static bool refuse_empty_grid(const struct job_file *job, const struct site *site, size_t fitting,
			      size_t combinations, struct error *error)
{
	const char *asked = job->tune.partition.count ? NULL : job->resources.partition;
	const struct site_partition *named = site_partition_named(site, asked);
	const struct target *largest = named ? named->machine : site->machines.items;

	if (fitting) {
		job_fail(job, job_line(job, tune), error,
			 "no configuration meets the constraints%s",
			 fitting < combinations ? " and fits a partition" : "");
		return error_remedy(error, "Relax the constraints, or list other values.");
	}
	array_each (target, &site->machines)
		if (!named && target->cpus > either(largest->cpus, 0))
			largest = target;
	job_fail(job, job_line(job, tune), error, "no configuration fits a partition");
	if (isnan(largest->cpus))
		return error_remedy(error, "Name only partitions that the site file lists.");
	return error_remedy(error,
			    "A node of %s has %.0f CPU%s. List smaller rank and thread counts, "
			    "or name a partition that has room for them.",
			    largest->name, largest->cpus, PLURAL(largest->cpus));
}

static bool fill_grid(struct tuning_space *space, const struct job_file *job,
		      const struct site *site, size_t combinations, struct error *error)
{
	struct option_grid *grid = &space->grid;
	size_t fitting = 0;

	grid->options = alloc_zeroed(combinations, sizeof(*grid->options));
	for (size_t number = 0; number < combinations; number++) {
		size_t option = grid->count++;

		for (size_t d = 0, rest = number; d < grid->dimensions; rest /= grid->sizes[d++])
			grid->options[option][d] = rest % grid->sizes[d];

		AUTO_VARIABLES variable_list configuration = space_configuration(space, option);
		enum constraint_result result = judge(job, site, &configuration, &fitting, error);

		if (result == CONSTRAINT_INVALID)
			return false;
		grid->count -= result == CONSTRAINT_VIOLATED;
	}
	return grid->count || refuse_empty_grid(job, site, fitting, combinations, error);
}

bool space_build(struct tuning_space *space, const struct job_file *job, const struct site *site,
		 struct error *error)
{
	struct option_grid *grid = &space->grid;
	double combinations = 1;

	*space = (struct tuning_space){0};
	find_dimensions(space, &job->tune);
	if (!space->dimensions.count) {
		job_fail(job, job_line(job, tune), error, "there is nothing to tune");
		return error_remedy(error,
				    "List values to try, as in `tune: {threads: [1, 2, 4]}`.");
	}
	array_each (tuned, &job->tune.parameters)
		if (!variables_get(&job->parameters, tuned->name))
			log_warning("%s: '%s' is tuned, but is not among the job's `parameters`",
				    job_path(job), tuned->name);
	array_each (dimension, &space->dimensions) {
		size_t size = dimension->values.count;

		combinations *=
			grid->dimensions < MOST_DIMENSIONS && size <= MOST_VALUES ? size : INFINITY;
		if (combinations > MOST_OPTIONS) {
			job_fail(job, job_line(job, tune), error,
				 "there are too many configurations");
			return error_remedy(
				error, "Use at most %d lists of %d values, and %d combinations.",
				MOST_DIMENSIONS, MOST_VALUES, MOST_OPTIONS);
		}
		grid->sizes[grid->dimensions] = size;
		grid->is_ordered[grid->dimensions++] = has_only_amounts(&dimension->values);
	}
	return fill_grid(space, job, site, combinations, error);
}

static bool is_tuned(const struct tuning_space *space, const char *key)
{
	array_each (dimension, &space->dimensions)
		if (!strcmp(dimension->key, key))
			return true;
	return false;
}

/* What is tuned takes only the values that the job file lists. */
static void take_change(struct tuning_space *space, const struct job_file *job,
			const struct fingerprint_change *change)
{
	bool tunes_threads = is_tuned(space, RESOURCES_PREFIX "threads") ||
			     is_tuned(space, ENVIRONMENT_PREFIX "OMP_NUM_THREADS");

	array_each (variable, &change->environment) {
		AUTO_FREE char *key = alloc_printf(ENVIRONMENT_PREFIX "%s", variable->name);

		if (!is_tuned(space, key) && !remedy_replaces_options(job, variable->name) &&
		    !(tunes_threads && remedy_is_thread_count(variable->name)) &&
		    !text_list_has(&job->source->set_variables, variable->name))
			variables_set(&space->advice, key, variable->value);
	}
}

bool space_add_advice(struct tuning_space *space, const struct job_file *job,
		      const struct fingerprint *run)
{
	struct option_grid *grid = &space->grid;

	if (space->advice.count || grid->dimensions == MOST_DIMENSIONS ||
	    2 * grid->count > MOST_OPTIONS)
		return false;
	array_each (finding, &run->findings)
		if (!space->advice.count && remedy_is_offered(finding))
			take_change(space, job, &finding->change);
	if (!space->advice.count)
		return false;
	grid->options =
		alloc_checked(reallocarray(grid->options, 2 * grid->count, sizeof(*grid->options)));
	memcpy(grid->options + grid->count, grid->options, grid->count * sizeof(*grid->options));
	for (size_t option = grid->count; option < 2 * grid->count; option++)
		grid->options[option][grid->dimensions] = 1;
	grid->sizes[grid->dimensions++] = 2;
	grid->count *= 2;
	return true;
}

static double distance_between(const char *value, const char *wanted)
{
	double ratio = fabs(log(quantity_number(value) / quantity_number(wanted ?: "")));

	return wanted && !strcmp(value, wanted) ? 0 : isfinite(ratio) ? ratio + 1e-6 : 1;
}

static size_t nearest_to(const struct tuning_space *space, const variable_list *wanted,
			 bool *is_same)
{
	AUTO_FREE double *distances =
		alloc_zeroed(MOST_DIMENSIONS * MOST_VALUES, sizeof(*distances));
	double least = INFINITY;
	size_t nearest = 0;

	for (size_t d = 0; d < space->dimensions.count; d++) {
		const struct tuning_dimension *dimension = &space->dimensions.items[d];

		for (size_t i = 0; i < dimension->values.count; i++)
			distances[d * MOST_VALUES + i] = distance_between(
				dimension->values.items[i], variables_get(wanted, dimension->key));
	}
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

bool space_excludes_job(const struct job_file *job, const struct site *site)
{
	return job->tune.constraints.items && judge(job, site, &(variable_list){0}, &(size_t){0},
						    &(struct error){0}) == CONSTRAINT_VIOLATED;
}

size_t space_find(const struct tuning_space *space, const variable_list *configuration)
{
	bool is_same;
	size_t option = nearest_to(space, configuration, &is_same);

	if (!is_same || configuration->count == space->dimensions.count)
		return is_same ? option : NO_OPTION;
	array_each (setting, &space->advice)
		if (!text_is_in(variables_get(configuration, setting->name),
				NAME_LIST(setting->value)))
			return NO_OPTION;
	return configuration->count == space->dimensions.count + space->advice.count
		       ? option + space->grid.count / 2
		       : NO_OPTION;
}

static void add_prefixed(variable_list *list, const char *prefix, const variable_list *variables)
{
	array_each (variable, variables)
		array_push(list, {alloc_printf("%s%s", prefix, variable->name),
				  alloc_string(variable->value)});
}

size_t space_nearest(const struct tuning_space *space, const struct plan *plan, bool *is_same)
{
	const struct job_file *job = plan->request.job;
	const struct site_image *entry = plan->container.entry;
	AUTO_FREE char *ranks = alloc_printf("%d", plan->layout.ranks),
		       *threads = alloc_printf("%d", plan->layout.threads);
	AUTO_VARIABLES variable_list planned = {0};

	variables_set(&planned, RESOURCES_PREFIX "ranks", ranks);
	variables_set(&planned, RESOURCES_PREFIX "threads", threads);
	variables_set(&planned, RESOURCES_PREFIX "binding",
		      cpu_binding_names[plan->binding.rank_binding]);
	variables_set(&planned, RESOURCES_PREFIX "partition", plan->partition->machine->name);
	variables_set(&planned, RESOURCES_PREFIX "storage",
		      plan->storage ? plan->storage->class : "none");
	variables_set(&planned, "image", entry && entry->name ? entry->name : job->image);
	add_prefixed(&planned, ENVIRONMENT_PREFIX, &job->environment);
	add_prefixed(&planned, ENVIRONMENT_PREFIX, &plan->remedies.applied);
	add_prefixed(&planned, PARAMETERS_PREFIX, &job->parameters);
	return nearest_to(space, &planned, is_same);
}

void space_free(struct tuning_space *space)
{
	array_each (dimension, &space->dimensions) {
		free(dimension->key);
		text_list_free(&dimension->values);
	}
	array_free(&space->dimensions);
	variables_free(&space->advice);
	free(space->grid.options);
}
