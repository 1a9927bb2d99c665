#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "base/tool.h"
#include "deploy/files/job_file.h"
#include "deploy/files/place.h"
#include "deploy/schedulers/scheduler.h"
#include "deploy/script/parts.h"
#include "host/runtimes/table.h"

static bool holds(const json_t *snippet, const char *key, const char *fact)
{
	return !json_at(snippet, key) || !strcasecmp(json_text_at(snippet, key), fact ?: "");
}

static bool applies(const struct plan *plan, const json_t *snippet)
{
	const json_t *job = plan->job->root;
	const char *option = json_text_at(snippet, "option");

	return holds(snippet, "partition", plan->target->name) &&
	       holds(snippet, "application",
		     json_text_at(job, "application.name")
			     ?: json_text_at(plan->entry, "application")) &&
	       holds(snippet, "storage", json_text_at(plan->storage, "class")) &&
	       (!option || document_list_has(json_at(job, "application.options"), option));
}

static void write_snippets(const struct plan *plan, const char *when, FILE *script)
{
	each_item (snippet, json_at(plan->site->document.root, "snippets")) {
		const char *text = json_text_at(snippet, when);

		if (text && *text && applies(plan, snippet))
			fprintf(script, "\n# From the site file\n%s%s", text,
				text[strlen(text) - 1] == '\n' ? "" : "\n");
	}
}

static void write_head(const struct plan *plan, FILE *script)
{
	const char *topic;
	json_t *reason;

	fputs("#!/bin/bash\n", script);
	if (plan->scheduler->write_directives) {
		scheduler_write_directives(plan, script);
		each_item (line, json_at(plan->partition, "directives"))
			fprintf(script, "%s %s\n", plan->scheduler->directive,
				json_string_value(line));
	}
	fputs("#\n", script);
	shell_put_comment(script, "Written by whorl " WHORL_VERSION " for the job %s.",
			  json_text_at(plan->job->root, "name"));
	json_object_foreach (plan->reasons, topic, reason)
		shell_put_comment(script, "%-11s %s", topic, json_string_value(reason));
	fputs("#\n# To see each command as it runs: bash -x " RUN_SCRIPT "\n"
	      "# What is in single quotes is meant as text, and finish is called by a trap.\n"
	      "# shellcheck disable=SC1003,SC1112,SC2016,SC2034,SC2088,SC2317\n"
	      "set -eo pipefail\n",
	      script);
}

static void write_places(const struct plan *plan, const char *run, FILE *script)
{
	AUTO_FREE char *self = tool_self();

	shell_put_heading(script, "Places");
	fprintf(script,
		"# This run's folder, with its log, status and profile\nrun=%s\n"
		"mkdir -p \"$run/profiles\"\nchmod 700 \"$run\"\nwhorl=%s\n",
		shell_word(run), shell_word(json_text_at(plan->partition, "whorl") ?: self));
	stage_write(plan, script);
	inputs_write_folder_name(plan, script);
}

/* A first stage leaves the snapshots to the second, and a run that failed may be requeued. */
static void write_tidying(const struct plan *plan, FILE *script)
{
	if (inputs_of(plan))
		fprintf(script,
			"    if ((%s)); then\n"
			"        find \"$snapshots\" -type d -exec chmod u+w {} +\n"
			"        rm -rf \"$snapshots\" \"$run/prepared\"\n"
			"    fi\n",
			plan->purpose == PURPOSE_JOB ? "!status" : "step");
	if (plan->purpose != PURPOSE_JOB && !job_file_has_own_folder(plan->job->root))
		fputs("    cd \"$run\" && rm -rf " RUN_PRIVATE "\n", script);
}

static void write_finish(const struct plan *plan, FILE *script)
{
	shell_put_heading(script, "However the job ends, its outputs, profile and status are kept");
	fputs("step=0 # the one that is running; -1 if all succeeded, and an output did not\n"
	      "finish() {\n"
	      "    status=$?\n"
	      "    set +e\n"
	      "    trap '' INT TERM ERR\n",
	      script);
	outputs_write_delivery(plan, script);
	write_snippets(plan, "after", script);
	write_tidying(plan, script);
	writable_write_ending(plan, script);
	fputs("    \"$whorl\" merge \"$run\"/profiles/*.whorl -o \"$run/" RUN_PROFILE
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
	return inputs_of(plan) || (plan->stage.role != STAGE_COPY && image_needs_preparing(plan));
}

static void write_stores(const struct plan *plan, const char *fetched, FILE *script)
{
	const char *cache = json_text_at(plan->partition, "cache");

	fprintf(script, "# What was downloaded for this run, and for many\nfetched=%s\n",
		shell_word(fetched));
	fprintf(script, "cache=%s\n",
		cache ? shell_path(cache) : "${XDG_CACHE_HOME:-$HOME/.cache}/whorl");
	/* The trials of a search share their downloads over many days. */
	if (inputs_of(plan))
		fprintf(script,
			"# The local inputs, as they were at submission\nsnapshots=%s/inputs\n",
			plan->purpose == PURPOSE_JOB ? "$fetched" : "$run");
}

static bool write_preparing(const struct plan *plan, FILE *script, struct error *error)
{
	bool is_cached = image_needs_preparing(plan);

	each_item (input, inputs_of(plan))
		is_cached |= place_kind(json_text_at(input, "from")) != PLACE_LOCAL;
	shell_put_heading(script, "At submission, by `bash " RUN_SCRIPT " " SCRIPT_PREPARE
				  "`: a node may have no network, and inputs may change");
	fprintf(script, "if [[ ! -e $run/prepared ]]; then\n    mkdir -p \"$fetched\"%s%s\n",
		inputs_of(plan) ? " \"$snapshots\"" : "", is_cached ? " \"$cache\"" : "");
	inputs_write_preparing(plan, script);
	if (image_needs_preparing(plan) && !image_write_preparing(plan, script, error))
		return false;
	fputs("    touch \"$run/prepared\"\n"
	      "fi\n"
	      "[[ ${1:-} != " SCRIPT_PREPARE " ]] || exit 0\n",
	      script);
	return true;
}

char *script_make(const struct plan *plan, const char *run, const char *fetched,
		  const struct words *settings, struct error *error)
{
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *script = alloc_checked(open_memstream(&text, &size));

	write_head(plan, script);
	write_places(plan, run, script);
	if (script_prepares(plan))
		write_stores(plan, fetched, script);
	if (inputs_of(plan) || outputs_of(plan))
		shell_put_heading(script, "Functions, the same for every job");
	inputs_write_functions(plan, script);
	outputs_write_functions(plan, script);
	write_finish(plan, script);
	if (settings)
		secrets_write_reading(plan, settings, script);
	if (plan->scheduler == &slurm_scheduler)
		fputs("\n# The steps get this script's variables, also after sbatch "
		      "--export=NONE.\n"
		      "export PATH SLURM_EXPORT_ENV=ALL\n",
		      script);
	write_snippets(plan, "before", script);

	bool is_sound = !script_prepares(plan) || write_preparing(plan, script, error);

	inputs_write_working_folder(plan, script);
	outputs_write_saving(plan, script);
	writable_write(plan, script);
	steps_write(plan, script);
	fclose(script);
	return is_sound ? TAKE(text) : NULL;
}

static bool check_input(const struct plan *plan, const json_t *input, struct error *error)
{
	const struct document *job = plan->job;
	AUTO_FREE char *path = document_path(job, json_text_at(input, "from"));

	if (access(path, R_OK)) {
		document_refuse(job, input, error, "cannot read the input '%s': %m", path);
		return error_remedy(error, "A relative path counts from the job file's folder.");
	}

	AUTO_FREE char *real = realpath(path, NULL), *home = realpath(job->folder, NULL);

	if (plan->storage || !job_file_has_own_folder(job->root) || !real || !home ||
	    !text_path_is_within(home, real))
		return true;
	document_refuse(job, input, error, "the input '%s' holds the folder that it is copied to",
			real);
	return error_remedy(error, "List what is in it, or run there with `directory: .`.");
}

bool script_check_files(const struct plan *plan, struct error *error)
{
	const struct document *job = plan->job;

	each_item (input, json_at(job->root, "inputs"))
		if (place_kind(json_text_at(input, "from")) == PLACE_LOCAL &&
		    !check_input(plan, input, error))
			return false;
	if (!plan->image || place_is_in_registry(plan->image) || !access(plan->image, R_OK))
		return true;
	document_refuse(plan->entry ? &plan->site->document : job,
			plan->entry ?: json_at(job->root, "image"), error,
			"cannot read the image '%s': %m", plan->image);
	return error_remedy(error, "Name a file, a folder, an image of the catalogue, or an "
				   "address such as docker://NAME.");
}
