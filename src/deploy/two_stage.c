#include "deploy/two_stage.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "deploy/ending.h"
#include "deploy/files/job_file.h"
#include "deploy/schedulers/scheduler.h"
#include "deploy/stability.h"
#include "deploy/submit.h"

#define USUAL_WINDOW_S 60
#define USUAL_PATIENCE_S 600
#define USUAL_RETRIES 2
#define LOOKS_PER_WINDOW 6
#define MOVE_LOOK_S 0.2
#define RETRY_FACTOR 2
/* Of a first stage's time limit, after which it moves whether it has settled or not. */
#define LATEST_MOVE 0.8

#define TELL(stages, ...) ((stages)->is_quiet ? (void)0 : log_note(__VA_ARGS__))

static const json_t *wishes(const struct two_stage *stages)
{
	return json_at(stages->wanted->job->root, "two_stage");
}

static bool is_restartable(const struct two_stage *stages)
{
	return document_flag(wishes(stages), "restartable");
}

static double retries_of(const struct two_stage *stages)
{
	return either(json_number_at(wishes(stages), "retries"), USUAL_RETRIES);
}

/* A copy of the job's document, whose resources can be changed. */
static json_t *fresh_resources(struct two_stage *stages)
{
	const struct document *job = stages->wanted->job;
	json_t *resources = json_copy(json_at(job->root, "resources")) ?: json_object();

	json_decref(stages->job.root);
	stages->job = *job;
	stages->job.root = json_copy(job->root);
	json_object_set_new(stages->job.root, "resources", resources);
	return resources;
}

static const char *profiling_partition(const struct two_stage *stages)
{
	const char *name = json_text_at(wishes(stages), "partition");

	each_item (partition, stages->wanted->site->partitions)
		name = name
			       ?: document_flag(partition, "profiling")
				  ? json_text_at(partition, "name")
				  : NULL;
	return name;
}

/* CRIU cannot take ranks from their network, nor a process from its container's mounts. */
static bool can_checkpoint(const struct plan *plan)
{
	return json_at(plan->partition, "checkpoint_with") && !plan->runtime && !plan->storage &&
	       json_array_size(json_at(plan->job->root, "steps")) == 1 &&
	       !job_file_has_mpi(plan->job->root);
}

/* Whether the first stage may meet its partition's limit, which the job would not meet elsewhere.
 */
static bool may_run_out_of_time(const struct two_stage *stages)
{
	double wanted_s = document_seconds(stages->wanted->job->root, "resources.time"),
	       first_s = NAN, longest_s = 0;

	each_item (partition, stages->wanted->site->partitions) {
		double limit_s = either(document_seconds(partition, "time_limit"), INFINITY);

		if (text_is_in(json_text_at(partition, "name"),
			       NAME_LIST(profiling_partition(stages))))
			first_s = limit_s;
		else
			longest_s = fmax(longest_s, limit_s);
	}
	return first_s < fmin(wanted_s, longest_s);
}

static bool plan_first(struct two_stage *stages, struct plan *plan, struct error *error)
{
	json_t *resources = fresh_resources(stages);

	json_object_set_new(resources, "partition", json_string(profiling_partition(stages)));
	json_object_del(resources, "hosts");
	each_item (partition, may_run_out_of_time(stages) ? stages->wanted->site->partitions : NULL)
		if (text_is_in(json_text_at(partition, "name"),
			       NAME_LIST(profiling_partition(stages))))
			json_object_set(resources, "time", json_at(partition, "time_limit"));
	*plan = *stages->wanted;
	plan->job = &stages->job;
	plan->stage = (struct stage){
		STAGE_FIRST, .patience_s = either(document_seconds(wishes(stages), "patience"),
						  USUAL_PATIENCE_S)};
	if (!plan_make(plan, error))
		return false;
	plan->stage.can_checkpoint = can_checkpoint(plan);
	plan_explain(plan, "Stage", "the first, on the profiling partition");
	return true;
}

/* What the job states of its memory and threads was a guess, for the first stage. */
static bool plan_second(struct two_stage *stages, struct plan *plan, const struct history *history,
			struct stage stage, double memory_bytes, struct error *error)
{
	json_t *resources = fresh_resources(stages);

	json_object_del(resources, "memory");
	if (!job_file_has_mpi(stages->job.root) && history_base(history, stages->job.root)) {
		json_object_del(resources, "threads");
		json_object_del(resources, "cpus_per_rank");
	}
	if (memory_bytes > 0)
		json_object_set_new(resources, "memory",
				    json_sprintf("%.0fM", ceil(memory_bytes / MIB)));
	if (stage.role == STAGE_COPY)
		json_object_set_new(resources, "storage", json_string("none"));
	*plan = *stages->wanted;
	plan->job = &stages->job;
	plan->history = history;
	plan->stage = stage;
	plan->stage.profiling_partition = profiling_partition(stages);
	plan->stage.may_retry = is_restartable(stages) && retries_of(stages) >= 1;
	if (!plan_make(plan, error))
		return false;
	/* Where nothing was learnt, the user's guess is better than the scheduler's default. */
	if (isnan(plan->memory_bytes) && plan->scheduler->write_directives)
		plan->memory_bytes = document_bytes(stages->wanted->job->root, "resources.memory");
	plan_explain(plan, "Stage", "%s",
		     memory_bytes > 0		? "again, with more memory"
		     : stage.role == STAGE_COPY ? "the second, restored from a checkpoint"
						: "the second, from the beginning");
	return true;
}

/* A job that runs well is not given up for a place that cannot take it. */
static bool plan_move(struct two_stage *stages, struct plan *plan, const struct history *history,
		      struct stage stage, struct error *error)
{
	return plan_second(stages, plan, history, stage, NAN, error) &&
	       (!json_array_size(plan->lacks) ||
		error_set(error, "%s", json_string_value(json_array_get(plan->lacks, 0)))) &&
	       submit_would_be_taken(plan, &stages->run, error);
}

static bool names_no_partition(const struct plan *wanted)
{
	const char *asked = json_text_at(wanted->job->root, "resources.partition");

	each_item (partition, wanted->site->partitions)
		if (text_is_in(json_text_at(partition, "name"), NAME_LIST(asked)))
			return false;
	return asked;
}

/* A pilot has not shown that the job settles, and a smaller problem or another image shows less. */
static bool is_sized(const struct plan *plan)
{
	const struct earlier_run *base = plan->base;

	return base && (base->is_whole || base->run.has_moved) && plan_has_image_of(plan, base);
}

/* As it is stated. A job that cannot leave the profiling partition would be killed there. */
static bool plan_single(struct two_stage *stages, struct plan *plan, struct error *error)
{
	*plan = *stages->wanted;
	plan->stage =
		(struct stage){STAGE_SECOND, .profiling_partition = profiling_partition(stages)};
	if (!plan_make(plan, error))
		return false;
	plan_explain(
		plan, "Stage",
		"the only one, since the job may outlast the time limit of %s and cannot be moved; "
		"state its `time`, or that it is `restartable`",
		profiling_partition(stages));
	return true;
}

static void discard(struct plan *plan)
{
	plan_free(plan);
	*plan = (struct plan){0};
}

bool two_stage_plan(struct two_stage *stages, struct plan *plan, struct error *error)
{
	const struct plan *wanted = stages->wanted;

	if (!profiling_partition(stages) || json_array_size(wanted->site->partitions) < 2) {
		document_refuse(wanted->job, wishes(stages), error,
				"two stages need a profiling partition, and another");
		return error_remedy(error, "Give one in the site file `profiling: true`, or name "
					   "it as the `partition` of `two_stage`.");
	}
	/* The second plan refuses a mistyped partition, which should not wait for the move. */
	if (history_base(wanted->history, wanted->job->root) || names_no_partition(wanted)) {
		if (!plan_second(stages, plan, wanted->history,
				 (struct stage){.role = STAGE_SECOND}, NAN, error))
			return false;
		if (is_sized(plan))
			return true;
		discard(plan);
	}
	if (!plan_first(stages, plan, error))
		return false;
	if (!may_run_out_of_time(stages) || is_restartable(stages) || plan->stage.can_checkpoint)
		return true;
	discard(plan);
	return plan_single(stages, plan, error);
}

static bool submit(struct two_stage *stages, struct run_folder *run, const struct plan *plan,
		   struct error *error)
{
	AUTO_FREE char *stem = run_stem(plan->job);
	/* A copy's profile lacks the beginning, so its time is no guide. */
	AUTO_JSON json_t *extra =
		json_pack("{s:s, s:b, s:o, s:o}", "stage",
			  plan->stage.role == STAGE_FIRST ? "first" : "second", "is_reduced",
			  plan->stage.role == STAGE_COPY, "follows", json_text(stages->run.path),
			  "content", plan_content(plan, &stages->wanted->history->work));

	if (!submit_run(run, plan, stem, extra, stages->fetched, error))
		return false;
	stages->fetched = stages->fetched ?: alloc_printf("%s/fetched", run->path);
	TELL(stages, "%s is on %s, with %d thread%s and %s.", basename(run->path),
	     plan->target->name, plan->layout.threads, PLURAL(plan->layout.threads),
	     plan->memory_bytes > 0 ? BYTES_TEXT(plan->memory_bytes) : "the usual memory");
	return true;
}

static void hand_over(struct two_stage *stages, struct run_folder *next)
{
	run_close(&stages->run);
	stages->run = *next;
	*next = (struct run_folder){0};
}

/* NULL if the job ends first. */
static json_t *await_stability(struct two_stage *stages)
{
	double window_s = either(document_seconds(wishes(stages), "window"), USUAL_WINDOW_S);
	use_list uses = {0};
	double latest_s = may_run_out_of_time(stages)
				  ? LATEST_MOVE * json_number_at(stages->run.record, "time_limit_s")
				  : NAN;
	json_t *fingerprint = NULL;
	bool is_due = false;

	while (!is_due && submit_pause(&stages->run, fmin(window_s, latest_s / LOOKS_PER_WINDOW) /
							     LOOKS_PER_WINDOW)) {
		json_decref(fingerprint);
		fingerprint = stability_look(&stages->run, &uses);
		is_due = stability_holds(&uses, window_s) ||
			 json_number_at(fingerprint, "wall_s") >= latest_s;
	}
	if (!is_due)
		json_decref(TAKE(fingerprint));
	array_free(&uses);
	return fingerprint;
}

static bool has_file(const struct run_folder *run, const char *name)
{
	AUTO_FREE char *path = alloc_printf("%s/%s", run->path, name);

	return !faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW);
}

/* Claims the job for the original, unless the copy has. Returns whether it has. */
static bool settle_owner(const struct run_folder *first)
{
	AUTO_FREE char *path = alloc_printf("%s/" RUN_OWNER, first->path);

	return symlink(OWNER_ORIGINAL, path) && run_is_owned_by(first->path, OWNER_COPY);
}

static bool move_by_checkpoint(struct two_stage *stages, const struct history *history)
{
	struct run_folder *first = &stages->run;
	CLEANUP(run_close) struct run_folder copy = {0};
	CLEANUP(plan_free) struct plan plan = {0};
	struct error error = {.cause = "its partition has no `checkpoint_with`"};

	if (!plan_move(stages, &plan, history, (struct stage){STAGE_COPY, .first_run = first->path},
		       &error) ||
	    !can_checkpoint(&plan) || !run_write(first, RUN_MOVE, "\n", &error)) {
		log_warning("the job cannot be restored there: %s", error.cause);
		return false;
	}
	while (!has_file(first, RUN_FROZEN) && !has_file(first, RUN_OWNER) &&
	       submit_pause(first, MOVE_LOOK_S))
		continue;
	if (has_file(first, RUN_FROZEN) && !submit_is_interrupted() &&
	    !submit(stages, &copy, &plan, &error))
		log_error(&error);
	while (json_at(copy.record, "id") && !has_file(first, RUN_OWNER) &&
	       submit_pause(&copy, MOVE_LOOK_S))
		continue;
	if (settle_owner(first)) {
		hand_over(stages, &copy);
		return true;
	}
	if (json_at(copy.record, "id"))
		run_refresh(&copy);
	/* The job file stood for the copy, so whoever cancelled that meant the job. */
	if (copy.is_cancelled)
		submit_cancel(first, &error);
	else if (json_at(copy.record, "id"))
		submit_cancel(&copy, &error);
	run_refresh(first);
	if (!first->has_ended && !first->is_cancelled)
		log_warning("no copy of the job ran, so it goes on; see %s/checkpoint",
			    first->path);
	return false;
}

/* The plan comes first, so that a job is never ended without one. */
static bool move_by_restart(struct two_stage *stages, const struct history *history,
			    struct error *error)
{
	CLEANUP(run_close) struct run_folder next = {0};
	CLEANUP(plan_free) struct plan plan = {0};
	AUTO_FREE char *mark = alloc_printf("%s/" RUN_MOVED, stages->run.path);

	if (!plan_move(stages, &plan, history, (struct stage){.role = STAGE_SECOND}, error) ||
	    !run_write(&stages->run, RUN_MOVED, "\n", error) ||
	    !submit_cancel(&stages->run, error)) {
		unlink(mark);
		if (!stages->run.has_ended)
			log_warning("the job stays where it is: %s", error->cause);
		return true;
	}

	/* Until the next run is submitted there is none, so a lost terminal must not end whorl. */
	sigset_t hang_up, before;

	sigemptyset(&hang_up);
	sigaddset(&hang_up, SIGHUP);
	sigprocmask(SIG_BLOCK, &hang_up, &before);
	submit_await_absence(&stages->run);

	bool is_done = stages->run.has_ended && !stages->run.exit_code,
	     is_submitted = !is_done && submit(stages, &next, &plan, error);

	if (is_submitted)
		hand_over(stages, &next);
	else
		unlink(mark);
	sigprocmask(SIG_SETMASK, &before, NULL);
	return is_done || is_submitted ||
	       error_remedy(error, "The job was ended for the move, and has to be deployed again.");
}

static bool move(struct two_stage *stages, bool checkpoints, struct error *error)
{
	AUTO_JSON json_t *fingerprint = await_stability(stages);
	CLEANUP(history_close) struct history history = {0};

	if (!fingerprint)
		return true;
	TELL(stages, "It is sized after %s, at a peak of %s.",
	     SECONDS_TEXT(json_number_at(fingerprint, "wall_s")),
	     BYTES_TEXT(json_number_at(fingerprint, "memory.peak_bytes")));
	history_add(&history, stages->run.path, fingerprint);
	if ((checkpoints && move_by_checkpoint(stages, &history)) || submit_is_interrupted() ||
	    stages->run.has_ended || stages->run.is_cancelled)
		return true;
	if (is_restartable(stages))
		return move_by_restart(stages, &history, error);
	TELL(stages,
	     "It stays there, since it is not `restartable`. The next run is sized from this one.");
	return true;
}

/* Returns whether another run has begun. */
static bool retry(struct two_stage *stages, bool may_retry)
{
	AUTO_JSON json_t *fingerprint = run_fingerprint(&stages->run);
	double peak_bytes = json_number_at(fingerprint, "memory.peak_bytes"),
	       had_bytes = either(json_number_at(stages->run.record, "memory_bytes"),
				  json_number_at(fingerprint, "request.memory_bytes"));
	CLEANUP(history_close) struct history history = {0};
	CLEANUP(run_close) struct run_folder next = {0};
	CLEANUP(plan_free) struct plan plan = {0};
	double most_bytes = NAN;
	struct error error;

	if (!ending_is_for_memory(&stages->run, fingerprint))
		return false;
	array_each (target, &stages->wanted->site->targets)
		if (strcmp(target->name, profiling_partition(stages)) != 0)
			most_bytes = fmax(most_bytes, target->memory.bytes);

	double bytes = fmin(RETRY_FACTOR * fmax(had_bytes, peak_bytes), most_bytes);

	if (!may_retry || !is_restartable(stages) || !(bytes > either(had_bytes, 0))) {
		log_warning("the job outgrew its memory, and %s",
			    !is_restartable(stages) ? "is not `restartable`"
			    : !may_retry	    ? "has no `retries` left"
						    : "no more is to be had");
		return false;
	}
	TELL(stages, "It outgrew its memory.");
	submit_await_absence(&stages->run);
	history_load(&history, stages->wanted->job, stages->wanted->site);
	if (!plan_second(stages, &plan, &history, (struct stage){.role = STAGE_SECOND}, bytes,
			 &error) ||
	    !submit(stages, &next, &plan, &error)) {
		log_error(&error);
		return false;
	}
	hand_over(stages, &next);
	return true;
}

bool two_stage_run(struct two_stage *stages, const struct plan *plan, struct error *error)
{
	CLEANUP(run_close) struct run_folder first = {0};
	double retries = retries_of(stages);

	if (!submit(stages, &first, plan, error))
		return false;
	hand_over(stages, &first);
	submit_catch_interrupts();
	if (plan->stage.role == STAGE_FIRST && !move(stages, plan->stage.can_checkpoint, error))
		return false;
	while (!submit_is_interrupted() && submit_await(&stages->run, stages->echo) &&
	       retry(stages, retries-- >= 1))
		continue;
	return true;
}

void two_stage_free(struct two_stage *stages)
{
	run_close(&stages->run);
	json_decref(stages->job.root);
	free(stages->fetched);
}
