/* The steps, each behind its launcher, whorl and the runtime. */
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "deploy/files/job_file.h"
#include "deploy/schedulers/scheduler.h"
#include "deploy/script/bash.h"
#include "deploy/script/container.h"
#include "deploy/script/parts.h"
#include "host/runtimes/table.h"

#define KILL_AFTER_S 5
#define SUBMISSION_FOLDERS NAME_LIST("SLURM_SUBMIT_DIR", "PBS_O_WORKDIR", "LS_SUBCWD")
/* Open MPI counts a scheduler's task as one slot, however many CPUs it has. From release 5 it reads
 * the second. */
#define MORE_RANKS_THAN_SLOTS                                                                      \
	" OMPI_MCA_rmaps_base_oversubscribe=1 "                                                    \
	"PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe"

static const struct {
	const char *application, *option, *variable, *value;
} framework_options[] = {
	{"tensorflow", "xla", "TF_XLA_FLAGS", "--tf_xla_auto_jit=2 --tf_xla_cpu_global_jit"},
	{"keras", "xla", "TF_XLA_FLAGS", "--tf_xla_auto_jit=2 --tf_xla_cpu_global_jit"},
	{"tensorflow", "onednn", "TF_ENABLE_ONEDNN_OPTS", "1"},
	{"pytorch", "tf32", "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE", "1"},
};

/* Later ones win. */
static json_t *variables_of(const struct plan *plan)
{
	const json_t *job = plan->job->root;
	json_t *variables = json_object();

	/* A rank may not reach into the user namespace of another's container. */
	if (plan->runtime && job_file_has_mpi(job)) {
		json_object_set_new(variables, "OMPI_MCA_btl_vader_single_copy_mechanism",
				    json_string("none"));
		json_object_set_new(variables, "UCX_POSIX_USE_PROC_LINK", json_string("n"));
	}
	if (plan->layout.pins_threads) {
		json_object_set_new(variables, "OMP_PLACES", json_string("cores"));
		json_object_set_new(
			variables, "OMP_PROC_BIND",
			json_string(strcmp(plan->layout.binding, "spread") ? "close" : "spread"));
	}
	for (size_t i = 0; i < COUNT_OF(framework_options); i++)
		if (!strcasecmp(json_text_at(job, "application.name") ?: "",
				framework_options[i].application) &&
		    document_list_has(json_at(job, "application.options"),
				      framework_options[i].option))
			json_object_set_new(variables, framework_options[i].variable,
					    json_string(framework_options[i].value));
	json_object_update(variables, json_at(plan->entry, "environment"));
	json_object_update(variables, json_at(job, "parameters"));
	return variables;
}

static bool hides_failure(const struct plan *plan, const json_t *step)
{
	return scheduler_starts_with_srun(plan, step) && plan_step_ranks(plan, step) > 1;
}

static void write_rank_wrapper(const struct plan *plan, FILE *script)
{
	bool is_needed = false;

	each_item (step, json_at(plan->job->root, "steps"))
		is_needed |= hides_failure(plan, step);
	if (is_needed)
		fprintf(script, "\n%s\n", bash_first_failure);
}

static bool is_serial_behind_srun(const struct plan *plan, const json_t *step)
{
	return !document_flag(step, "mpi") && scheduler_starts_with_srun(plan, step);
}

static void write_serial_wrapper(const struct plan *plan, FILE *script)
{
	bool is_needed = false;

	each_item (step, json_at(plan->job->root, "steps"))
		is_needed |= is_serial_behind_srun(plan, step);
	if (is_needed)
		fputs("# A step without MPI gets this script's SLURM_ variables. By those of srun, "
		      "an MPI\n"
		      "# library would take it for a rank, and a launcher would see a job of one "
		      "task.\n"
		      "WHORL_BATCH=$(declare -p \"${!SLURM_@}\")\n"
		      "export WHORL_BATCH\n"
		      "as_in_batch=(bash -c 'unset \"${!SLURM_@}\"; eval \"$WHORL_BATCH\"; exec "
		      "\"$@\"' whorl\n"
		      "    env WHORL_SERIAL=1)\n",
		      script);
}

static void write_settings(const struct plan *plan, FILE *script)
{
	AUTO_JSON json_t *variables = variables_of(plan);
	const char *name;
	json_t *value;

	shell_put_heading(script, "What each step runs behind");
	fprintf(script,
		"# whorl records it, if this node has whorl.\nrecord=()\n"
		"if command -v \"$whorl\" >/dev/null; then\n"
		"    record=(\"$whorl\" run --quiet%s -o \"$run/profiles/\" --)\nfi\n",
		plan->is_light ? " --light" : "");
	if (plan->stage.role == STAGE_COPY)
		return;
	write_rank_wrapper(plan, script);
	write_serial_wrapper(plan, script);
	if (plan->runtime) {
		fprintf(script,
			"# The container has the working folder at " CONTAINER_WORK
			".\nimage=%s\ncontainer=(",
			image_needs_preparing(plan) ? "$(<\"$run/image\")"
						    : shell_word(plan->image));
		container_write_start(plan, script);
		fputs(")\n", script);
	}
	fputs("# The parameters, and whorl's own settings\nvariables=(", script);
	/* Scripts go there to find their files, and the job is submitted from the run's folder. */
	for (const char *const *folder = SUBMISSION_FOLDERS; *folder; folder++)
		fprintf(script, "\n    %s=%s", *folder,
			plan->runtime ? CONTAINER_WORK : "\"$PWD\"");
	json_object_foreach (variables, name, value) {
		AUTO_FREE char *setting = alloc_printf("%s=%s", name, json_string_value(value));

		fprintf(script, "\n    %s", shell_word(setting));
	}
	fputs("\n)\n", script);
	secrets_write_passing(plan, script);
}

static void write_watch(const struct plan *plan, FILE *script)
{
	fputs("\"${record[@]}\" ", script);
	if (plan->cutoff_s > 0)
		fprintf(script, "timeout --kill-after=%d %.3f ", KILL_AFTER_S, plan->cutoff_s);
}

static bool states_threads(const struct plan *plan, const json_t *step)
{
	return json_at(step, "threads") || json_at(plan->job->root, "resources.threads");
}

static void write_threads(const struct plan *plan, const json_t *step, FILE *script)
{
	if (plan_leaves_threads_open(plan, step))
		fputs(" OMP_NUM_THREADS=\"$(nproc)\"", script);
	else
		fprintf(script, " OMP_NUM_THREADS=%d", plan_step_threads(plan, step));
}

static void write_command(const struct plan *plan, const json_t *step, FILE *script)
{
	AUTO_FREE char *launcher = scheduler_own_launcher(plan->job, step);

	fputs(is_serial_behind_srun(plan, step) ? "\"${as_in_batch[@]}\" " : "", script);
	fputs(plan->runtime ? "\"${container[@]}\" env" : "env", script);
	/* Each rank that the step starts would take the threads that were meant for all. */
	if (!launcher || states_threads(plan, step))
		write_threads(plan, step, script);
	if (launcher && plan->scheduler->write_directives && plan->layout.slot_cpus > 1)
		fputs(MORE_RANKS_THAN_SLOTS, script);
	fputs(" \"${variables[@]}\"", script);
	secrets_write_command(plan, step, script);
	fputs(hides_failure(plan, step) ? " || exit_as_first_failure\n" : "\n", script);
}

static void write_step(const struct plan *plan, const json_t *step, size_t number, FILE *script)
{
	const char *name = json_text_at(step, "name");
	int ranks = plan_step_ranks(plan, step), threads = plan_step_threads(plan, step);
	AUTO_FREE char *size = document_flag(step, "mpi")
				       ? alloc_printf("%d rank%s of ", ranks, PLURAL(ranks))
				       : NULL;
	/* On one node, whorl can stand in front of mpirun, and sees it too. */
	bool watches_each = scheduler_starts_with_srun(plan, step) || plan->layout.nodes > 1;

	fputc('\n', script);
	shell_put_comment(script, "---- Step %zu%s%s: %s%d thread%s", number, name ? ", " : "",
			  name ?: "", size ?: "", threads, PLURAL(threads));
	fprintf(script, "step=%zu\n", number);
	if (!watches_each)
		write_watch(plan, script);
	if (scheduler_write_launcher(plan, step, script)) {
		secrets_write_forwarding(plan, step, script);
		fputs(" \\\n    ", script);
	}
	if (hides_failure(plan, step))
		fputs("\"${keep_failure[@]}\" ", script);
	if (watches_each)
		write_watch(plan, script);
	if (plan->stage.can_checkpoint)
		fputs("bash \"$run/" RUN_SCRIPT "\" " STAGE_KEEP " ", script);
	if (plan->stage.role == STAGE_COPY)
		fputs("bash \"$run/" RUN_SCRIPT "\" " STAGE_RESUME "\n", script);
	else
		write_command(plan, step, script);
}

void steps_write(const struct plan *plan, FILE *script)
{
	write_settings(plan, script);
	each_item (step, json_at(plan->job->root, "steps"))
		write_step(plan, step, step_index + 1, script);
}
