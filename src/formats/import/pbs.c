#include "formats/import/pbs.h"

#include <ctype.h>
#include <string.h>

#include "base/quantity.h"
#include "base/text_index.h"
#include "formats/import/cells.h"
#include "formats/import/importer.h"

#define SEARCHED_LINES 30
#define LONGEST_DATE 256
/* PBS adds this to the number of the signal that ended a job. */
#define SIGNALLED 256
#define SIGNALLED_BY_PBS (SIGNALLED + 15)
#define WORD_BYTES 8
#define SMALLEST_BYTES 4096
/* PBS samples a job's memory every 10 s at first, and then less and less often. */
#define SHORTEST_SAMPLED_S 60

enum {
	JOB_NAME,
	USER,
	QUEUE,
	OWNER,
	START,
	END,
	EXIT_STATUS,
	EXEC_HOST,
	NODE_COUNT,
	SLOTS,
	CPUS,
	GPUS,
	RANKS,
	MEMORY,
	MEMORY_EACH,
	TIME_LIMIT,
	USED_CPU,
	USED_MEMORY,
	USED_TIME,
};

static const struct importer keys = {
	.name = "pbs",
	.columns = {[JOB_NAME] = "jobname",
		    [USER] = "user",
		    [QUEUE] = "queue",
		    [OWNER] = "owner",
		    [START] = "start",
		    [END] = "end",
		    [EXIT_STATUS] = "Exit_status",
		    [EXEC_HOST] = "exec_host",
		    [NODE_COUNT] = "Resource_List.nodect",
		    [SLOTS] = "total_execution_slots",
		    [CPUS] = "Resource_List.ncpus",
		    [GPUS] = "Resource_List.ngpus",
		    [RANKS] = "Resource_List.mpiprocs",
		    [MEMORY] = "Resource_List.mem",
		    [MEMORY_EACH] = "Resource_List.pmem",
		    [TIME_LIMIT] = "Resource_List.walltime",
		    [USED_CPU] = "resources_used.cput",
		    [USED_MEMORY] = "resources_used.mem",
		    [USED_TIME] = "resources_used.walltime"},
};

/* The letter of the record type, or NULL. grep may have put a file's name first. */
static const char *type_of(struct text_span line)
{
	const char *sign = memchr(line.start, ';', line.end - line.start);

	if (!sign || sign - line.start < 3 || sign - line.start > LONGEST_DATE ||
	    line.end - sign < 4)
		return NULL;
	return sign[-3] == ':' && isdigit((unsigned char)sign[-1]) &&
			       isalpha((unsigned char)sign[1]) && sign[2] == ';' &&
			       memchr(sign + 3, ';', line.end - sign - 3)
		       ? sign + 1
		       : NULL;
}

bool pbs_is_log(const char *text)
{
	for (int i = 0; i < SEARCHED_LINES && *text; i++) {
		struct text_span line = span_take_line(&text);

		if (type_of(line) && (span_has(line, "=") || span_has(line, "license")))
			return true;
	}
	return false;
}

/* A value with a space in it is quoted, with ' if it has a " too. */
static void read_pairs(char *text, struct row *row)
{
	while (*(text += strspn(text, " \t"))) {
		char *key = text, *value = text + strcspn(text, "= \t");

		if (*value != '=') {
			text = value;
			continue;
		}
		*value++ = '\0';

		char *close = *value == '"' || *value == '\'' ? strchr(value + 1, *value) : NULL;

		value += close != NULL;
		text = close ?: value + strcspn(value, " \t");
		if (*text)
			*text++ = '\0';
		for (int column = 0; *value && keys.columns[column]; column++)
			if (!strcasecmp(key, keys.columns[column]))
				row->cells[column] = value;
	}
}

/* A size may be in words, as in 4mw. */
static double bytes(struct row *row, int column)
{
	AUTO_FREE char *text = alloc_string(row->cells[column] ?: " ");
	char *last = text + strlen(text) - 1;
	bool is_in_words = tolower((unsigned char)*last) == 'w';

	if (is_in_words)
		*last = 'b';

	double size = quantity_bytes(text, 1) * (is_in_words ? WORD_BYTES : 1);

	/* No job is that small, so the number has lost its unit, as in a truncated file. */
	return row_checked(row, column, size && size < SMALLEST_BYTES ? NAN : size, "2048kb or 4gb")
		       ?: NAN;
}

/* As in a/0*8+a/1*8+b/0*8, or Torque's a/0+a/1 and a/0-7,9. Several chunks may share a host. */
static void count_hosts(const char *list, double *hosts, double *slots)
{
	AUTO_FREE char *copy = alloc_string(list);
	AUTO_TEXT_INDEX struct text_index names = {0};

	*slots = 0;
	for (char *rest = copy, *item; (item = strsep(&rest, "+"));) {
		text_index_add(&names, strsep(&item, "/"));
		for (char *range; (range = strsep(&item, ","));) {
			unsigned long first = strtoul(range, &range, 10);

			*slots += *range == '*' ? strtoul(range + 1, NULL, 10)
				  : *range == '-'
					  ? fmax(strtoul(range + 1, NULL, 10) + 1.0 - first, 1)
					  : 1;
		}
	}
	*hosts = names.count ?: NAN;
	*slots = *slots > 0 && *slots < 1e9 ? *slots : NAN;
}

static double exit_status(struct row *row)
{
	const char *cell = row->cells[EXIT_STATUS] ?: "";
	double size = quantity_count(cell + (*cell == '-'));

	return row_checked(row, EXIT_STATUS, *cell == '-' ? -size : size, "0");
}

/* PBS and Torque use different negative codes. Only Torque logs an owner. */
static enum job_state state_of(const struct row *row, double status,
			       const struct accounting_record *run)
{
	bool is_torque = row->cells[OWNER];

	if (!status)
		return JOB_COMPLETED;
	if (is_torque ? status == -10 : status == -26 || status == -27)
		return JOB_OUT_OF_MEMORY;
	if (status == (is_torque ? -11 : -29) ||
	    (!(status > 0 && status < 128) && run->wall_s >= run->time_limit_s))
		return JOB_TIMED_OUT;
	if (status == SIGNALLED_BY_PBS)
		return run->peak_bytes > run->requested_bytes * run->nodes ? JOB_OUT_OF_MEMORY
									   : JOB_CANCELLED;
	return status < 0 ? JOB_CANCELLED : isnan(status) ? JOB_STATE_COUNT : JOB_FAILED;
}

/* Memory is logged for all nodes together. One node may have used all of it, up to its request. */
static void read_use(struct row *row, struct accounting_record *run)
{
	double slots;

	count_hosts(row->cells[EXEC_HOST], &run->nodes, &slots);
	run->nodes = either(run->nodes, either(row_count(row, NODE_COUNT) ?: NAN, 1));
	run->requested_cpus =
		either(either(row_count(row, SLOTS), slots), row_count(row, CPUS)) ?: NAN;
	if (!row->cells[OWNER])
		run->requested_cpus = either(row_count(row, CPUS) ?: NAN, run->requested_cpus);
	run->requested_gpus = row_count(row, GPUS) ?: NAN;
	run->tasks = either(row_count(row, RANKS) ?: NAN, run->nodes == 1 ? 1 : NAN);
	run->requested_bytes =
		either(bytes(row, MEMORY), bytes(row, MEMORY_EACH) * run->requested_cpus) /
		run->nodes;
	run->time_limit_s = row_seconds(row, TIME_LIMIT, 1) ?: NAN;
	run->cores_busy = (row_seconds(row, USED_CPU, 1) ?: NAN) / run->wall_s;
	run->peak_bytes = run->node_peak_bytes = bytes(row, USED_MEMORY);
	run->peak_is_lower_bound = run->wall_s < SHORTEST_SAMPLED_S;
	if (run->nodes > 1 && run->peak_bytes > 0) {
		run->node_peak_bytes = run->requested_bytes > 0
					       ? fmin(run->peak_bytes, run->requested_bytes)
					       : NAN;
		run->peak_is_upper_bound = !run->peak_is_lower_bound;
	}
}

/* Torque names the job 12[3] of an array NAME-3. */
static void strip_array_index(char *name, const char *id)
{
	const char *bracket = strchr(id, '[');
	char *dash = strrchr(name, '-');

	if (bracket && dash && dash[1] && !dash[1 + strspn(dash + 1, "0123456789")])
		*dash = '\0';
}

static bool take_record(char type, const char *id, char *pairs, struct import_state *import,
			struct error *why)
{
	struct row row = {.importer = &keys, .error = why};
	struct accounting_record run = accounting_record_new(keys.name);

	read_pairs(pairs, &row);

	double start_s = row_count(&row, START) ?: NAN, between_s = row_count(&row, END) - start_s;
	double status = exit_status(&row);

	run.wall_s = either(row_seconds(&row, USED_TIME, 1), between_s >= 0 ? between_s : NAN);
	read_use(&row, &run);
	if (row.is_invalid)
		return false;
	if (isnan(run.wall_s) && isnan(status) && type == 'E') {
		error_set(why, "the record of job %.40s has no Exit_status and no run time", id);
		return error_remedy(why,
				    "Complete the line or remove it. It may have been truncated.");
	}
	if (isnan(run.wall_s) || (status < 0 && !row.cells[USED_TIME])) {
		import->records->unstarted++;
		return true;
	}
	run.state = state_of(&row, status, &run);
	if (type == 'R' && run.state != JOB_OUT_OF_MEMORY && run.state != JOB_TIMED_OUT)
		run.state = JOB_CANCELLED;
	run.exit_code = status < 0 ? NAN : status > SIGNALLED ? fmod(status, 128) + 128 : status;
	run.id = alloc_string(id);
	run.name = alloc_string(row.cells[JOB_NAME]);
	if (run.name && row.cells[OWNER])
		strip_array_index(run.name, id);
	run.user = alloc_string(row.cells[USER]);
	run.partition = alloc_string(row.cells[QUEUE]);
	array_push(&import->records->runs, run);
	return true;
}

void pbs_import(struct import_state *import, const char *text)
{
	bool has_begun = false;

	for (size_t number = 1; *text; number++) {
		struct text_span line = span_take_line(&text);
		const char *type = type_of(line);
		struct error why;

		has_begun |= type != NULL;
		if (!type && has_begun && !span_is_empty_row(line, ";")) {
			error_set(&why, "it is not a record of the form DATE TIME;TYPE;ID;TEXT");
			error_remedy(&why, "Complete the line or remove it.");
			import_skip_row(import, number, &why);
		}
		/* A job ends with E, and an attempt that is run again with R. */
		if (!type || !strchr("ER", *type))
			continue;

		AUTO_FREE char *id = alloc_copy(type + 2, line.end - type - 2);
		char *pairs = id;

		strsep(&pairs, ";");
		/* An array's own record spans all its jobs. */
		if (!strstr(id, "[]") && !take_record(*type, id, pairs, import, &why))
			import_skip_row(import, number, &why);
	}
}
