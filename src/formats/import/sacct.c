/* Slurm's accounting records: a row for each job, and a row with the usage of each step. */
#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "formats/import/sacct_cells.h"
#include "formats/import/workflow_names.h"
#include "host/schedulers/sacct_steps.h"
#include "model/job_names.h"

/* mpirun starts one of these on each node, and Slurm does not see its ranks as tasks. */
#define MPI_DAEMONS                                                                                \
	NAME_LIST("orted", "prted", "hydra_pmi_proxy", "hydra_bstrap_proxy", "pmi_proxy")

struct slurm_job {
	char key[96];
	size_t order;
	bool has_row, is_unstarted, has_timed_step, has_step_out_of_memory;
	bool has_batch_step, has_launcher_step;
	bool is_lost, has_lost_step, has_truncated_peak; /* its own row was bad, or a step's */
	double last_step, last_failed_step;		 /* their numbers, from 1 */
	struct accounting_record run;
	double cpu_s, step_cpu_s, step_user_s, step_system_s;
	double script_cpus, bytes_if_one_node;
	sacct_step_list steps;
};

static void name_job(const struct row *row, struct accounting_record *run)
{
	const char *given = row->cells[SACCT_JOB_NAME], *prefix = row->truncated[SACCT_JOB_NAME];
	const char *component = strchr(run->id ?: "", '+');

	run->name = job_name_is_run_id(given ?: prefix)
			    ? workflow_rule_of_job(row->cells[SACCT_COMMENT],
						   row->cells[SACCT_SUBMIT_LINE])
			    : workflow_name_of_job(given);
	run->lacks_rule = !run->name && job_name_is_run_id(given);
	if (!run->name && prefix)
		run->name_prefix = alloc_copy(prefix, strlen(prefix) - 1);
	/* Each component of a heterogeneous job has its own request. */
	if (component && !run->name_prefix) {
		AUTO_FREE char *whole = run->name;

		run->name = alloc_printf("%s%s", whole ?: "", component);
	}
}

static void take_job(struct row *row, struct slurm_job *job)
{
	struct accounting_record *run = &job->run;

	job->has_row = true;
	name_job(row, run);
	run->user = alloc_string(row->cells[SACCT_USER]);
	run->partition = alloc_string(row->cells[SACCT_PARTITION]);
	run->state = row_state(row, SACCT_STATE);
	run->wall_s = sacct_elapsed_s(row);
	job->is_unstarted =
		isnan(run->wall_s) ||
		(!run->wall_s && (run->state == JOB_RUNNING || run->state == JOB_CANCELLED));
	if (job->is_unstarted)
		return;
	run->exit_code = run->state == JOB_RUNNING ? NAN : sacct_exit_code(row);
	run->nodes = sacct_node_count(row) ?: NAN;
	run->requested_cpus = sacct_cpu_count(row) ?: NAN;
	run->requested_bytes =
		sacct_requested_node_bytes(row, run->nodes, run->requested_cpus) ?: NAN;
	job->bytes_if_one_node =
		isnan(run->nodes) ? sacct_requested_node_bytes(row, 1, run->requested_cpus) ?: NAN
				  : NAN;
	run->requested_gpus = either(sacct_resource(row, SACCT_ALLOC_TRES, "gres/gpu"),
				     sacct_resource(row, SACCT_REQ_TRES, "gres/gpu"));
	run->time_limit_s = sacct_time_limit_s(row) ?: NAN;
	/* Without a jobacct_gather plug-in, and with -X, these are 0. */
	job->cpu_s = sacct_cpu_s(row) ?: NAN;
	run->user_s = job->cpu_s > 0 ? row_seconds(row, SACCT_USER_CPU, NAN) : NAN;
	run->system_s = job->cpu_s > 0 ? row_seconds(row, SACCT_SYSTEM_CPU, NAN) : NAN;
}

static void take_step(struct row *row, struct slurm_job *job, const char *name)
{
	struct sacct_step step = {
		.spans_job = !strcasecmp(name, "batch") || !strcasecmp(name, "extern") ||
			     !strcasecmp(name, "interactive"),
		.start_s = NAN,
		.elapsed_s = sacct_elapsed_s(row),
		.nodes = sacct_node_count(row),
		.tasks = row_count(row, SACCT_N_TASKS),
		.task_peak_bytes = sacct_task_peak_bytes(row),
	};

	enum job_state state = row_state(row, SACCT_STATE);

	/* Slurm sums and averages each task's peak. */
	step.all_peaks_bytes = either(sacct_resource(row, SACCT_USAGE_TOTAL, "mem"),
				      row_bytes(row, SACCT_AVE_RSS) * step.tasks);
	job->has_truncated_peak |= row->truncated[SACCT_MAX_RSS] && isnan(step.task_peak_bytes);
	job->has_step_out_of_memory |= state == JOB_OUT_OF_MEMORY;
	job->step_cpu_s +=
		row->truncated[SACCT_TOTAL_CPU] ? sacct_cpu_s(row) : fmax(sacct_cpu_s(row), 0);
	job->step_user_s += row_seconds(row, SACCT_USER_CPU, NAN);
	job->step_system_s += row_seconds(row, SACCT_SYSTEM_CPU, NAN);
	job->has_batch_step |= !strcasecmp(name, "batch");
	if (!strcasecmp(name, "batch"))
		job->script_cpus = sacct_cpu_count(row);
	if (step.spans_job) {
		step.tasks = step.nodes = 1;
	} else {
		job->last_step = fmax(job->last_step, atoi(name) + 1.0);
		if (state == JOB_FAILED)
			job->last_failed_step = fmax(job->last_failed_step, atoi(name) + 1.0);
		job->has_launcher_step |= sacct_cell_is_in(row, SACCT_JOB_NAME, MPI_DAEMONS);
		step.cpus = sacct_cpu_count(row);
		/* A step's start matters only beside another's. */
		step.start_s = job->has_timed_step
				       ? sacct_timestamp_s(row, SACCT_START)
				       : sacct_read_timestamp_s(row->cells[SACCT_START] ?: "");
		job->has_timed_step = true;
	}
	if (!row->is_invalid)
		array_push(&job->steps, step);
}

/* The batch script has the CPUs of the first node, so if those are all, there is no other. */
static void count_nodes(struct slurm_job *job)
{
	struct accounting_record *run = &job->run;

	if (isnan(run->nodes) &&
	    (run->requested_cpus == 1 || run->requested_cpus == job->script_cpus)) {
		run->nodes = 1;
		run->requested_bytes = job->bytes_if_one_node;
	}
	array_each (step, &job->steps)
		step->nodes = run->nodes == 1 ? 1 : step->nodes;
}

static void describe_memory(struct slurm_job *job)
{
	struct accounting_record *run = &job->run;

	array_each (step, &job->steps)
		if (step->task_peak_bytes > 0 && !(step->task_peak_bytes <= run->task_peak_bytes))
			run->task_peak_bytes = step->task_peak_bytes;

	struct node_peak peak = steps_node_peak(&job->steps, run->wall_s, run->requested_bytes);

	run->node_peak_bytes = peak.bytes;
	/* The missing step is usually the largest. */
	if (job->has_lost_step || job->has_truncated_peak)
		run->node_peak_bytes = run->task_peak_bytes = NAN;
	run->peak_is_lower_bound =
		steps_are_brief(&job->steps, run->wall_s) || peak.kind == PEAK_AT_LEAST;
	run->peak_is_upper_bound = !run->peak_is_lower_bound && peak.kind == PEAK_AT_MOST;
}

static double task_count(const struct slurm_job *job)
{
	if (job->has_lost_step)
		return NAN;
	if (!job->has_timed_step)
		return job->has_batch_step ? 1 : NAN;
	return job->has_launcher_step ? NAN : steps_most_tasks(&job->steps, job->run.wall_s);
}

/* In JSON, or if the job's own cell is truncated, only the steps have the CPU time. */
static void describe_cpu(struct slurm_job *job)
{
	struct accounting_record *run = &job->run;

	if (isnan(job->cpu_s) && job->step_cpu_s > 0 && !job->has_lost_step) {
		job->cpu_s = job->step_cpu_s;
		run->user_s = job->step_user_s;
		run->system_s = job->step_system_s;
	}
	run->cores_busy = job->cpu_s / run->wall_s;
}

static void close_job(struct slurm_job *job, struct accounting_records *records)
{
	if (job->is_lost) {
		accounting_record_free(&job->run);
	} else if (job->has_row && !job->is_unstarted) {
		count_nodes(job);
		describe_cpu(job);
		/* A script that goes on after its step failed still ends as COMPLETED. */
		if (job->run.state == JOB_COMPLETED && job->last_step &&
		    job->last_failed_step == job->last_step)
			job->run.state = JOB_FAILED;
		if (job->has_step_out_of_memory)
			job->run.state = JOB_OUT_OF_MEMORY;
		job->run.tasks = task_count(job);
		job->run.is_script_only = job->has_batch_step && !job->has_timed_step;
		describe_memory(job);
		array_push(&records->runs, job->run);
	} else {
		records->unstarted += job->has_row;
		records->untimed += job->has_row && isnan(job->run.wall_s) &&
				    job->run.state != JOB_RUNNING &&
				    job->run.state != JOB_CANCELLED;
		records->orphan_steps += job->has_row ? 0 : job->steps.count;
		accounting_record_free(&job->run);
	}
	array_free(&job->steps);
}

static void open_job(struct slurm_job *job, const char *id, size_t order)
{
	struct slurm_job fresh = {.order = order,
				  .run = accounting_record_new(sacct_importer.name)};

	memcpy(fresh.key, job->key, sizeof(fresh.key));
	fresh.run.id = alloc_string(id);
	*job = fresh;
}

/* If an id is truncated before its dot, only row order and the other cells identify a step. */
static bool is_step_of_latest(const struct row *row, const struct slurm_job *latest,
			      const char *prefix)
{
	return latest && !strncmp(latest->key, prefix, strlen(prefix) - 1) &&
	       (sacct_cell_is_in(row, SACCT_JOB_NAME, SACCT_OWN_STEPS) ||
		row->cells[SACCT_N_TASKS] || row->cells[SACCT_MAX_RSS] ||
		row->truncated[SACCT_MAX_RSS] ||
		(latest->run.user && !row->cells[SACCT_USER] && !row->truncated[SACCT_USER]) ||
		(latest->run.partition && !row->cells[SACCT_PARTITION] &&
		 !row->truncated[SACCT_PARTITION]));
}

struct sacct_row_id {
	char *id;
	const char *step; /* NULL in a job's own row */
	bool is_truncated;
};

static void row_id_free(struct sacct_row_id *identity)
{
	free(identity->id);
}

/* NULL if the row has no id. */
static struct slurm_job *job_of_row(const struct row *row, struct import_state *import,
				    struct sacct_row_id *of)
{
	const char *whole = row->cells[SACCT_JOB_ID] ?: row->cells[SACCT_JOB_ID_RAW];
	const char *prefix = whole ? NULL : row->truncated[SACCT_JOB_ID] ?: row->truncated[SACCT_JOB_ID_RAW];
	char key[sizeof(((struct slurm_job *)0)->key)] = "", *step;

	step = of->id = alloc_string(whole ?: prefix ?: "");
	strsep(&step, strchr(of->id, '[') ? "." : ".,");
	if (*of->id < '0' || *of->id > '9')
		return NULL;
	of->step = step;
	of->is_truncated = prefix && !step;
	if (prefix && step && !isdigit((unsigned char)*step))
		of->step = *step == 'e'	  ? "extern"
			   : *step == 'b' ? "batch"
			   : *step == 'i' ? "interactive"
					  : "0";
	if (of->is_truncated && is_step_of_latest(row, import->latest, prefix)) {
		of->step = "0";
		of->is_truncated = false;
	}
	if (prefix && of->step && sacct_cell_is_in(row, SACCT_JOB_NAME, SACCT_OWN_STEPS) &&
	    (!step || *step == '+'))
		of->step = row->cells[SACCT_JOB_NAME];
	if (!step && of->step)
		return import->latest;
	/* Truncated ids that look the same may belong to different jobs. */
	snprintf(key, sizeof(key), "%.40s %.30s %zu", of->id,
		 row->cells[SACCT_CLUSTER] ?: row->truncated[SACCT_CLUSTER] ?: "",
		 of->is_truncated ? import->pending.count + 1 : 0);
	if (!import->pending.count)
		import->pending = MAP_OF(struct slurm_job, key);
	return map_obtain(&import->pending, key);
}

static void begin_attempt(struct slurm_job *job, const char *id, bool is_job,
			  struct import_state *import)
{
	/* A job that was requeued has a row for each time that it ran. */
	if (is_job && job->has_row)
		close_job(job, import->records);
	if (!job->run.source || (is_job && job->has_row))
		open_job(job, id, job->run.source ? job->order : import->pending.count);
	import->latest = job;
}

static void take(struct row *row, struct import_state *import)
{
	CLEANUP(row_id_free) struct sacct_row_id of = {0};
	struct slurm_job *job = job_of_row(row, import, &of);

	if (!job) {
		row->cells[SACCT_JOB_ID] = of.id;
		row_checked(row, SACCT_JOB_ID, NAN, "123, 123_4 or 123.batch");
		return;
	}

	/* Only a step has these cells. A spreadsheet turns the step id 123.0 into 123. */
	bool has_use = row->cells[SACCT_N_TASKS] || row->cells[SACCT_MAX_RSS];
	bool is_job = !of.step && !(job->has_row && has_use);

	begin_attempt(job, of.is_truncated ? NULL : of.id, is_job, import);
	if (is_job) {
		take_job(row, job);
		job->is_lost = row->is_invalid;
	}
	if (of.step || has_use)
		take_step(row, job, of.step ?: "");
	job->has_lost_step |= row->is_invalid;
}

/* With no id to go by, the row may be a step of the job before it. */
static void note_bad_row(struct row *row, struct import_state *import)
{
	CLEANUP(row_id_free) struct sacct_row_id of = {0};
	struct slurm_job *job = job_of_row(row, import, &of);

	if (job)
		begin_attempt(job, of.id, !of.step, import);
	if (job && !of.step)
		job->is_lost = job->has_row = true;
	else if (job || (import->latest && !row->cells[SACCT_JOB_ID]))
		((struct slurm_job *)import->latest)->has_lost_step = true;
}

static int compare_orders(const void *a, const void *b)
{
	return ORDER((*(struct slurm_job *const *)a)->order,
		     (*(struct slurm_job *const *)b)->order);
}

static void finish(struct import_state *import)
{
	item_list list = map_list(&import->pending);

	array_sort(&list, compare_orders);
	array_each (job, &list)
		close_job(*job, import->records);
	array_free(&list);
	map_clear(&import->pending);
}

/* All of sacct's fields that are more than a word, whether whorl uses them or not. */
static const struct column_content contents[] = {
	{"jobid?(raw)", CONTENT_JOB_ID},
	{"state", CONTENT_STATE},
	{"constraints", CONTENT_CONSTRAINT},
	{"submitline", CONTENT_SUBMIT_LINE},
	{"workdir", CONTENT_PATH},
	{"@(jobname|*comment|container|extra|licenses|stdin|stdout|stderr)", CONTENT_TEXT},
	{"@(user|group|account|cluster|partition|qos|wckey|reservation)", CONTENT_KNOWN_WORD},
	{"@(*tres*)", CONTENT_PAIRS},
	{"@(nodelist|flags|*gres)", CONTENT_LIST},
	{"@(start|end|submit|eligible)", CONTENT_DATE},
	{"@(max*node|min*node|reqcpufreq*)", CONTENT_WORD},
	{"@(elapsed|timelimit|*exitcode|*cpu|cputime|suspended)", CONTENT_CLOCK},
	{"@(alloc*|ave*|max*|min*|n@(cpus|nodes|tasks)|req@(cpus|mem|nodes)|*raw|consumed*|"
	 "priority|?id|"
	 "associd|dbindex)",
	 CONTENT_AMOUNT},
	{0},
};

const struct importer sacct_importer = {
	.name = "sacct",
	.columns = {[SACCT_JOB_ID] = "JobID",
		    [SACCT_JOB_ID_RAW] = "JobIDRaw",
		    [SACCT_CLUSTER] = "Cluster",
		    [SACCT_JOB_NAME] = "JobName",
		    [SACCT_USER] = "User",
		    [SACCT_PARTITION] = "Partition",
		    [SACCT_STATE] = "State",
		    [SACCT_EXIT_CODE] = "ExitCode",
		    [SACCT_ELAPSED] = "Elapsed",
		    [SACCT_ELAPSED_RAW] = "ElapsedRaw",
		    [SACCT_START] = "Start",
		    [SACCT_END] = "End",
		    [SACCT_N_NODES] = "NNodes",
		    [SACCT_ALLOC_NODES] = "AllocNodes",
		    [SACCT_N_CPUS] = "NCPUS",
		    [SACCT_ALLOC_CPUS] = "AllocCPUS",
		    [SACCT_REQ_CPUS] = "ReqCPUS",
		    [SACCT_N_TASKS] = "NTasks",
		    [SACCT_REQ_MEM] = "ReqMem",
		    [SACCT_ALLOC_TRES] = "AllocTRES",
		    [SACCT_REQ_TRES] = "ReqTRES",
		    [SACCT_TIME_LIMIT] = "Timelimit",
		    [SACCT_TIME_LIMIT_RAW] = "TimelimitRaw",
		    [SACCT_TOTAL_CPU] = "TotalCPU",
		    [SACCT_USER_CPU] = "UserCPU",
		    [SACCT_SYSTEM_CPU] = "SystemCPU",
		    [SACCT_MAX_RSS] = "MaxRSS",
		    [SACCT_AVE_RSS] = "AveRSS",
		    [SACCT_USAGE_MAX] = "TRESUsageInMax",
		    [SACCT_USAGE_TOTAL] = "TRESUsageInTot",
		    [SACCT_COMMENT] = "Comment",
		    [SACCT_SUBMIT_LINE] = "SubmitLine"},
	.contents = contents,
	.states = slurm_states,
	.hint_columns = COLUMN_BIT(SACCT_COMMENT) | COLUMN_BIT(SACCT_SUBMIT_LINE),
	.name_column = SACCT_JOB_NAME,
	.identity_columns = COLUMN_BIT(SACCT_JOB_ID) | COLUMN_BIT(SACCT_JOB_ID_RAW),
	.time_columns =
		COLUMN_BIT(SACCT_ELAPSED) | COLUMN_BIT(SACCT_ELAPSED_RAW) | COLUMN_BIT(SACCT_END),
	.span_columns = COLUMN_BIT(SACCT_START) | COLUMN_BIT(SACCT_END),
	.how_to_write =
		"Write it with:  sacct -P -o JobID,JobName,User,State,ExitCode,Start,Elapsed,"
		"NNodes,NTasks,AllocTRES,Timelimit,TotalCPU,MaxRSS,AveRSS,Comment",
	.take = take,
	.note_bad_row = note_bad_row,
	.finish = finish,
};
