/* How the job's `environment` reaches the steps, with no value in the script or on a command line.
 */
#include <string.h>

#include "base/secret.h"
#include "base/text.h"
#include "base/words.h"
#include "deploy/files/environment.h"
#include "deploy/schedulers/scheduler.h"
#include "deploy/script/parts.h"
#include "host/runtimes/table.h"
#include "model/command_line.h"

#define CLEANING_OPTIONS NAME_LIST("-e", "--cleanenv", "-C", "--containall", "--compat")

static bool has_option(const struct plan *plan, const char *key, const char *const options[])
{
	each_item (word, json_at(plan->partition, key))
		if (text_is_in(json_string_value(word), options))
			return true;
	return false;
}

static bool starts_with_mpirun(const struct plan *plan, const json_t *step)
{
	return document_flag(step, "mpi") && !scheduler_starts_with_srun(plan, step);
}

/* Open MPI refuses a list of variables beside -x. */
static bool forwards_by_option(const struct plan *plan)
{
	return has_option(plan, "mpi.options", NAME_LIST("-x"));
}

static void write_for_launchers(const struct plan *plan, const char *carriers, FILE *script)
{
	bool has_mpirun = false;

	each_item (step, json_at(plan->job->root, "steps"))
		has_mpirun |= starts_with_mpirun(plan, step);
	if (has_mpirun && !forwards_by_option(plan))
		fprintf(script,
			"export OMPI_MCA_mca_base_env_list=${OMPI_MCA_mca_base_env_list:+"
			"$OMPI_MCA_mca_base_env_list;}%s\n",
			shell_word(carriers));
	if (plan->runtime && plan->runtime->variable_prefix &&
	    has_option(plan, "runtime_options", CLEANING_OPTIONS))
		fprintf(script,
			"export %s_NO_EVAL=1\n"
			"for name in \"${!" SECRET_PREFIX
			"@}\"; do export \"%sENV_$name=${!name}\"; done\n",
			plan->runtime->variable_prefix, plan->runtime->variable_prefix);
}

void secrets_write_reading(const struct plan *plan, const struct words *settings, FILE *script)
{
	AUTO_JSON json_t *variables = environment_of(plan->job->root);
	AUTO_FREE char *path = realpath(plan->job->path, NULL);

	if (!path || !json_object_size(variables))
		return;
	words_each (setting, settings)
		if (text_starts_with(setting, "environment.") ||
		    json_object_getn(variables, setting, strcspn(setting, "=")))
			return;
	fprintf(script,
		"# Unless it was passed in, the job's `environment` is read from its file.\n"
		"if [[ ! ${!" SECRET_PREFIX "*} ]]; then\n"
		"    exports=$(\"$whorl\" deploy --print-environment %s)\n"
		"    eval \"$exports\"\n"
		"fi\n",
		shell_word(path));
}

void secrets_write_passing(const struct plan *plan, FILE *script)
{
	AUTO_JSON json_t *variables = environment_of(plan->job->root);
	AUTO_FREE char *carriers = environment_carriers(plan->job->root, ';');
	const char *name;
	json_t *value;

	if (!carriers)
		return;
	shell_put_comment(script, "The job's `environment` comes with the submission, as %sNAME.",
			  SECRET_PREFIX);
	shell_put_comment(script, "By hand: eval \"$(whorl deploy --print-environment JOBFILE)\"");
	write_for_launchers(plan, carriers, script);
	fputs("environment=(sh -c '\n", script);
	json_object_foreach (variables, name, value)
		fprintf(script, "    export %s=\"${" SECRET_PREFIX "%s?did not reach the step}\"\n",
			name, name);
	fputs("    exec \"$@\"' whorl)\n", script);
}

void secrets_write_forwarding(const struct plan *plan, const json_t *step, FILE *script)
{
	AUTO_JSON json_t *variables = environment_of(plan->job->root);
	const char *name;
	json_t *value;

	if (starts_with_mpirun(plan, step) && forwards_by_option(plan))
		json_object_foreach (variables, name, value)
			fprintf(script, " -x " SECRET_PREFIX "%s", name);
}

/* As a word within double quotes of sh, which fills in the variables. Returns whether it has any.
 */
static bool write_late_word(const json_t *job, const char *word, FILE *line)
{
	AUTO_JSON json_t *variables = environment_of(job);
	bool has_variable = false;

	fputs(" \"", line);
	for (size_t length; *word; word += length ?: 1) {
		length = command_line_reference_length(word);

		AUTO_FREE char *piece = alloc_copy(word, length ?: 1);
		AUTO_FREE char *filled = command_line_fill(piece, json_at(job, "parameters"), NULL);
		bool is_variable =
			length && json_object_getn(variables, word + 2, length - strlen("${}"));

		has_variable |= is_variable;
		for (const char *next = filled; *next; next++)
			fprintf(line, "%s%c", !is_variable && strchr("\"\\$`", *next) ? "\\" : "",
				*next);
	}
	fputc('"', line);
	return has_variable;
}

static char *late_command(const json_t *job, const json_t *step)
{
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *line = alloc_checked(open_memstream(&text, &size));
	bool has_variable = false;

	fputs("exec", line);
	each_item (word, json_at(step, "run"))
		has_variable |= write_late_word(job, json_string_value(word), line);
	fclose(line);
	return has_variable ? TAKE(text) : NULL;
}

void secrets_write_command(const struct plan *plan, const json_t *step, FILE *script)
{
	const json_t *job = plan->job->root;
	AUTO_FREE char *carriers = environment_carriers(job, ' '), *late = late_command(job, step);
	const char *text = json_text_at(step, "shell") ?: late;

	fputs(carriers ? " \"${environment[@]}\" \\\n   " : " \\\n   ", script);
	if (text)
		fprintf(script, " sh -ec %s", shell_word(text));
	each_item (word, text ? NULL : json_at(step, "run")) {
		AUTO_FREE char *filled = command_line_fill(json_string_value(word),
							   json_at(job, "parameters"), NULL);

		fprintf(script, " %s", shell_word(filled));
	}
}
