#include "deploy/submit.h"

#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "base/tool.h"
#include "deploy/config/environment.h"
#include "deploy/description.h"
#include "deploy/runs/output_conflict.h"
#include "deploy/sandbox/sandbox.h"
#include "deploy/script/directives.h"
#include "deploy/script/script.h"

#define TEST_SCRIPT "next.sh"

static bool prepare(const struct run_folder *run, char *script, struct error *error)
{
	AUTO_FREE char *log = alloc_printf("%s/prepare.log", run->path);
	bool is_quiet = run->record.purpose == PURPOSE_TRIAL;

	if (tool_run(&(struct tool){(char *[]){"bash", script, SCRIPT_PREPARE, NULL}, run->path,
				    .output = is_quiet ? log : NULL},
		     error))
		return true;
	error_set(error, "cannot fetch the inputs or build the image, so nothing was submitted");
	return error_remedy(error, "The cause is %s%s.", is_quiet ? "in " : "above",
			    is_quiet ? log : "");
}

/* The log's path with %j or %J replaced by the job's id, as the scheduler does. */
static char *log_path(const struct submission *submission, const char *own, const char *id)
{
	const char *mark = own ? strcasestr(own, "%j") : NULL;
	AUTO_FREE char *name = mark ? alloc_printf("%.*s%s%s", (int)(mark - own), own, id, mark + 2)
				    : alloc_string(own);

	return name && *name != '/' ? alloc_printf("%s/%s", submission->folder, name)
				    : alloc_string(name);
}

static bool send_to_scheduler(struct run_folder *run, const struct plan *plan, const char *script,
			      struct error *error)
{
	struct job_log own = directives_log(plan);
	struct submission submission = {script, own.output ? plan->request.job->base : run->path,
					own.output ? NULL : RUN_LOG};
	AUTO_FREE char *id = plan->scheduler->submit(&submission, error);

	if (!id)
		return *error->remedy ? false
				      : error_remedy(error,
						     "The script is %s. With --scheduler local the "
						     "job runs on this machine.",
						     script);
	run->record.log = log_path(&submission, own.output, id);
	run->record.error_log = log_path(&submission, own.errors, id);
	run->record.id = TAKE(id);
	return run_save_record(run, error);
}

/* Exports the job's variables, even if a site or a user restricts which ones sbatch passes on. */
static void pass_environment(const struct plan *plan)
{
	AUTO_FREE char *names = environment_prefixed_names(plan->request.job, ',');
	const char *exported = NULL;

	environment_export(plan->request.job);
	array_each (line, &plan->partition->directives)
		if (text_starts_with(*line, "--export"))
			exported = strpbrk(*line, "= ");
	exported = getenv("SBATCH_EXPORT") ?: exported ? exported + 1 : "ALL";
	if (!names || !strncasecmp(exported, "ALL", strlen("ALL")) || strstr(exported, names))
		return;

	bool is_empty = !strcasecmp(exported, "NONE") || !strcasecmp(exported, "NIL");
	AUTO_FREE char *list =
		alloc_printf("%s%s%s", is_empty ? "" : exported, is_empty ? "" : ",", names);

	setenv("SBATCH_EXPORT", list, true);
}

static void discard(struct run_folder *run)
{
	tool_run(&(struct tool){.words = (char *[]){"rm", "-rf", "--", run->path, NULL}},
		 &(struct error){0});
	free(TAKE(run->path));
}

bool submit_run(struct run_folder *run, const struct plan *wanted, const char *stem,
		const char *fetched, struct error *error)
{
	bool is_job = wanted->request.purpose == PURPOSE_JOB;
	text_list *outputs = &run->record.outputs_in_place;

	if (is_job)
		*outputs = outputs_in_place(wanted->request.job);
	schema_start_list(outputs);
	/* A later stage takes over from the run before it, so that run is no conflict. */
	if ((!run->record.follows && !output_conflict_check(outputs, stem, error)) ||
	    !script_check_files(wanted, error) || !(run->path = run_next_path(stem, true, error)))
		return false;

	AUTO_JOB struct job_file *sandboxed = is_job ? NULL : sandbox_job(wanted, run->path, error);
	struct plan plan = *wanted;

	plan.request.job = is_job ? wanted->request.job : sandboxed;

	AUTO_FREE char *own = alloc_printf("%s/fetched", run->path),
		       *script = alloc_printf("%s/" RUN_SCRIPT, run->path);
	AUTO_FREE char *text = plan.request.job
				       ? script_make(&plan, run->path, fetched ?: own, false, error)
				       : NULL;

	if (!text) {
		discard(run);
		return false;
	}

	AUTO_FREE char *description = description_text(&plan);

	pass_environment(&plan);
	return run_write(run, RUN_SCRIPT, text, error) &&
	       run_write(run, RUN_DESCRIPTION, description, error) && run_save_record(run, error) &&
	       (!script_prepares(&plan) || prepare(run, script, error)) &&
	       send_to_scheduler(run, &plan, script, error);
}

bool submit_test(const struct plan *plan, const struct run_folder *beside, struct error *error)
{
	if (!plan->scheduler->test_submit)
		return true;

	AUTO_FREE char *path = alloc_printf("%s/" TEST_SCRIPT, beside->path),
		       *text = script_make(plan, beside->path, beside->path, false, error);
	bool is_accepted = text && run_write(beside, TEST_SCRIPT, text, error) &&
			   plan->scheduler->test_submit(path, error);

	unlink(path);
	return is_accepted;
}
