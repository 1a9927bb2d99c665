#include "deploy/pilot.h"

#include <string.h>

#include "base/log.h"
#include "base/units.h"
#include "deploy/planner/planner.h"
#include "deploy/runs/limit_hit.h"
#include "deploy/runs/run_control.h"
#include "deploy/submit.h"

#define DEFAULT_PILOT_S 60

static bool await_pilot(struct run_folder *run, struct error *error)
{
	if (!run_await(run, NULL)) {
		if (run_cancel(run, error))
			error_set(error, "the pilot was cancelled");
		return false;
	}
	if (run->has_ended && (!run->exit_code || run_reached(run, run->record.cutoff_s)))
		return true;
	error_set(error, "the pilot failed, so the job was not submitted");
	return error_remedy(error, "See %s/" RUN_LOG ".", run->path);
}

bool pilot_run(const struct plan_request *wanted, struct error *error)
{
	const struct job_pilot *pilot = &wanted->job->pilot;
	AUTO_JOB struct job_file *reduced = job_file_copy(wanted->job);
	AUTO_FREE char *stem = run_stem(wanted->job);
	struct plan_request request = *wanted;
	CLEANUP(plan_free) struct plan plan = {0};

	variables_update(&reduced->parameters, &pilot->parameters);
	request.job = reduced;
	request.purpose = PURPOSE_PILOT;
	request.cutoff_s = either(pilot->time, DEFAULT_PILOT_S);
	if (!plan_make(&plan, &request, error))
		return false;

	CLEANUP(run_close)
	struct run_folder run = {.record = plan_record(&plan, &wanted->history->workload)};

	/* Give the pilot the full job's workload key, so that it counts as that job's history. */
	free(run.record.work);
	run.record.work = job_workload_key(wanted->job);
	run.record.is_reduced = flag_of(pilot->parameters.count);
	if (!submit_run(&run, &plan, stem, NULL, error))
		return false;
	log_progress("Waiting for the pilot %s. Each of its steps may run for %s.",
		     basename(run.path), SECONDS_TEXT(plan.limits.cutoff_s));
	run_catch_interrupts();
	return await_pilot(&run, error);
}
