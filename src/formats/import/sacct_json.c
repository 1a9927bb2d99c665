#include "formats/import/sacct_json.h"

#include <stdarg.h>
#include <string.h>

#include "base/quantity.h"
#include "formats/import/sacct_columns.h"

/* Older releases print NO_VAL and INFINITE as they are stored. */
#define NO_VAL 4294967294.0

struct built_row {
	struct row row;
	char texts[MOST_COLUMNS][128];
};

/* From data_parser v0.0.39, a number that may be unset is an object. */
static double number(const json_t *object, const char *key)
{
	const json_t *value = json_at(object, key);

	if (json_is_string(value))
		return quantity_number(json_string_value(value));
	if (json_is_object(value))
		value = json_is_true(json_object_get(value, "set")) &&
					!json_is_true(json_object_get(value, "infinite"))
				? json_object_get(value, "number")
				: NULL;
	return json_is_number(value) && json_number_value(value) >= 0 &&
			       json_number_value(value) < NO_VAL
		       ? json_number_value(value)
		       : NAN;
}

/* From v0.0.40, a state is a list of the state and its flags. */
static const char *word(const json_t *object, const char *key)
{
	const json_t *value = json_at(object, key);
	const char *text = json_string_value(json_array_get(value, 0) ?: value);

	return text && *text ? text : NULL;
}

__attribute__((format(printf, 3, 4))) static void put(struct built_row *built, int column,
						      const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(built->texts[column], sizeof(built->texts[column]), format, arguments);
	va_end(arguments);
	built->row.cells[column] = built->texts[column];
}

static void put_count(struct built_row *built, int column, double count, const char *unit)
{
	if (!isnan(count))
		put(built, column, "%.0f%s", count, unit);
}

static void put_cpu_time(struct built_row *built, int column, const json_t *time)
{
	double seconds = number(time, "seconds") + fmax(number(time, "microseconds"), 0) / 1e6;

	if (!isnan(seconds))
		put(built, column, "%.6fs", seconds);
}

static double resource(const json_t *object, const char *key, const char *type, const char *name)
{
	each_item (tres, json_at(object, key))
		if (!strcmp(word(tres, "type") ?: "", type) &&
		    !strcmp(word(tres, "name") ?: "", name) && json_number_at(tres, "count") >= 0)
			return json_number_at(tres, "count");
	return NAN;
}

static void put_resources(struct built_row *built, int column, const json_t *object,
			  const char *key)
{
	static const char *const kinds[][3] = {{"cpu", "", "cpu"},
					       {"mem", "", "mem"},
					       {"node", "", "node"},
					       {"gres", "gpu", "gres/gpu"}};
	char list[sizeof(built->texts[0])] = "";

	for (size_t i = 0; i < COUNT_OF(kinds); i++) {
		double count = resource(object, key, kinds[i][0], kinds[i][1]);

		if (count < 1e15)
			snprintf(strchr(list, '\0'), sizeof(list) - strlen(list), "%s=%.0f,",
				 kinds[i][2], count);
	}
	put(built, column, "%s", list);
}

static void put_common(struct built_row *built, const json_t *object, const json_t *job)
{
	built->row.cells[SACCT_CLUSTER] = word(job, "cluster");
	built->row.cells[SACCT_STATE] = word(object, "state.current") ?: word(object, "state");
	built->row.cells[SACCT_SUBMIT_LINE] = word(object, "submit_line");
	put_count(built, SACCT_ELAPSED_RAW, number(object, "time.elapsed"), "");
	put_count(built, SACCT_START, number(object, "time.start") ?: NAN, "");
	put_cpu_time(built, SACCT_TOTAL_CPU, json_at(object, "time.total"));
	put_cpu_time(built, SACCT_USER_CPU, json_at(object, "time.user"));
	put_cpu_time(built, SACCT_SYSTEM_CPU, json_at(object, "time.system"));
	put_resources(built, SACCT_ALLOC_TRES, object, "tres.allocated");
}

/* Up to v0.0.39, every status that a job exited with reads 0. */
static void put_exit_code(struct built_row *built, const json_t *job)
{
	double signal = either(number(job, "exit_code.signal.id"),
			       number(job, "exit_code.signal.signal_id"));
	double status = number(job, "exit_code.return_code");

	if (signal > 0)
		put(built, SACCT_EXIT_CODE, "0:%.0f", signal);
	else if (status > 0 ||
		 (status == 0 && strcmp(built->row.cells[SACCT_STATE] ?: "", "FAILED") != 0))
		put(built, SACCT_EXIT_CODE, "%.0f:0", status);
}

static void put_job_id(struct built_row *built, const json_t *job)
{
	if (number(job, "array.job_id") > 0 && number(job, "array.task_id") >= 0)
		put(built, SACCT_JOB_ID, "%.0f_%.0f", number(job, "array.job_id"),
		    number(job, "array.task_id"));
	else if (number(job, "het.job_id") > 0 && number(job, "het.job_offset") >= 0)
		put(built, SACCT_JOB_ID, "%.0f+%.0f", number(job, "het.job_id"),
		    number(job, "het.job_offset"));
	else
		put_count(built, SACCT_JOB_ID, number(job, "job_id"), "");
}

/* It has been 0, "batch", {"step_id": "batch"} and "12.batch". */
static void put_step_id(struct built_row *built, const char *job_id, const json_t *step)
{
	const char *key = json_at(step, "step.id.step_id") ? "step.id.step_id" : "step.id";
	const char *text = word(step, key);

	if (text)
		put(built, SACCT_JOB_ID, "%s.%s", job_id,
		    strchr(text, '.') ? strchr(text, '.') + 1 : text);
	else
		put(built, SACCT_JOB_ID, "%s.%.0f", job_id, fmax(number(step, key), 0));
}

static bool take_step(const json_t *step, const json_t *job, const char *job_id,
		      struct import_state *import, struct error *why)
{
	struct built_row built = {.row = {.importer = &sacct_importer, .error = why}};
	/* What Slurm calls requested here is what it calls TRESUsageIn elsewhere. */
	double total_bytes = resource(step, "tres.requested.total", "mem", "");

	put_step_id(&built, job_id, step);
	put_common(&built, step, job);
	built.row.cells[SACCT_JOB_NAME] = word(step, "step.name");
	put_count(&built, SACCT_N_NODES, number(step, "nodes.count"), "");
	put_count(&built, SACCT_N_TASKS, number(step, "tasks.count"), "");
	put_count(&built, SACCT_MAX_RSS, resource(step, "tres.requested.max", "mem", ""), "");
	if (total_bytes > 0)
		put(&built, SACCT_USAGE_TOTAL, "mem=%.0f", total_bytes);
	sacct_importer.take(&built.row, import);
	return !built.row.is_invalid;
}

bool sacct_take_json(const json_t *job, struct import_state *import, struct error *why)
{
	struct built_row built = {.row = {.importer = &sacct_importer, .error = why}};
	bool is_valid = true;

	put_job_id(&built, job);
	put_common(&built, job, job);
	put_exit_code(&built, job);
	built.row.cells[SACCT_JOB_NAME] = word(job, "name");
	built.row.cells[SACCT_USER] = word(job, "user") ?: word(job, "association.user");
	built.row.cells[SACCT_PARTITION] = word(job, "partition");
	built.row.cells[SACCT_COMMENT] = word(job, "comment.job");
	put_count(&built, SACCT_ALLOC_NODES, number(job, "allocation_nodes") ?: NAN, "");
	put_count(&built, SACCT_REQ_CPUS, number(job, "required.CPUs"), "");
	put_count(&built, SACCT_REQ_MEM, number(job, "required.memory_per_node") ?: NAN, "Mn");
	put_count(&built, SACCT_REQ_MEM, number(job, "required.memory_per_cpu") ?: NAN, "Mc");
	put_count(&built, SACCT_TIME_LIMIT_RAW, number(job, "time.limit"), "");
	put_resources(&built, SACCT_REQ_TRES, job, "tres.requested");
	sacct_importer.take(&built.row, import);
	if (built.row.is_invalid)
		return false;
	each_item (step, json_object_get(job, "steps"))
		is_valid &= take_step(step, job, built.row.cells[SACCT_JOB_ID], import, why);
	return is_valid;
}
