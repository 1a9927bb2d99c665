#include "deploy/script/steps.h"

#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "deploy/scan/launcher_call.h"
#include "deploy/script/bash.h"
#include "deploy/script/checkpoint.h"
#include "deploy/script/container.h"
#include "deploy/script/image.h"
#include "deploy/script/launcher.h"
#include "deploy/script/secrets.h"
#include "deploy/script/shell.h"

#define KILL_AFTER_S 5
#define SUBMISSION_FOLDERS NAME_LIST("SLURM_SUBMIT_DIR", "PBS_O_WORKDIR", "LS_SUBCWD")
/* Open MPI counts a scheduler's task as one slot, however many CPUs it has. From release 5 on, it
 * reads the second variable. */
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

/* A later setting overrides an earlier one. */
static variable_list variables_of(const struct plan *plan)
{
	const struct job_file *job = plan->request.job;
	variable_list variables = {0};

	/* Turn off single-copy transfers, which fail between different user namespaces. */
	if (plan->container.runtime && job_has_mpi(job)) {
		variables_set(&variables, "OMPI_MCA_btl_vader_single_copy_mechanism", "none");
		variables_set(&variables, "UCX_POSIX_USE_PROC_LINK", "n");
	}
	if (plan->binding.thread_binding == THREADS_PINNED) {
		variables_set(&variables, "OMP_PLACES", "cores");
		variables_set(&variables, "OMP_PROC_BIND",
			      plan->binding.rank_binding == BINDING_SPREAD ? "spread" : "close");
	}
	for (size_t i = 0; i < COUNT_OF(framework_options); i++)
		if (!strcasecmp(job->application.name ?: "", framework_options[i].application) &&
		    names_include(&job->application.options, framework_options[i].option))
			variables_set(&variables, framework_options[i].variable,
				      framework_options[i].value);
	variables_update(&variables, &plan->remedies.applied);
	if (plan->container.entry)
		variables_update(&variables, &plan->container.entry->environment);
	variables_update(&variables, &job->parameters);
	return variables;
}

static bool hides_failure(const struct plan *plan, const struct job_step *step)
{
	return launcher_is_srun(plan, step) && layout_step_ranks(&plan->layout, step) > 1;
}

static bool is_serial_behind_srun(const struct plan *plan, const struct job_step *step)
{
	return !step->mpi.is_true && launcher_is_srun(plan, step);
}

static void write_settings(const struct plan *plan, FILE *script)
{
	AUTO_VARIABLES variable_list variables = variables_of(plan);

	shell_put_heading(script, "Wrappers for the steps");
	fprintf(script,
		"# Profile each step, if whorl is installed on this node.\nrecord=()\n"
		"if command -v \"$whorl\" >/dev/null; then\n"
		"    record=(\"$whorl\" run --quiet%s -o \"$run/profiles/\" --)\nfi\n",
		plan->request.is_light ? " --light" : "");
	if (plan->request.stage.role == STAGE_RESTORED)
		return;
	if (plan_has_step(plan, hides_failure))
		fprintf(script, "\n%s\n", bash_first_failure);
	if (plan_has_step(plan, is_serial_behind_srun))
		fputs(bash_as_in_batch, script);
	if (plan->container.runtime) {
		fprintf(script,
			"# The container mounts the working folder at " CONTAINER_WORK
			".\nimage=%s\ncontainer=(",
			image_needs_preparing(plan) ? "$(<\"$run/image\")"
						    : shell_word(plan->container.image));
		container_write_start(plan, script);
		fputs(")\n", script);
	}
	fputs("# The parameters, and whorl's own settings\nvariables=(", script);
	/* Scripts look for their files there, but whorl submits from the run's folder. */
	for (const char *const *folder = SUBMISSION_FOLDERS; *folder; folder++)
		fprintf(script, "\n    %s=%s", *folder,
			plan->container.runtime ? CONTAINER_WORK : "\"$PWD\"");
	array_each (variable, &variables) {
		AUTO_FREE char *setting = alloc_printf("%s=%s", variable->name, variable->value);

		fprintf(script, "\n    %s", shell_word(setting));
	}
	fputs("\n)\n", script);
	secrets_write_passing(plan, script);
}

static void write_recorder(const struct plan *plan, FILE *script)
{
	fputs("\"${record[@]}\" ", script);
	if (plan->limits.cutoff_s > 0)
		fprintf(script, "timeout --kill-after=%d %.3f ", KILL_AFTER_S,
			plan->limits.cutoff_s);
}

static bool sets_threads(const struct plan *plan, const struct job_step *step)
{
	return step->threads > 0 || plan->request.job->resources.threads > 0;
}

static void write_threads(const struct plan *plan, const struct job_step *step, FILE *script)
{
	if (layout_step_uses_all_cpus(&plan->layout, step))
		fputs(" OMP_NUM_THREADS=\"$(nproc)\"", script);
	else
		fprintf(script, " OMP_NUM_THREADS=%d", layout_step_threads(&plan->layout, step));
}

static void write_command(const struct plan *plan, const struct job_step *step, FILE *script)
{
	AUTO_FREE char *launcher = launcher_called_by(plan->request.job, step);

	fputs(is_serial_behind_srun(plan, step) ? "\"${as_in_batch[@]}\" " : "", script);
	fputs(plan->container.runtime ? "\"${container[@]}\" env" : "env", script);
	/* If the step starts ranks itself, each would take the threads that are meant for all. */
	if (!launcher || sets_threads(plan, step))
		write_threads(plan, step, script);
	if (launcher && has_queue(plan->scheduler) && plan->layout.cpus_per_task > 1)
		fputs(MORE_RANKS_THAN_SLOTS, script);
	fputs(" \"${variables[@]}\"", script);
	secrets_write_command(plan, step, script);
	fputs(hides_failure(plan, step) ? " || exit_as_first_failure\n" : "\n", script);
}

static void write_step(const struct plan *plan, const struct job_step *step, size_t number,
		       FILE *script)
{
	const char *name = step->name;
	int ranks = layout_step_ranks(&plan->layout, step),
	    threads = layout_step_threads(&plan->layout, step);
	AUTO_FREE char *size =
		step->mpi.is_true ? alloc_printf("%d rank%s of ", ranks, PLURAL(ranks)) : NULL;
	/* On one node, whorl can run mpirun itself, and so records the launcher too. */
	bool records_each_rank = launcher_is_srun(plan, step) || plan->layout.nodes > 1;

	fputc('\n', script);
	shell_put_comment(script, "---- Step %zu%s%s: %s%d thread%s", number, name ? ", " : "",
			  name ?: "", size ?: "", threads, PLURAL(threads));
	fprintf(script, "step=%zu\n", number);
	if (!records_each_rank)
		write_recorder(plan, script);
	if (launcher_write(plan, step, script)) {
		secrets_write_forwarding(plan, step, script);
		fputs(" \\\n    ", script);
	}
	if (hides_failure(plan, step))
		fputs("\"${keep_failure[@]}\" ", script);
	if (records_each_rank)
		write_recorder(plan, script);
	if (plan->can_checkpoint)
		fputs("bash \"$run/" RUN_SCRIPT "\" " SCRIPT_CHECKPOINT " ", script);
	if (plan->request.stage.role == STAGE_RESTORED)
		fputs("bash \"$run/" RUN_SCRIPT "\" " SCRIPT_RESTORE "\n", script);
	else
		write_command(plan, step, script);
}

void steps_write(const struct plan *plan, FILE *script)
{
	write_settings(plan, script);
	array_each (step, &plan->request.job->steps)
		write_step(plan, step, step - plan->request.job->steps.items + 1, script);
}
