#include "deploy/script/script.h"

#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "base/tool.h"
#include "deploy/config/location.h"
#include "deploy/script/checkpoint.h"
#include "deploy/script/confinement.h"
#include "deploy/script/directives.h"
#include "deploy/script/image.h"
#include "deploy/script/inputs.h"
#include "deploy/script/outputs.h"
#include "deploy/script/secrets.h"
#include "deploy/script/shell.h"
#include "deploy/script/steps.h"

static bool matches(const char *condition, const char *fact)
{
	return !condition || !strcasecmp(condition, fact ?: "");
}

static bool applies(const struct plan *plan, const struct site_snippet *snippet)
{
	const struct job_application *application = &plan->request.job->application;
	const struct site_image *entry = plan->container.entry;

	return matches(snippet->partition, plan->partition->machine->name) &&
	       matches(snippet->application, application->name
						     ?: entry ? entry->application
							      : NULL) &&
	       matches(snippet->storage, plan->storage ? plan->storage->class : NULL) &&
	       (!snippet->option || names_include(&application->options, snippet->option));
}

static void write_snippets(const struct plan *plan, bool is_before, FILE *script)
{
	array_each (snippet, &plan->request.site->snippets) {
		const char *text = is_before ? snippet->before : snippet->after;

		if (text && *text && applies(plan, snippet))
			fprintf(script, "\n# From the site file\n%s%s", text,
				text[strlen(text) - 1] == '\n' ? "" : "\n");
	}
}

static void write_head(const struct plan *plan, FILE *script)
{
	fputs("#!/bin/bash\n", script);
	if (has_queue(plan->scheduler))
		directives_write(plan, script);
	fputs("#\n", script);
	shell_put_comment(script, "Written by whorl " WHORL_VERSION " for the job %s.",
			  plan->request.job->name);
	run_reasons_print(&plan->notes.reasons, "# ", script);
	fputs("#\n# To see each command as it runs: bash -x " RUN_SCRIPT "\n"
	      "# For shellcheck: single-quoted text is meant literally, and a trap calls finish.\n"
	      "# shellcheck disable=SC1003,SC1112,SC2016,SC2034,SC2088,SC2317\n"
	      "set -eo pipefail\n",
	      script);
}

static void write_paths(const struct plan *plan, const char *run, FILE *script)
{
	AUTO_FREE char *self = tool_self();

	shell_put_heading(script, "Paths");
	fprintf(script,
		"# This run's folder, with its log, status and profile\nrun=%s\n"
		"mkdir -p \"$run/profiles\"\nchmod 700 \"$run\"\nwhorl=%s\n",
		shell_word(run), shell_word(plan->partition->whorl ?: self));
	checkpoint_write(plan, script);
	inputs_write_work_variable(plan, script);
}

/*
 * Removes the input snapshots and the sandbox. A job keeps its snapshots unless it succeeded, since
 * a second stage or a requeued run needs them.
 */
static void write_cleanup(const struct plan *plan, FILE *script)
{
	if (inputs_of(plan).count)
		fprintf(script,
			"    if ((%s)); then\n"
			"        find \"$snapshots\" -type d -exec chmod u+w {} +\n"
			"        rm -rf \"$snapshots\" \"$run/prepared\"\n"
			"    fi\n",
			plan->request.purpose == PURPOSE_JOB ? "!status" : "step");
	if (plan->request.purpose != PURPOSE_JOB && !job_has_own_folder(plan->request.job))
		fputs("    cd \"$run\" && rm -rf " RUN_SANDBOX "\n", script);
}

static void write_finish(const struct plan *plan, FILE *script)
{
	shell_put_heading(script, "On any exit: stage out, and save the profile and the status");
	fputs("step=0 # the current step; -1 if all steps succeeded but staging out failed\n"
	      "finish() {\n"
	      "    status=$?\n"
	      "    set +e\n"
	      "    trap '' INT TERM ERR\n",
	      script);
	outputs_write_staging(plan, script);
	write_snippets(plan, false, script);
	write_cleanup(plan, script);
	confinement_write_cleanup(plan, script);
	fputs("    " DESCRIPTION_VARIABLE "=$run/" RUN_DESCRIPTION " \\\n"
	      "        \"$whorl\" merge \"$run\"/profiles/*.whorl -o \"$run/" RUN_PROFILE
	      "\" 2>/dev/null && rm -r \"$run/profiles\"\n"
	      "    echo \"$status $step $SECONDS\" >\"$run/" RUN_STATUS "\"\n"
	      "    exit \"$status\"\n"
	      "}\n",
	      script);
	fputs(script_prepares(plan) ? "[[ ${1:-} == " SCRIPT_PREPARE " ]] || trap finish EXIT\n"
				    : "trap finish EXIT\n",
	      script);
	fputs("trap 'exit 130' INT\ntrap 'exit 143' TERM\n"
	      "trap 'echo \"whorl: line $LINENO of " RUN_SCRIPT
	      " failed with status $?\" >&2' ERR\n",
	      script);
}

bool script_prepares(const struct plan *plan)
{
	return inputs_of(plan).count ||
	       (plan->request.stage.role != STAGE_RESTORED && image_needs_preparing(plan));
}

static void write_download_paths(const struct plan *plan, const char *fetched, FILE *script)
{
	const char *cache = plan->partition->cache;

	fprintf(script, "# Downloads for this run, and the cache that all runs share\nfetched=%s\n",
		shell_word(fetched));
	fprintf(script, "cache=%s\n",
		cache ? shell_path(cache) : "${XDG_CACHE_HOME:-$HOME/.cache}/whorl");
	/* Trials share $fetched for days, so each keeps its snapshots in its own folder. */
	if (inputs_of(plan).count)
		fprintf(script,
			"# The local inputs, as they were at submission\nsnapshots=%s/inputs\n",
			plan->request.purpose == PURPOSE_JOB ? "$fetched" : "$run");
}

static bool write_prepare_section(const struct plan *plan, FILE *script, struct error *error)
{
	bool is_cached = image_needs_preparing(plan) || inputs_has_downloads(plan);

	shell_put_heading(script, "At submission, by `bash " RUN_SCRIPT " " SCRIPT_PREPARE
				  "`, since a node may have no network and inputs may change");
	fprintf(script, "if [[ ! -e $run/prepared ]]; then\n    mkdir -p \"$fetched\"%s%s\n",
		inputs_of(plan).count ? " \"$snapshots\"" : "", is_cached ? " \"$cache\"" : "");
	inputs_write_fetch_at_submit(plan, script);
	if (image_needs_preparing(plan) && !image_write_preparing(plan, script, error))
		return false;
	fputs("    touch \"$run/prepared\"\n"
	      "fi\n"
	      "[[ ${1:-} != " SCRIPT_PREPARE " ]] || exit 0\n",
	      script);
	return true;
}

char *script_make(const struct plan *plan, const char *run, const char *fetched, bool is_dry_run,
		  struct error *error)
{
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *script = alloc_checked(open_memstream(&text, &size));

	write_head(plan, script);
	write_paths(plan, run, script);
	if (script_prepares(plan))
		write_download_paths(plan, fetched, script);
	if (inputs_of(plan).count || outputs_of(plan).count)
		shell_put_heading(script, "Functions that are the same for every job");
	inputs_write_functions(plan, script);
	outputs_write_functions(plan, script);
	write_finish(plan, script);
	if (is_dry_run)
		secrets_write_reading(plan, script);
	if (plan->scheduler == &slurm_scheduler)
		fputs("\n# The steps get this script's variables, also after sbatch "
		      "--export=NONE.\n"
		      "export PATH SLURM_EXPORT_ENV=ALL\n",
		      script);
	write_snippets(plan, true, script);

	bool is_written = !script_prepares(plan) || write_prepare_section(plan, script, error);

	inputs_write_stage_in(plan, script);
	outputs_write_backup(plan, script);
	confinement_write(plan, script);
	steps_write(plan, script);
	fclose(script);
	return is_written ? TAKE(text) : NULL;
}

static bool check_input(const struct plan *plan, size_t index, struct error *error)
{
	const struct job_file *job = plan->request.job;
	int line = job_line(job, inputs.items[index]);
	AUTO_FREE char *path = job_resolve(job, job->inputs.items[index].from);

	if (access(path, R_OK)) {
		job_fail(job, line, error, "cannot read the input '%s': %m", path);
		return error_remedy(error, "A relative path starts from the job file's folder.");
	}

	AUTO_FREE char *real = realpath(path, NULL), *base = realpath(job->base, NULL);

	if (plan->storage || !job_has_own_folder(job) || !real || !base ||
	    !text_path_is_within(base, real))
		return true;
	job_fail(job, line, error, "the input '%s' contains the folder that it would be copied to",
		 real);
	return error_remedy(error, "List the files in it, or work there with `directory: .`.");
}

bool script_check_files(const struct plan *plan, struct error *error)
{
	const struct job_file *job = plan->request.job;
	const struct site_image *entry = plan->container.entry;
	const struct document *file =
		entry ? &plan->request.site->document : &job->source->document;
	const char *image = plan->container.image;

	for (size_t i = 0; i < job->inputs.count; i++)
		if (location_kind(job->inputs.items[i].from) == LOCATION_LOCAL &&
		    !check_input(plan, i, error))
			return false;
	if (!image || location_is_in_registry(image) || !access(image, R_OK))
		return true;
	document_fail(file, entry ? document_line(file, entry) : job_line(job, image), error,
		      "cannot read the image '%s': %m", image);
	return error_remedy(error,
			    "Name a file, a folder, an image in the site's catalog, or a URL "
			    "such as docker://NAME.");
}
