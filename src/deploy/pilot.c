#include "deploy/pilot.h"

#include <string.h>

#include "base/log.h"
#include "base/units.h"
#include "deploy/files/job_file.h"
#include "deploy/submit.h"

#define USUAL_PILOT_S 60

static bool await_pilot(struct run_folder *run, struct error *error)
{
	if (!submit_await(run, NULL)) {
		if (submit_cancel(run, error))
			error_set(error, "the pilot was cancelled");
		return false;
	}
	if (run->has_ended && (!run->exit_code || run_met_limit(run, "cutoff_s")))
		return true;
	error_set(error, "the pilot failed, so the job was not submitted");
	return error_remedy(error, "See %s/" RUN_LOG ".", run->path);
}

bool pilot_run(const struct plan *wanted, struct error *error)
{
	const json_t *job = wanted->job->root, *smaller = json_at(job, "pilot.parameters");
	AUTO_FREE char *stem = run_stem(wanted->job), *work = job_file_work_key(job);
	AUTO_JSON json_t *root = json_copy((json_t *)job), *parameters = json_object();
	AUTO_JSON json_t *extra =
		json_pack("{s:s, s:b}", "work", work, "is_reduced", json_object_size(smaller) > 0);
	CLEANUP(run_close) struct run_folder run = {0};
	CLEANUP(plan_free) struct plan plan = *wanted;
	struct document reduced = *wanted->job;

	json_object_update(parameters, json_at(job, "parameters"));
	json_object_update(parameters, (json_t *)smaller);
	json_object_set(root, "parameters", parameters);
	reduced.root = root;
	plan.job = &reduced;
	plan.purpose = PURPOSE_PILOT;
	plan.cutoff_s = either(document_seconds(job, "pilot.time"), USUAL_PILOT_S);
	if (!plan_make(&plan, error) || !submit_run(&run, &plan, stem, extra, NULL, error))
		return false;
	log_progress("Waiting for the pilot %s, whose steps get %s each.", basename(run.path),
		     SECONDS_TEXT(plan.cutoff_s));
	submit_catch_interrupts();
	return await_pilot(&run, error);
}
