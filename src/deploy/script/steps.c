/* The steps, each behind its launcher, whorl and the runtime. */
#include <string.h>

#include "base/units.h"
#include "deploy/files/job_file.h"
#include "deploy/runtimes/runtime.h"
#include "deploy/schedulers/scheduler.h"
#include "deploy/script/parts.h"
#include "model/documents/command_line.h"

#define KILL_AFTER_S 5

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
	AUTO_JSON json_t *own = job_file_variables(job);
	json_t *variables = json_object();

	/* A rank may not reach into the user namespace of another's container. */
	if (plan->runtime && job_file_has_mpi(job)) {
		json_object_set_new(variables, "OMPI_MCA_btl_vader_single_copy_mechanism",
				    json_string("none"));
		json_object_set_new(variables, "UCX_POSIX_USE_PROC_LINK", json_string("n"));
	}
	if (strcmp(plan->layout.binding, "none") != 0) {
		json_object_set_new(variables, "OMP_PLACES", json_string("cores"));
		json_object_set_new(
			variables, "OMP_PROC_BIND",
			json_string(strcmp(plan->layout.binding, "spread") ? "close" : "spread"));
	}
	for (size_t i = 0; i < COUNT_OF(framework_options); i++)
		if (!strcasecmp(fingerprint_text(job, "application.name") ?: "",
				framework_options[i].application) &&
		    document_list_has(fingerprint_get(job, "application.options"),
				      framework_options[i].option))
			json_object_set_new(variables, framework_options[i].variable,
					    json_string(framework_options[i].value));
	json_object_update(variables, fingerprint_get(plan->entry, "environment"));
	json_object_update(variables, own);
	return variables;
}

static bool hides_failure(const struct plan *plan, const json_t *step)
{
	return scheduler_starts_with_srun(plan, step) && plan_step_ranks(plan, step) > 1;
}

static void write_rank_wrapper(const struct plan *plan, FILE *script)
{
	bool is_needed = false;

	each_item (step, fingerprint_get(plan->job->root, "steps"))
		is_needed |= hides_failure(plan, step);
	if (is_needed)
		fputs("# srun would end by the signal that stopped the other ranks, so the first "
		      "to "
		      "fail leaves its status.\n"
		      "rank=(sh -Cc 'trap : TERM USR1 USR2; \"$@\" || { s=$?; { echo $s >\"$0\"; } "
		      "2>/dev/null; exit $s; }' \"$run/failure\")\n"
		      "fail() { s=$?; exit \"$(cat \"$run/failure\" 2>/dev/null || echo $s)\"; }\n",
		      script);
}

static void write_settings(const struct plan *plan, FILE *script)
{
	AUTO_JSON json_t *variables = variables_of(plan);
	const char *name;
	json_t *value;

	fprintf(script,
		"\n# What each step runs behind\nwatch=()\n"
		"! command -v \"$whorl\" >/dev/null || watch=(\"$whorl\" run --quiet%s -o "
		"\"$run/profiles/\" --)\n",
		plan->is_light ? " --light" : "");
	if (plan->stage.role == STAGE_COPY)
		return;
	write_rank_wrapper(plan, script);
	if (plan->runtime) {
		fprintf(script, "image=%s\ncontainer=(",
			image_needs_preparing(plan) ? "$(<\"$run/image\")"
						    : shell_word(plan->image));
		plan->runtime->write_start(plan, script);
		fputs(")\n", script);
	}
	fputs("variables=(", script);
	json_object_foreach (variables, name, value) {
		AUTO_FREE char *setting = alloc_printf("%s=%s", name, json_string_value(value));

		fprintf(script, "\n    %s", shell_word(setting));
	}
	fputs(json_object_size(variables) ? "\n)\n" : ")\n", script);
}

static void write_watch(const struct plan *plan, FILE *script)
{
	fputs("\"${watch[@]}\" ", script);
	if (plan->cutoff_s > 0)
		fprintf(script, "timeout --kill-after=%d %.3f ", KILL_AFTER_S, plan->cutoff_s);
}

static void write_command(const struct plan *plan, const json_t *step, FILE *script)
{
	AUTO_JSON json_t *variables = job_file_variables(plan->job->root);

	fprintf(script, "%senv OMP_NUM_THREADS=%d \"${variables[@]}\" \\\n   ",
		plan->runtime ? "\"${container[@]}\" " : "", plan_step_threads(plan, step));
	if (fingerprint_get(step, "shell"))
		fprintf(script, " sh -ec %s", shell_word(fingerprint_text(step, "shell")));
	each_item (word, fingerprint_get(step, "run")) {
		AUTO_FREE char *filled =
			command_line_fill(json_string_value(word), variables, NULL);

		fprintf(script, " %s", shell_word(filled));
	}
	fputs(hides_failure(plan, step) ? " || fail\n" : "\n", script);
}

static void write_step(const struct plan *plan, const json_t *step, size_t number, FILE *script)
{
	const char *name = fingerprint_text(step, "name");
	int ranks = plan_step_ranks(plan, step), threads = plan_step_threads(plan, step);
	AUTO_FREE char *size = document_flag(step, "mpi")
				       ? alloc_printf("%d rank%s of ", ranks, PLURAL(ranks))
				       : NULL;
	/* On one node, whorl can stand in front of mpirun, and sees it too. */
	bool watches_each = scheduler_starts_with_srun(plan, step) || plan->layout.nodes > 1;

	fputc('\n', script);
	shell_put_comment(script, "Step %zu%s%s: %s%d thread%s", number, name ? ", " : "",
			  name ?: "", size ?: "", threads, PLURAL(threads));
	fprintf(script, "step=%zu\n", number);
	if (!watches_each)
		write_watch(plan, script);
	if (scheduler_write_launcher(plan, step, script))
		fputs(" \\\n    ", script);
	if (hides_failure(plan, step))
		fputs("\"${rank[@]}\" ", script);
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
	each_item (step, fingerprint_get(plan->job->root, "steps"))
		write_step(plan, step, step_index + 1, script);
}
