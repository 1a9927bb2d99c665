/* Nextflow's trace file, which has a row for each attempt at a task. */
#include <string.h>

#include "formats/import/importer.h"

/* Nextflow's wrapper samples a task's memory once a second at first. */
#define SHORTEST_SAMPLED_S 2
#define MILLISECOND_S 1e-3
/* Nextflow has the scheduler send SIGUSR2 shortly before the time limit. */
#define EXIT_WARNED 140
#define EXIT_KILLED 137

enum {
	TASK_ID,
	HASH,
	NAME,
	PROCESS,
	STATUS,
	EXIT,
	REALTIME,
	DURATION,
	CPU_PERCENT,
	PEAK_RSS,
	READ_BYTES,
	WRITE_BYTES,
	CPUS,
	MEMORY,
	TIME,
	QUEUE,
	CPU_MODEL,
};

static const struct state_word states[] = {
	{"COMPLETED", JOB_COMPLETED}, {"CACHED", JOB_COMPLETED},
	{"FAILED", JOB_FAILED},	      {"ABORTED", JOB_CANCELLED},
	{"RUNNING", JOB_RUNNING},     {"SUBMITTED", JOB_RUNNING},
	{"NEW", JOB_RUNNING},	      {0},
};

static const struct column_content contents[] = {
	{"status", CONTENT_STATE},
	{"name", CONTENT_TAGGED_NAME},
	{"@(script|env)", CONTENT_SCRIPT},
	{"@(tag|workdir|scratch|cpumodel)", CONTENT_TEXT},
	{"@(module|queue)", CONTENT_LIST},
	{"@(submit|start|complete)", CONTENT_DATE},
	{"@(taskid|exit|duration|realtime|%*|*rss|*vmem|?char|sysc?|*bytes|attempt|cpus|memory|"
	 "disk|time|*ctxt)",
	 CONTENT_FIGURE},
	{0},
};

/* A task is named "PROCESS (TAG)". */
static char *process_of(const struct row *row)
{
	const char *name = row->cells[NAME], *tag = name ? strstr(name, " (") : NULL;

	if (row->cells[PROCESS] || !tag)
		return alloc_string(row->cells[PROCESS] ?: name);
	return alloc_copy(name, tag - name);
}

/* A killed task has no realtime. Its duration also includes the time in the queue. */
static double wall_s(struct row *row, double exit_code)
{
	double own_s = row_seconds(row, REALTIME, MILLISECOND_S);

	if (!isnan(own_s) || (exit_code != EXIT_WARNED && exit_code != EXIT_KILLED))
		return own_s;

	double duration_s = row_seconds(row, DURATION, MILLISECOND_S);

	if (exit_code == EXIT_KILLED && isnan(duration_s))
		return NAN;
	return fmin(duration_s, row_seconds(row, TIME, MILLISECOND_S) ?: NAN);
}

static void take(struct row *row, struct import_state *import)
{
	struct accounting_record run = accounting_record_new(nextflow_importer.name);

	run.exit_code = row_count(row, EXIT);
	run.wall_s = wall_s(row, run.exit_code);
	if (isnan(run.wall_s)) {
		import->records->unstarted += !row->is_invalid;
		return;
	}
	if (!row->cells[NAME] && !row->cells[PROCESS] && !row->is_invalid) {
		row->is_invalid = true;
		error_set(row->error, "the task has no name");
		error_remedy(row->error, "If the row is a total, remove it.");
	}
	run.id = alloc_string(row->cells[HASH] ?: row->cells[TASK_ID]);
	run.name = process_of(row);
	run.partition = alloc_string(row->cells[QUEUE]);
	run.cpu_model = alloc_string(row->cells[CPU_MODEL]);
	run.state = row_state(row, STATUS);
	if (run.state == JOB_FAILED && run.exit_code == EXIT_WARNED)
		run.state = JOB_TIMED_OUT;
	/* Nextflow writes INT_MAX for an exit status that it never saw. */
	if (run.exit_code > 255)
		run.exit_code = NAN;
	run.nodes = 1;
	run.cores_busy = row_percent(row, CPU_PERCENT) / 100;
	/* A task that ended before the first sample has 0. */
	run.peak_bytes = run.node_peak_bytes = row_bytes(row, PEAK_RSS) ?: NAN;
	if (!run.cores_busy && isnan(run.peak_bytes))
		run.cores_busy = NAN;
	run.peak_is_lower_bound = run.wall_s < SHORTEST_SAMPLED_S;
	run.read_bytes = row_bytes(row, READ_BYTES);
	run.write_bytes = row_bytes(row, WRITE_BYTES);
	run.requested_cpus = row_count(row, CPUS) ?: NAN;
	run.requested_bytes = row_bytes(row, MEMORY) ?: NAN;
	run.time_limit_s = row_seconds(row, TIME, MILLISECOND_S) ?: NAN;
	if (row->is_invalid)
		accounting_record_free(&run);
	else
		array_push(&import->records->runs, run);
}

const struct importer nextflow_importer = {
	.name = "nextflow",
	.columns = {[TASK_ID] = "task_id",
		    [HASH] = "hash",
		    [NAME] = "name",
		    [PROCESS] = "process",
		    [STATUS] = "status",
		    [EXIT] = "exit",
		    [REALTIME] = "realtime",
		    [DURATION] = "duration",
		    [CPU_PERCENT] = "%cpu",
		    [PEAK_RSS] = "peak_rss",
		    [READ_BYTES] = "read_bytes",
		    [WRITE_BYTES] = "write_bytes",
		    [CPUS] = "cpus",
		    [MEMORY] = "memory",
		    [TIME] = "time",
		    [QUEUE] = "queue",
		    [CPU_MODEL] = "cpu_model"},
	.contents = contents,
	.states = states,
	.name_column = NAME,
	.identity_columns = COLUMN_BIT(NAME) | COLUMN_BIT(PROCESS),
	.time_columns = COLUMN_BIT(REALTIME),
	.how_to_write = "Set trace.fields = 'hash,name,status,exit,realtime,%cpu,peak_rss,cpus,"
			"memory,time' in nextflow.config.",
	.take = take,
};
