#include "host/schedulers/slurm_accounting.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>

#include "base/quantity.h"
#include "base/text.h"
#include "base/text_index.h"
#include "base/text_list.h"
#include "base/tool.h"
#include "base/units.h"
#include "host/schedulers/sacct_steps.h"
#include "host/schedulers/sacct_values.h"

#define DEFAULT_TIMEOUT_S 15
/* sacct takes the time 0 for "not given", and then starts at midnight. */
#define EARLIEST_S 86400
/* A step that ran for longer, and has no CPU time at all, was not measured. */
#define LONGEST_UNMEASURED_S 2
/* slurmdbd makes one SQL condition of each. */
#define MAX_IDS_AT_ONCE 500
#define NO_ACCOUNTS                                                                                \
	NAME_LIST("accounting storage is disabled", "Could not establish a configuration source")

/* Every Slurm since 18.08 has these fields. */
#define FORMAT                                                                                     \
	"JobIDRaw,JobID,Cluster,User,Account,Partition,QOS,NodeList,State,ExitCode,Start,End,"     \
	"ElapsedRaw,Timelimit,NNodes,AllocCPUS,NTasks,AllocTRES,TotalCPU,MaxRSS,TRESUsageInTot,"   \
	"JobName"

enum field {
	FIELD_RAW_ID,
	FIELD_ID,
	FIELD_CLUSTER,
	FIELD_USER,
	FIELD_ACCOUNT,
	FIELD_PARTITION,
	FIELD_QOS,
	FIELD_NODE_LIST,
	FIELD_STATE,
	FIELD_EXIT_CODE,
	FIELD_START,
	FIELD_END,
	FIELD_ELAPSED,
	FIELD_TIME_LIMIT,
	FIELD_NODES,
	FIELD_CPUS,
	FIELD_TASKS,
	FIELD_ALLOCATED,
	FIELD_TOTAL_CPU,
	FIELD_MAX_RSS,
	FIELD_USAGE,
	FIELD_NAME,
	FIELD_COUNT,
};

struct sacct_line {
	char *cells[FIELD_COUNT];
};

/* A job's line comes before those of its steps. */
struct open_job {
	struct sacct_job job;
	sacct_step_list steps;
	bool has_unmeasured_step;
};

static const char *program(void)
{
	const char *given = getenv("WHORL_SACCT");

	return given && *given ? given : "sacct";
}

bool sacct_is_present(void)
{
	if (strchr(program(), '/'))
		return true;

	AUTO_FREE char *path = strcmp(program(), "off") != 0 ? tool_find(program()) : NULL;

	return path;
}

static void add_time(text_list *command, const char *option, double unix_s)
{
	char text[UNITS_TEXT_BYTES];

	strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%S",
		 gmtime_r(&(time_t){fmin(fmax(unix_s, EARLIEST_S), 0x1p33)}, &(struct tm){0}));
	text_list_printf(command, "%s=%s", option, text);
}

/* sacct reads and prints local time, which is ambiguous when the clocks go back. */
static text_list command_for(const struct sacct_query *query, const char *ids,
			     const char *delimiter)
{
	text_list command = text_list_of(
		NAME_LIST("env", "-u", "SLURM_CLUSTERS", "-u", "SACCT_FEDERATION", "TZ=UTC0",
			  "SLURM_TIME_FORMAT=%s", "LC_ALL=C", program(), "--local", "--duplicates",
			  "--noheader", "--parsable", "--noconvert"));

	text_list_add(&command, "--format=" FORMAT);
	text_list_printf(&command, "--delimiter=%s", delimiter);
	if (query->user == EVERY_USER)
		text_list_add(&command, "--allusers");
	else
		text_list_printf(&command, "--user=%u", query->user);
	if (ids)
		text_list_printf(&command, "--jobs=%s", ids);
	add_time(&command, "--starttime", query->since_s);
	if (!isnan(query->until_s))
		add_time(&command, "--endtime", query->until_s);
	return command;
}

static bool explain_failure(double timeout_s, struct error *error)
{
	AUTO_FREE char *said = alloc_string(error->cause);
	const char *last = strstr(said, ": ") ? strstr(said, ": ") + 2 : "it failed";

	if (error->number == ETIMEDOUT) {
		error_set(error, "sacct did not answer within %s", SECONDS_TEXT(timeout_s));
		return error_remedy(error,
				    "Set WHORL_SACCT_TIMEOUT to wait longer, or WHORL_SACCT=off.");
	}
	/* It repeats one failure at each level of its library. */
	for (const char *next; (next = strstr(last, "error: "));)
		last = next + strlen("error: ");
	for (char *end = said + strlen(said); end > said && end[-1] == ' ';)
		*--end = '\0';
	error_set(error, "sacct failed: %s", last);
	return error_remedy(error, "Set WHORL_SACCT=off to do without Slurm's accounting.");
}

static char *run_sacct(const struct sacct_query *query, const char *ids, const char *delimiter,
		       struct error *error)
{
	AUTO_TEXT_LIST text_list command = command_for(query, ids, delimiter);
	AUTO_FREE char **words = text_list_vector(&command);
	AUTO_FREE char *output = NULL;
	double given_s = quantity_seconds(getenv("WHORL_SACCT_TIMEOUT") ?: "", 1);
	double timeout_s = given_s > 0 ? given_s : DEFAULT_TIMEOUT_S;

	if (tool_run(&(struct tool){words, .answer = &output, .timeout_s = timeout_s}, error))
		return TAKE(output);

	bool has_no_accounts = text_has_any(error->cause, NO_ACCOUNTS);

	explain_failure(timeout_s, error);
	error->number = has_no_accounts ? ENODEV : 0;
	return NULL;
}

/* The delimiter ends every cell, so a newline in a cell is only text. Returns the next line. */
static char *split_line(char *text, const char *delimiter, struct sacct_line *line)
{
	for (int i = 0; i < FIELD_COUNT; i++) {
		char *end = strstr(text, delimiter);

		if (!end)
			return NULL;
		*end = '\0';
		line->cells[i] = text;
		text = end + strlen(delimiter);
	}
	return *text == '\n' ? text + 1 : NULL;
}

static const char *text_or_null(const char *cell)
{
	return *cell ? cell : NULL;
}

static double resource(const char *list, const char *name,
		       double (*parse)(const char *text, double unit), double unit)
{
	AUTO_FREE char *value = sacct_resource_text(list, name);

	return value ? parse(value, unit) : NAN;
}

static struct sacct_job job_of(char *const cells[])
{
	double nodes = quantity_count(cells[FIELD_NODES]);

	/* As in "CANCELLED by 1000". */
	cells[FIELD_STATE][strcspn(cells[FIELD_STATE], " ")] = '\0';
	return (struct sacct_job){
		.cluster = cells[FIELD_CLUSTER],
		.raw_id = cells[FIELD_RAW_ID],
		.id = cells[FIELD_ID],
		.name = text_or_null(cells[FIELD_NAME]),
		.user = text_or_null(cells[FIELD_USER]),
		.account = text_or_null(cells[FIELD_ACCOUNT]),
		.partition = text_or_null(cells[FIELD_PARTITION]),
		.qos = text_or_null(cells[FIELD_QOS]),
		.node_list = text_or_null(cells[FIELD_NODE_LIST]),
		.state = cells[FIELD_STATE],
		.start_s = quantity_number(cells[FIELD_START]),
		.end_s = quantity_number(cells[FIELD_END]),
		.wall_s = quantity_number(cells[FIELD_ELAPSED]),
		.time_limit_s = quantity_seconds(cells[FIELD_TIME_LIMIT], 60),
		.exit_code = sacct_parse_exit_code(cells[FIELD_EXIT_CODE], &(bool){0}),
		.nodes = nodes,
		.cpus = quantity_count(cells[FIELD_CPUS]),
		.node_bytes =
			resource(cells[FIELD_ALLOCATED], "mem", quantity_bytes, MIB) / nodes ?: NAN,
	};
}

static void add_step(struct open_job *open, char *const cells[], const char *name)
{
	bool is_extern = !strcmp(name, "extern");
	struct sacct_step step = {
		.spans_job = text_is_in(name, SACCT_OWN_STEPS),
		.start_s = quantity_number(cells[FIELD_START]),
		.elapsed_s = quantity_number(cells[FIELD_ELAPSED]),
		.nodes = quantity_count(cells[FIELD_NODES]),
		.tasks = quantity_count(cells[FIELD_TASKS]),
		.cpus = quantity_count(cells[FIELD_CPUS]),
		.task_peak_bytes = quantity_bytes(cells[FIELD_MAX_RSS], 1) ?: NAN,
		.all_peaks_bytes = resource(cells[FIELD_USAGE], "mem", quantity_bytes, 1),
	};
	/* TotalCPU lacks the children of a task that was killed. The sampled usage has them. */
	double cpu_s = fmax(quantity_seconds(cells[FIELD_TOTAL_CPU], 1),
			    resource(cells[FIELD_USAGE], "cpu", quantity_seconds, 1));

	if (step.spans_job)
		step.tasks = step.nodes = 1;
	array_push(&open->steps, step);
	open->job.steps += !is_extern;
	open->job.cpu_s += fmax(cpu_s, 0);
	open->job.has_step_out_of_memory |= !strcmp(cells[FIELD_STATE], "OUT_OF_MEMORY");
	/* Slurm stores a step's usage when it ends. What users start by ssh is in the extern step.
	 */
	open->has_unmeasured_step |=
		isnan(quantity_number(cells[FIELD_END])) ||
		(!is_extern && !(cpu_s > 0) && step.elapsed_s > LONGEST_UNMEASURED_S);
}

static double peak_of(const struct open_job *open)
{
	struct node_peak peak =
		steps_node_peak(&open->steps, open->job.wall_s, open->job.node_bytes);

	if (open->has_unmeasured_step)
		return NAN;
	if (!open->job.steps && !(open->job.cpu_s > 1))
		return fmax(peak.bytes, 0);
	return peak.kind == PEAK_AT_LEAST || steps_are_brief(&open->steps, open->job.wall_s)
		       ? NAN
		       : peak.bytes;
}

/* A job that is pending, or was cancelled while it was, has no nodes. */
static bool has_started(const struct sacct_job *job)
{
	return job->raw_id && job->start_s > 0 && job->wall_s >= 0 && job->node_list &&
	       strcmp(job->node_list, "None assigned") != 0 && strcmp(job->state, "PENDING") != 0;
}

static void close_job(struct open_job *open, sacct_visitor *visit, void *context)
{
	struct sacct_job *job = &open->job;

	if (has_started(job)) {
		job->peak_bytes = peak_of(open);
		if (open->has_unmeasured_step || (job->steps && !job->cpu_s))
			job->cpu_s = NAN;
		if (isnan(job->end_s))
			job->exit_code = NAN;
		visit(job, context);
	}
	array_free(&open->steps);
	*open = (struct open_job){0};
}

static void take_line(struct open_job *open, char *const cells[], sacct_visitor *visit,
		      void *context)
{
	char *step = cells[FIELD_RAW_ID];
	const char *raw_id = strsep(&step, ".");

	if (!step) {
		close_job(open, visit, context);
		open->job = job_of(cells);
	} else if (open->job.raw_id && !strcmp(raw_id, open->job.raw_id)) {
		add_step(open, cells, step);
	}
}

/* Overwrites the output. With no visitor, it only checks the form. */
static bool parse_output(char *output, const char *delimiter, sacct_visitor *visit, void *context,
			 struct error *error)
{
	ARRAY(struct sacct_line) lines = {0};
	struct open_job open = {0};

	while (output && *output)
		output = split_line(output, delimiter, array_push(&lines, {0}));
	if (output && visit)
		array_each (line, &lines)
			take_line(&open, line->cells, visit, context);
	close_job(&open, visit, context);
	array_free(&lines);
	return output || error_set(error, "sacct printed other columns than whorl asked for");
}

/*
 * sacct leaves out the steps that ran outside the period, so a job that reaches beyond it would
 * look idle. Such jobs are asked for again, by their ids.
 */
struct sacct_reading {
	const struct sacct_query *query;
	struct text_index clipped; /* by key_of() */
	text_list ids;
	double since_s; /* the earliest start of those */
	bool is_second; /* whether the output is that of a second query */
	struct text_index visited;
	sacct_visitor *visit;
	void *context;
};

static void reading_free(struct sacct_reading *reading)
{
	text_index_free(&reading->clipped);
	text_index_free(&reading->visited);
	text_list_free(&reading->ids);
}

static char *key_of(const struct sacct_job *job)
{
	return alloc_printf("%s %.0f", job->raw_id, job->start_s);
}

static void note_if_clipped(const struct sacct_job *job, void *context)
{
	struct sacct_reading *reading = context;
	double until_s = reading->query->until_s;
	bool ends_later = !isnan(until_s) && !(job->end_s <= until_s);

	if (!(job->start_s < reading->query->since_s) && !ends_later)
		return;

	AUTO_FREE char *key = key_of(job);

	text_index_add(&reading->clipped, key);
	text_list_add(&reading->ids, job->raw_id);
	reading->since_s = fmin(reading->since_s, job->start_s);
}

/* An id also selects the job's other attempts, and the other tasks of its array. */
static void visit_once(const struct sacct_job *job, void *context)
{
	struct sacct_reading *reading = context;
	AUTO_FREE char *key = key_of(job);
	size_t count = reading->visited.count;

	if (text_index_has(&reading->clipped, key) == reading->is_second &&
	    (!reading->is_second || text_index_add(&reading->visited, key) == count))
		reading->visit(job, reading->context);
}

static char *join_ids(const text_list *ids, size_t first)
{
	char *text;
	size_t size;
	FILE *stream = alloc_checked(open_memstream(&text, &size));

	for (size_t i = first; i < ids->count && i < first + MAX_IDS_AT_ONCE; i++)
		fprintf(stream, "%s%s", i > first ? "," : "", ids->items[i]);
	fclose(stream);
	return text;
}

/* Adds sacct's output to `outputs`, if it can be parsed. */
static bool ask(const struct sacct_query *query, const char *ids, const char *delimiter,
		struct sacct_reading *reading, text_list *outputs, struct error *error)
{
	char *output = run_sacct(query, ids, delimiter, error);
	AUTO_FREE char *copy = alloc_string(output);

	if (!output)
		return false;
	array_push(outputs, {output});
	return parse_output(copy, delimiter, ids ? NULL : note_if_clipped, reading, error);
}

bool sacct_each_job(const struct sacct_query *query, sacct_visitor *visit, void *context,
		    struct error *error)
{
	CLEANUP(reading_free)
	struct sacct_reading reading = {query, .since_s = NAN, .visit = visit, .context = context};
	AUTO_TEXT_LIST text_list outputs = {0};
	uint64_t random;

	/* sacct escapes nothing, so only a delimiter that no user can foresee is safe. */
	if (getrandom(&random, sizeof(random), 0) != sizeof(random))
		return error_system(error, "cannot get random bytes");

	AUTO_FREE char *delimiter = alloc_printf("|%012" PRIx64, random >> 16);

	if (!ask(query, NULL, delimiter, &reading, &outputs, error))
		return false;
	for (size_t first = 0; first < reading.ids.count; first += MAX_IDS_AT_ONCE) {
		AUTO_FREE char *ids = join_ids(&reading.ids, first);

		if (!ask(&(struct sacct_query){reading.since_s - 1, NAN, query->user}, ids,
			 delimiter, &reading, &outputs, error))
			return false;
	}
	array_each (output, &outputs) {
		reading.is_second = output > outputs.items;
		parse_output(*output, delimiter, visit_once, &reading, error);
	}
	return true;
}
