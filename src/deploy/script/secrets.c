#include "deploy/script/secrets.h"

#include <string.h>

#include "base/secret.h"
#include "base/text.h"

#include "deploy/config/environment.h"
#include "deploy/script/launcher.h"
#include "deploy/script/shell.h"
#include "model/command_line.h"

#define CLEANING_OPTIONS NAME_LIST("-e", "--cleanenv", "-C", "--containall", "--compat")

static bool has_option(const text_list *words, const char *const options[])
{
	array_each (word, words)
		if (text_is_in(*word, options))
			return true;
	return false;
}

static bool starts_with_mpirun(const struct plan *plan, const struct job_step *step)
{
	return step->mpi.is_true && !launcher_is_srun(plan, step);
}

/* Open MPI refuses mca_base_env_list if the command line also has -x. */
static bool forwards_by_option(const struct plan *plan)
{
	return has_option(&plan->partition->mpi.options, NAME_LIST("-x"));
}

static void write_for_launchers(const struct plan *plan, const char *names, FILE *script)
{
	if (plan_has_step(plan, starts_with_mpirun) && !forwards_by_option(plan))
		fprintf(script,
			"export OMPI_MCA_mca_base_env_list=${OMPI_MCA_mca_base_env_list:+"
			"$OMPI_MCA_mca_base_env_list;}%s\n",
			shell_word(names));
	if (plan->container.runtime && plan->container.runtime->variable_prefix &&
	    has_option(&plan->partition->runtime_options, CLEANING_OPTIONS))
		fprintf(script,
			"export %s_NO_EVAL=1\n"
			"for name in \"${!" SECRET_PREFIX
			"@}\"; do export \"%sENV_$name=${!name}\"; done\n",
			plan->container.runtime->variable_prefix,
			plan->container.runtime->variable_prefix);
}

void secrets_write_reading(const struct plan *plan, FILE *script)
{
	AUTO_VARIABLES variable_list variables = environment_of(plan->request.job);
	AUTO_FREE char *path = realpath(job_path(plan->request.job), NULL);

	if (!path || !variables.count || plan->request.job->source->set_variables.count)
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
	AUTO_VARIABLES variable_list variables = environment_of(plan->request.job);
	AUTO_FREE char *names = environment_prefixed_names(plan->request.job, ';');

	if (!names)
		return;
	shell_put_comment(script, "The job's `environment` is passed in at submission, as %sNAME.",
			  SECRET_PREFIX);
	shell_put_comment(script, "To run this script by hand, first: eval \"$(whorl deploy "
				  "--print-environment JOBFILE)\"");
	write_for_launchers(plan, names, script);
	fputs("environment=(sh -c '\n", script);
	array_each (variable, &variables)
		fprintf(script, "    export %s=\"${" SECRET_PREFIX "%s?did not reach the step}\"\n",
			variable->name, variable->name);
	fputs("    exec \"$@\"' whorl)\n", script);
}

void secrets_write_forwarding(const struct plan *plan, const struct job_step *step, FILE *script)
{
	AUTO_VARIABLES variable_list variables = environment_of(plan->request.job);

	if (starts_with_mpirun(plan, step) && forwards_by_option(plan))
		array_each (variable, &variables)
			fprintf(script, " -x " SECRET_PREFIX "%s", variable->name);
}

/* Writes a word in double quotes, for sh to expand the secrets in. Returns whether it has any. */
static bool write_unexpanded_word(const struct job_file *job, const char *word, FILE *line)
{
	AUTO_VARIABLES variable_list variables = environment_of(job);
	bool has_variable = false;

	fputs(" \"", line);
	for (size_t length; *word; word += length ?: 1) {
		length = command_line_reference_length(word);

		AUTO_FREE char *piece = alloc_copy(word, length ?: 1);
		AUTO_FREE char *filled = variables_expand(&job->parameters, piece),
			       *name = variable_reference_at(piece).name;
		bool is_variable = name && variables_get(&variables, name);

		has_variable |= is_variable;
		for (const char *next = filled; *next; next++)
			fprintf(line, "%s%c", !is_variable && strchr("\"\\$`", *next) ? "\\" : "",
				*next);
	}
	fputc('"', line);
	return has_variable;
}

static char *command_with_secrets(const struct job_file *job, const struct job_step *step)
{
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *line = alloc_checked(open_memstream(&text, &size));
	bool has_variable = false;

	fputs("exec", line);
	array_each (word, &step->run)
		has_variable |= write_unexpanded_word(job, *word, line);
	fclose(line);
	return has_variable ? TAKE(text) : NULL;
}

void secrets_write_command(const struct plan *plan, const struct job_step *step, FILE *script)
{
	const struct job_file *job = plan->request.job;
	AUTO_FREE char *names = environment_prefixed_names(job, ' '),
		       *unexpanded = command_with_secrets(job, step);
	const char *text = step->shell ?: unexpanded;

	fputs(names ? " \"${environment[@]}\" \\\n   " : " \\\n   ", script);
	if (text) {
		fprintf(script, " sh -ec %s", shell_word(text));
		return;
	}
	array_each (word, &step->run) {
		AUTO_FREE char *filled = variables_expand(&job->parameters, *word);

		fprintf(script, " %s", shell_word(filled));
	}
}
