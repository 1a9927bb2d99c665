/* The output of `sacct -P`: a row for each job, and one with its use for each step of it. */
#include <string.h>
#include <time.h>

#include "base/quantity.h"
#include "base/text.h"
#include "base/units.h"
#include "formats/import/importer.h"
#include "formats/import/sacct_steps.h"

/* Some releases print a request for each CPU as one for each node, with this flag still in it. */
#define PER_CPU_FLAG_BYTES (0x80000000U * MIB)
/* Slurm looks at a task's memory every 30 s, unless the site says otherwise. */
#define SHORTEST_WATCHED_S 60
#define SMALLEST_PEAK_BYTES 4096
/* mpirun starts one of these on each node, and Slurm does not see its ranks as tasks. */
#define MPI_DAEMONS                                                                                \
	NAME_LIST("orted", "prted", "hydra_pmi_proxy", "hydra_bstrap_proxy", "pmi_proxy")

enum {
	JOB_ID,
	JOB_ID_RAW,
	CLUSTER,
	JOB_NAME,
	USER,
	PARTITION,
	STATE,
	EXIT_CODE,
	ELAPSED,
	ELAPSED_RAW,
	START,
	END,
	N_NODES,
	ALLOC_NODES,
	N_CPUS,
	ALLOC_CPUS,
	REQ_CPUS,
	N_TASKS,
	REQ_MEM,
	ALLOC_TRES,
	REQ_TRES,
	TIME_LIMIT,
	TIME_LIMIT_RAW,
	TOTAL_CPU,
	USER_CPU,
	SYSTEM_CPU,
	MAX_RSS,
};

static const struct state_word states[] = {
	{"COMPLETED", JOB_COMPLETED},
	{"FAILED", JOB_FAILED},
	{"SPECIAL_EXIT", JOB_FAILED},
	{"TIMEOUT", JOB_TIMED_OUT},
	{"OUT_OF_MEMORY", JOB_OUT_OF_MEMORY},
	{"CANCELLED", JOB_CANCELLED},
	{"DEADLINE", JOB_CANCELLED},
	{"PREEMPTED", JOB_CANCELLED},
	{"REQUEUED", JOB_CANCELLED},
	{"REVOKED", JOB_CANCELLED},
	{"NODE_FAIL", JOB_CANCELLED},
	{"BOOT_FAIL", JOB_CANCELLED},
	{"RUNNING", JOB_RUNNING},
	{"COMPLETING", JOB_RUNNING},
	{"RESIZING", JOB_RUNNING},
	{"SUSPENDED", JOB_RUNNING},
	{"PENDING", JOB_RUNNING},
	{0},
};

struct slurm_job {
	char key[96];
	size_t order;
	bool has_row, is_unstarted, has_timed_step, has_step_out_of_memory;
	bool has_batch_step, has_launcher_step;
	double last_step, last_failed_step; /* their numbers, from 1 */
	struct past_run run;
	double cpu_s, step_cpu_s;
	step_list steps;
};

static bool says(const struct row *row, int column, const char *const words[])
{
	for (; row->cells[column] && *words; words++)
		if (!strcasecmp(row->cells[column], *words))
			return true;
	return false;
}

/* The zone is not given, so only differences mean anything. */
static double read_moment_s(const char *cell)
{
	static const char *const forms[] = {"%Y-%m-%dT%T", "%Y-%m-%d %T", "%Y/%m/%d %T",
					    "%d.%m.%Y %T"};

	for (size_t i = 0; i < COUNT_OF(forms); i++) {
		struct tm parts = {0};
		const char *rest = strptime(cell, forms[i], &parts);

		if (rest && !*rest)
			return timegm(&parts);
	}
	/* A smaller number is a spreadsheet's count of days. */
	return quantity_count(cell) > 1e8 ? quantity_count(cell) : NAN;
}

static double moment_s(struct row *row, int column)
{
	if (says(row, column, NAME_LIST("Unknown", "None")))
		return NAN;
	return row_checked(row, column, read_moment_s(row->cells[column] ?: ""),
			   "2026-01-31T14:05:00");
}

static double elapsed_s(struct row *row)
{
	double given_s = either(row_seconds(row, ELAPSED_RAW, 1), row_seconds(row, ELAPSED, NAN));

	if (!isnan(given_s))
		return given_s;

	double between_s = moment_s(row, END) - moment_s(row, START);

	return between_s >= 0 ? between_s : NAN;
}

/* Of a list such as "cpu=8,mem=24000M,node=1". */
static double resource(struct row *row, int column, const char *name)
{
	AUTO_FREE char *list = alloc_string(row->cells[column]);

	for (char *rest = list, *item; (item = strsep(&rest, ","));) {
		const char *key = strsep(&item, "=");

		if (item && !strcasecmp(key, name))
			return row_checked(row, column,
					   quantity_bytes(item, strcmp(name, "mem") ? 1 : MIB),
					   "cpu=8,mem=24000M,node=1");
	}
	return NAN;
}

static double node_count(struct row *row)
{
	return either(either(row_count(row, N_NODES), row_count(row, ALLOC_NODES)),
		      resource(row, ALLOC_TRES, "node"));
}

static double cpu_count(struct row *row)
{
	return either(either(row_count(row, ALLOC_CPUS), row_count(row, N_CPUS)),
		      either(resource(row, ALLOC_TRES, "cpu"), row_count(row, REQ_CPUS)));
}

/* ReqMem is for each node or CPU where it ends in n or c. Since Slurm 21.08 it is for the job. */
static double requested_node_bytes(struct row *row, double nodes, double cpus)
{
	double whole = either(resource(row, ALLOC_TRES, "mem"), resource(row, REQ_TRES, "mem"));

	if (whole / nodes > 0 || !row->cells[REQ_MEM])
		return whole / nodes;

	AUTO_FREE char *text = alloc_string(row->cells[REQ_MEM]);
	char *last = text + strlen(text) - 1, scope = strchr("nNcC?", *last) ? *last : '\0';

	if (scope)
		*last = '\0';

	double bytes = row_checked(row, REQ_MEM, quantity_bytes(text, MIB), "4000M, 4Gn or 500Mc");

	if (bytes >= PER_CPU_FLAG_BYTES)
		return (bytes - PER_CPU_FLAG_BYTES) * cpus / nodes;
	if (scope == 'c' || scope == 'C')
		return bytes * cpus / nodes;
	return scope ? bytes : bytes / nodes;
}

static double time_limit_s(struct row *row)
{
	int column = row->cells[TIME_LIMIT] ? TIME_LIMIT : TIME_LIMIT_RAW;

	return says(row, column, NAME_LIST("UNLIMITED", "Partition_Limit", "INVALID"))
		       ? NAN
		       : row_seconds(row, column, 60);
}

/* "STATUS:SIGNAL" */
static double exit_code(struct row *row)
{
	unsigned status, signal = 0;

	if (!row->cells[EXIT_CODE] ||
	    sscanf(row->cells[EXIT_CODE], "%3u:%3u", &status, &signal) < 1)
		return row_checked(row, EXIT_CODE, NAN, "0:0");
	/* Running out of memory is given as signal 125. */
	return signal > 64 ? NAN : signal ? 128.0 + signal : status;
}

static double cpu_s(struct row *row)
{
	return either(row_seconds(row, TOTAL_CPU, NAN),
		      row_seconds(row, USER_CPU, NAN) + row_seconds(row, SYSTEM_CPU, NAN));
}

static void take_job(struct row *row, struct slurm_job *job)
{
	struct past_run *run = &job->run;
	struct past_figures *is = &run->is;

	job->has_row = true;
	/* Each component of a heterogeneous job has its own request. */
	run->name = strchr(run->id, '+')
			    ? alloc_printf("%s%s", row->cells[JOB_NAME] ?: "", strchr(run->id, '+'))
			    : alloc_string(row->cells[JOB_NAME]);
	run->user = alloc_string(row->cells[USER]);
	run->partition = alloc_string(row->cells[PARTITION]);
	run->state = row_state(row, STATE, states);
	is->wall_s = elapsed_s(row);
	job->is_unstarted =
		isnan(is->wall_s) ||
		(!is->wall_s && (run->state == JOB_RUNNING || run->state == JOB_CANCELLED));
	if (job->is_unstarted)
		return;
	is->exit_code = run->state == JOB_RUNNING ? NAN : exit_code(row);
	is->nodes = node_count(row) ?: NAN;
	is->requested_cpus = cpu_count(row) ?: NAN;
	is->requested_bytes = requested_node_bytes(row, is->nodes, is->requested_cpus) ?: NAN;
	is->requested_gpus =
		either(resource(row, ALLOC_TRES, "gres/gpu"), resource(row, REQ_TRES, "gres/gpu"));
	is->time_limit_s = time_limit_s(row) ?: NAN;
	/* Without a gathering plug-in, and with -X, these are 0. */
	job->cpu_s = cpu_s(row) ?: NAN;
	is->user_s = job->cpu_s > 0 ? row_seconds(row, USER_CPU, NAN) : NAN;
	is->system_s = job->cpu_s > 0 ? row_seconds(row, SYSTEM_CPU, NAN) : NAN;
}

/* No process is that small, so the number has lost its unit, as at the end of a cut file. */
static double task_peak_bytes(struct row *row)
{
	double bytes = row_bytes(row, MAX_RSS) ?: NAN;

	return bytes < SMALLEST_PEAK_BYTES ? row_checked(row, MAX_RSS, NAN, "1.5G, with its unit")
					   : bytes;
}

static void take_step(struct row *row, struct slurm_job *job, const char *name)
{
	struct step step = {
		.lasts_throughout = !strcasecmp(name, "batch") || !strcasecmp(name, "extern") ||
				    !strcasecmp(name, "interactive"),
		.start_s = NAN,
		.elapsed_s = elapsed_s(row),
		.nodes = node_count(row),
		.tasks = row_count(row, N_TASKS),
		.task_peak_bytes = task_peak_bytes(row),
	};

	enum job_state state = row_state(row, STATE, states);

	job->has_step_out_of_memory |= state == JOB_OUT_OF_MEMORY;
	job->step_cpu_s += fmax(cpu_s(row), 0);
	job->has_batch_step |= !strcasecmp(name, "batch");
	if (step.lasts_throughout) {
		step.tasks = step.nodes = 1;
	} else {
		job->last_step = fmax(job->last_step, atoi(name) + 1.0);
		if (state == JOB_FAILED)
			job->last_failed_step = fmax(job->last_failed_step, atoi(name) + 1.0);
		job->has_launcher_step |= says(row, JOB_NAME, MPI_DAEMONS);
		step.cpus = cpu_count(row);
		/* A step's start matters only beside another's. */
		step.start_s = job->has_timed_step ? moment_s(row, START)
						   : read_moment_s(row->cells[START] ?: "");
		job->has_timed_step = true;
	}
	array_push(&job->steps, step);
}

static void describe_memory(struct slurm_job *job)
{
	struct past_figures *is = &job->run.is;
	double watched_s = 0;

	array_each (step, &job->steps) {
		if (step->task_peak_bytes > 0 && !(step->task_peak_bytes <= is->task_peak_bytes))
			is->task_peak_bytes = step->task_peak_bytes;
		if (!step->lasts_throughout)
			watched_s = fmax(watched_s, step->elapsed_s);
	}
	is->node_peak_bytes = steps_node_peak_bytes(&job->steps, is->wall_s);
	/* One task's peak times all can be more than a job had that ran to its end. */
	if (job->run.state == JOB_COMPLETED && is->node_peak_bytes > is->requested_bytes)
		is->node_peak_bytes = fmax(is->requested_bytes, is->task_peak_bytes);
	/* A short step before a long script, such as `srun hostname`, says nothing of the rest. */
	if (watched_s < is->wall_s / 2)
		watched_s = is->wall_s;
	job->run.peak_is_lower_bound = watched_s < SHORTEST_WATCHED_S;
}

static double task_count(const struct slurm_job *job)
{
	if (!job->has_timed_step)
		return job->has_batch_step ? 1 : NAN;
	return job->has_launcher_step ? NAN : steps_most_tasks(&job->steps, job->run.is.wall_s);
}

static void close_job(struct slurm_job *job, struct past_runs *history)
{
	if (job->has_row && !job->is_unstarted) {
		job->run.is.cores_busy =
			either(job->cpu_s, job->step_cpu_s ?: NAN) / job->run.is.wall_s;
		/* A script that goes on after its step failed still ends as COMPLETED. */
		if (job->run.state == JOB_COMPLETED && job->last_step &&
		    job->last_failed_step == job->last_step)
			job->run.state = JOB_FAILED;
		if (job->has_step_out_of_memory)
			job->run.state = JOB_OUT_OF_MEMORY;
		job->run.is.tasks = task_count(job);
		describe_memory(job);
		array_push(&history->runs, job->run);
	} else {
		history->unstarted += job->has_row;
		history->strays += job->has_row ? 0 : job->steps.count;
		past_run_free(&job->run);
	}
	array_free(&job->steps);
}

static void open_job(struct slurm_job *job, const char *id, size_t order)
{
	struct slurm_job fresh = {.order = order, .run = past_run_new(sacct_importer.name)};

	memcpy(fresh.key, job->key, sizeof(fresh.key));
	fresh.run.id = alloc_string(id);
	*job = fresh;
}

static void take(struct row *row, struct map *jobs, struct past_runs *history)
{
	int id_column = row->cells[JOB_ID] ? JOB_ID : JOB_ID_RAW;
	AUTO_FREE char *id = alloc_string(row->cells[id_column] ?: "");
	char *step = id, key[sizeof(((struct slurm_job *)0)->key)] = "";

	strsep(&step, strchr(id, '[') ? "." : ".,");
	if (*id < '0' || *id > '9') {
		row->cells[id_column] = row->cells[id_column] ?: "";
		row_checked(row, id_column, NAN, "123, 123_4 or 123.batch");
		return;
	}
	snprintf(key, sizeof(key), "%.50s %.40s", id, row->cells[CLUSTER] ?: "");
	if (!jobs->count)
		*jobs = MAP_OF(struct slurm_job, key);

	struct slurm_job *job = map_obtain(jobs, key);
	/* Only a step has these. A spreadsheet makes 123 of step 123.0. */
	bool has_use = row->cells[N_TASKS] || row->cells[MAX_RSS];
	bool is_job = !step && !(job->has_row && has_use);

	/* A job that was requeued has a row for each time that it ran. */
	if (is_job && job->has_row)
		close_job(job, history);
	if (!job->run.source || (is_job && job->has_row))
		open_job(job, id, job->run.source ? job->order : jobs->count);
	if (is_job)
		take_job(row, job);
	if (step || has_use)
		take_step(row, job, step ?: "");
}

static int compare_orders(const void *a, const void *b)
{
	return ORDER((*(struct slurm_job *const *)a)->order,
		     (*(struct slurm_job *const *)b)->order);
}

static void finish(struct map *jobs, struct past_runs *history)
{
	item_list list = map_list(jobs);

	array_sort(&list, compare_orders);
	array_each (job, &list)
		close_job(*job, history);
	array_free(&list);
	map_clear(jobs);
}

const struct importer sacct_importer = {
	.name = "sacct",
	.columns = {[JOB_ID] = "JobID",
		    [JOB_ID_RAW] = "JobIDRaw",
		    [CLUSTER] = "Cluster",
		    [JOB_NAME] = "JobName",
		    [USER] = "User",
		    [PARTITION] = "Partition",
		    [STATE] = "State",
		    [EXIT_CODE] = "ExitCode",
		    [ELAPSED] = "Elapsed",
		    [ELAPSED_RAW] = "ElapsedRaw",
		    [START] = "Start",
		    [END] = "End",
		    [N_NODES] = "NNodes",
		    [ALLOC_NODES] = "AllocNodes",
		    [N_CPUS] = "NCPUS",
		    [ALLOC_CPUS] = "AllocCPUS",
		    [REQ_CPUS] = "ReqCPUS",
		    [N_TASKS] = "NTasks",
		    [REQ_MEM] = "ReqMem",
		    [ALLOC_TRES] = "AllocTRES",
		    [REQ_TRES] = "ReqTRES",
		    [TIME_LIMIT] = "Timelimit",
		    [TIME_LIMIT_RAW] = "TimelimitRaw",
		    [TOTAL_CPU] = "TotalCPU",
		    [USER_CPU] = "UserCPU",
		    [SYSTEM_CPU] = "SystemCPU",
		    [MAX_RSS] = "MaxRSS"},
	.name_column = JOB_NAME,
	.identity_columns = COLUMN_BIT(JOB_ID) | COLUMN_BIT(JOB_ID_RAW),
	.time_columns = COLUMN_BIT(ELAPSED) | COLUMN_BIT(ELAPSED_RAW) | COLUMN_BIT(END),
	.how_to_write =
		"Write it with:  sacct -P -o JobID,JobName,User,State,ExitCode,Start,Elapsed,"
		"NNodes,NTasks,AllocTRES,Timelimit,TotalCPU,MaxRSS",
	.take = take,
	.finish = finish,
};
