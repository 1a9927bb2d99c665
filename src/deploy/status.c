#include "deploy/status.h"

#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "deploy/runs/limit_hit.h"
#include "deploy/runs/run_control.h"

static const struct {
	const char *name, *phrase;
} states[] = {
	[RUN_STATE_UNSUBMITTED] = {"unsubmitted", "was not submitted"},
	[RUN_STATE_QUEUED] = {"queued", "is waiting in the queue"},
	[RUN_STATE_RUNNING] = {"running", "is running"},
	[RUN_STATE_COMPLETED] = {"completed", NULL},
	[RUN_STATE_FAILED] = {"failed", NULL},
	[RUN_STATE_TIMED_OUT] = {"timed-out", "ran out of time"},
	[RUN_STATE_CANCELLED] = {"cancelled", "was cancelled"},
	[RUN_STATE_MOVED] = {"moved", "was moved, and continues in a later run"},
	[RUN_STATE_LOST] = {"lost", "ended without a status: it was killed, or its node failed"},
	[RUN_STATE_UNKNOWN] = {"unknown",
			       "has not ended, and its scheduler cannot be reached from here"},
};

static enum deployed_state state_of(struct run_folder *run)
{
	static const enum deployed_state by_queue_state[] = {[QUEUE_GONE] = RUN_STATE_LOST,
							     [QUEUE_WAITING] = RUN_STATE_QUEUED,
							     [QUEUE_RUNNING] = RUN_STATE_RUNNING,
							     [QUEUE_UNKNOWN] = RUN_STATE_UNKNOWN};
	enum queue_state queued = run->has_ended ? QUEUE_GONE : run_queue_state(run);

	run_refresh(run);
	if (run->has_ended && !run->exit_code)
		return RUN_STATE_COMPLETED;
	if (run->has_moved)
		return RUN_STATE_MOVED;
	if (run->is_cancelled)
		return RUN_STATE_CANCELLED;
	if (run_reached(run, fmin(run->record.time_limit_s, run->record.cutoff_s)))
		return RUN_STATE_TIMED_OUT;
	if (run->has_ended)
		return RUN_STATE_FAILED;
	return run->record.id ? by_queue_state[queued] : RUN_STATE_UNSUBMITTED;
}

struct run_status status_of(struct run_folder *run)
{
	struct run_status status = {run, state_of(run), false, NAN, NAN, PART_COUNT};
	AUTO_FINGERPRINT struct fingerprint *fingerprint = run_fingerprint(run);

	if (!fingerprint)
		return status;
	status.has_profile = true;
	status.wall_s = fingerprint->wall_s;
	status.bound = fingerprint->bound;
	if (!run->exit_code && status.wall_s > 0)
		status.prediction_error = run->record.prediction.wall_s / status.wall_s - 1;
	return status;
}

/* NULL if it left none. */
static char *profile_path(const struct run_status *status)
{
	return status->has_profile ? alloc_printf("%s/" RUN_PROFILE, status->run->path) : NULL;
}

json_t *status_to_json(const struct run_status *status)
{
	const struct run_folder *run = status->run;
	AUTO_FREE char *profile = profile_path(status);
	json_t *json = json_pack(
		"{s:s, s:o, s:o, s:o, s:o, s:o, s:o, s:s?, s:o}", "state",
		states[status->state].name, "folder", json_text(run->path), "exit_code",
		json_count(run->has_ended ? run->exit_code : NAN), "failed_step",
		json_count(run->has_ended && run->exit_code && run->step > 0 ? run->step : NAN),
		"elapsed_s", json_figure(run->has_ended ? run->elapsed_s : NAN), "wall_s",
		json_figure(status->wall_s), "prediction_error",
		json_figure(status->prediction_error), "bound",
		status->bound < PART_COUNT ? part_names[status->bound] : NULL, "profile",
		json_text(profile));

	/* Omit the digests: people share a status, and a small file could be guessed from one. */
	json_object_update_new(json, run_record_to_json(&run->record, false));
	return json;
}

static char *describe_state(const struct run_status *status)
{
	const struct run_folder *run = status->run;
	const text_list *names = &run->record.step_names;

	if (states[status->state].phrase)
		return alloc_string(states[status->state].phrase);
	if (status->state == RUN_STATE_COMPLETED)
		return alloc_printf("completed in %s",
				    SECONDS_TEXT(either(status->wall_s, run->elapsed_s)));
	if (run->step < 0)
		return alloc_string(
			"failed after its steps, because an output was missing or could "
			"not be copied; its log says which");
	if (!run->step)
		return alloc_printf("failed outside its steps, with exit code %d; see its log",
				    run->exit_code);

	const char *name = (size_t)run->step <= names->count ? names->items[run->step - 1] : NULL;

	return alloc_printf("failed in step %d%s%s%s, with exit code %d", run->step,
			    name ? " (" : "", name ?: "", name ? ")" : "", run->exit_code);
}

void status_print(const struct run_status *status, FILE *stream)
{
	const struct run_folder *run = status->run;
	const struct run_prediction *predicted = &run->record.prediction;
	double miss = status->prediction_error;
	AUTO_FREE char *state = describe_state(status), *profile = profile_path(status),
		       *quoted = text_shell_word(profile ?: "");

	text_print_line(stream, "%s %s.", basename(run->path), state);
	if (!isnan(miss))
		text_print_line(
			stream, "%-11s %s, which is %s too %s; the run time was %s the interval",
			"Predicted", SECONDS_TEXT(predicted->wall_s), SHARE_TEXT(fabs(miss)),
			miss > 0 ? "long" : "short",
			status->wall_s >= predicted->low_s && status->wall_s <= predicted->high_s
				? "within"
				: "outside");
	if (run->record.id && run_scheduler(run) != &local_scheduler)
		text_print_line(stream, "%-11s %s in %s", "Job", run->record.id,
				run_scheduler(run)->name);
	if (status->bound != PART_COUNT && status->bound != PART_UNKNOWN)
		text_print_line(stream, "%-11s %s", "Bound by", part_names[status->bound]);
	text_print_line(stream, "%-11s %s", "Folder", run->path);
	if (profile)
		text_print_line(stream, "%-11s whorl report %s", "Profile", quoted);
}
