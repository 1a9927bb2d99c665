#include "deploy/two_stage.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "deploy/planner/planner.h"
#include "deploy/runs/limit_hit.h"
#include "deploy/runs/run_control.h"
#include "deploy/runs/steady_state.h"
#include "deploy/submit.h"

#define DEFAULT_WINDOW_S 60
#define DEFAULT_FREEZE_TIMEOUT_S 600
#define DEFAULT_RETRIES 2
#define POLLS_PER_WINDOW 6
#define MOVE_POLL_S 0.2
#define RETRY_FACTOR 2
/* After this share of its time limit, a first stage moves even if it is not steady. */
#define LATEST_MOVE 0.8

#define NOTE(stages, ...) ((stages)->is_quiet ? (void)0 : log_note(__VA_ARGS__))

bool two_stage_is_requested(const struct job_file *job)
{
	return !schema_is_blank(job_two_stage_schema(), &job->two_stage) &&
	       !flag_is_false(job->two_stage.enabled);
}

static const struct job_two_stage *settings_of(const struct two_stage *stages)
{
	return &stages->wanted->job->two_stage;
}

static bool is_restartable(const struct two_stage *stages)
{
	return settings_of(stages)->restartable.is_true;
}

static double retries_of(const struct two_stage *stages)
{
	return either(settings_of(stages)->retries, DEFAULT_RETRIES);
}

/* A request for a fresh copy of the job, whose resources the caller may change. */
static struct plan_request start_request(struct two_stage *stages, struct plan_stage stage)
{
	struct plan_request request = *stages->wanted;

	job_file_free(&stages->job);
	request.job = stages->job = job_file_copy(stages->wanted->job);
	request.stage = stage;
	return request;
}

static const char *profiling_partition(const struct two_stage *stages)
{
	const char *name = settings_of(stages)->partition;

	array_each (partition, &stages->wanted->site->partitions)
		name = name ?: partition->profiling.is_true ? partition->name : NULL;
	return name;
}

/* CRIU cannot move ranks away from their network, or a process out of its container's mounts. */
static bool can_checkpoint(const struct plan *plan)
{
	return plan->partition->checkpoint_with.items && !plan->container.runtime &&
	       !plan->storage && plan->request.job->steps.count == 1 &&
	       !job_has_mpi(plan->request.job);
}

/* The profiling partition's time limit if the job may reach it there but not elsewhere, or NAN. */
static double tighter_limit_s(const struct two_stage *stages)
{
	const struct site *site = stages->wanted->site;
	const struct site_partition *first =
		site_partition_named(site, profiling_partition(stages));
	double longest_s = 0;

	array_each (partition, &site->partitions)
		if (partition != first)
			longest_s = fmax(longest_s, either(partition->time_limit, INFINITY));
	return first && first->time_limit < fmin(stages->wanted->job->resources.time, longest_s)
		       ? first->time_limit
		       : NAN;
}

static bool plan_first(struct two_stage *stages, struct plan *plan, struct error *error)
{
	double freeze_timeout_s = either(settings_of(stages)->patience, DEFAULT_FREEZE_TIMEOUT_S);
	struct plan_request request = start_request(
		stages, (struct plan_stage){STAGE_FIRST, .freeze_timeout_s = freeze_timeout_s});
	struct job_resources *resources = &stages->job->resources;

	text_set(&resources->partition, profiling_partition(stages));
	text_set(&resources->hosts, NULL);
	resources->time = either(tighter_limit_s(stages), resources->time);
	if (!plan_make(plan, &request, error))
		return false;
	plan->can_checkpoint = can_checkpoint(plan);
	plan_set_reason(&plan->notes, Stage, "the first, on the profiling partition");
	return true;
}

/* The memory and threads in the job file were a guess, and apply only to the first stage. */
static bool plan_second(struct two_stage *stages, struct plan *plan, const struct history *history,
			struct plan_stage stage, double memory_bytes, struct error *error)
{
	struct plan_request request = start_request(stages, stage);
	struct job_resources *resources = &stages->job->resources;

	resources->memory = MIB * ceil(memory_bytes / MIB);
	if (!job_has_mpi(stages->job) && history_baseline(history, stages->job))
		resources->threads = resources->cpus_per_rank = NAN;
	if (stage.role == STAGE_RESTORED)
		text_set(&resources->storage, "none");
	request.history = history;
	request.stage.profiling_partition = profiling_partition(stages);
	request.stage.may_retry = is_restartable(stages) && retries_of(stages) >= 1;
	if (!plan_make(plan, &request, error))
		return false;
	/* If nothing was measured, the user's guess is better than the scheduler's default. */
	if (isnan(plan->limits.memory_bytes) && has_queue(plan->scheduler))
		plan->limits.memory_bytes = stages->wanted->job->resources.memory;
	plan_set_reason(&plan->notes, Stage, "%s",
			memory_bytes > 0	       ? "a retry, with more memory"
			: stage.role == STAGE_RESTORED ? "the second, restored from a checkpoint"
						       : "the second, from the beginning");
	return true;
}

/* A job that is running well is not given up for a partition that cannot take it. */
static bool plan_move(struct two_stage *stages, struct plan *plan, const struct history *history,
		      struct plan_stage stage, struct error *error)
{
	return plan_second(stages, plan, history, stage, NAN, error) &&
	       (!plan->notes.unmet.count || error_set(error, "%s", *plan->notes.unmet.items)) &&
	       submit_test(plan, &stages->run, error);
}

/* Whether the baseline can size the job. A pilot or a run with another image cannot. */
static bool is_sized(const struct plan *plan)
{
	const struct earlier_run *baseline = plan->baseline;

	return baseline && (baseline->is_complete || baseline->run.has_moved) &&
	       plan_has_same_image_name(plan, baseline);
}

/* For a job that cannot leave the profiling partition, and would be killed there. */
static bool plan_single(struct two_stage *stages, struct plan *plan, struct error *error)
{
	struct plan_request request = start_request(
		stages, (struct plan_stage){STAGE_SECOND,
					    .profiling_partition = profiling_partition(stages)});

	if (!plan_make(plan, &request, error))
		return false;
	plan_set_reason(
		&plan->notes, Stage,
		"the only one, since the job may exceed the time limit of %s and cannot be moved; "
		"set its `time`, or mark it `restartable`",
		profiling_partition(stages));
	return true;
}

bool two_stage_plan(struct two_stage *stages, struct plan *plan, struct error *error)
{
	const struct plan_request *wanted = stages->wanted;
	const char *asked = wanted->job->resources.partition;

	if (!profiling_partition(stages) || wanted->site->partitions.count < 2) {
		job_fail(wanted->job, job_line(wanted->job, two_stage), error,
			 "two stages need a profiling partition and at least one other");
		return error_remedy(error,
				    "Give a partition `profiling: true` in the site file, or "
				    "name one as `two_stage.partition`.");
	}
	/* Try the second plan now, so that a misspelt partition fails before the move. */
	if (history_baseline(wanted->history, wanted->job) ||
	    (asked && !site_partition_named(wanted->site, asked))) {
		if (!plan_second(stages, plan, wanted->history,
				 (struct plan_stage){.role = STAGE_SECOND}, NAN, error))
			return false;
		if (is_sized(plan))
			return true;
		plan_free(plan);
	}
	if (!plan_first(stages, plan, error))
		return false;
	if (isnan(tighter_limit_s(stages)) || is_restartable(stages) || plan->can_checkpoint)
		return true;
	plan_free(plan);
	return plan_single(stages, plan, error);
}

static bool submit(struct two_stage *stages, struct run_folder *run, const struct plan *plan,
		   struct error *error)
{
	AUTO_FREE char *stem = run_stem(plan->request.job);

	run->record = plan_record(plan, &stages->wanted->history->workload);
	run->record.stage =
		plan->request.stage.role == STAGE_FIRST ? RUN_FIRST_STAGE : RUN_SECOND_STAGE;
	/* A restored copy's profile lacks the beginning, so its run time predicts nothing. */
	run->record.is_reduced = flag_of(plan->request.stage.role == STAGE_RESTORED);
	run->record.follows = alloc_string(stages->run.path);
	if (!submit_run(run, plan, stem, stages->fetched, error))
		return false;
	stages->fetched = stages->fetched ?: alloc_printf("%s/fetched", run->path);
	NOTE(stages, "Submitted %s to %s, with %d thread%s and %s.", basename(run->path),
	     plan->partition->machine->name, plan->layout.threads, PLURAL(plan->layout.threads),
	     plan->limits.memory_bytes > 0 ? BYTES_TEXT(plan->limits.memory_bytes)
					   : "the default memory");
	return true;
}

static void hand_over(struct two_stage *stages, struct run_folder *next)
{
	run_close(&stages->run);
	stages->run = *next;
	*next = (struct run_folder){0};
}

/* NULL if the job ends first. */
static struct fingerprint *await_steady_state(struct two_stage *stages)
{
	double window_s = either(settings_of(stages)->window, DEFAULT_WINDOW_S);
	double latest_s =
		tighter_limit_s(stages) > 0 ? LATEST_MOVE * stages->run.record.time_limit_s : NAN;
	double pause_s = fmin(window_s, latest_s / POLLS_PER_WINDOW) / POLLS_PER_WINDOW;
	AUTO_FINGERPRINT struct fingerprint *fingerprint = NULL;
	usage_sample_list samples = {0};
	bool is_due = false;

	while (!is_due && run_pause(&stages->run, pause_s)) {
		fingerprint_free(&fingerprint);
		fingerprint = steady_state_sample(&stages->run, &samples);
		is_due = steady_state_is_reached(&samples, window_s) ||
			 (fingerprint && fingerprint->wall_s >= latest_s);
	}
	array_free(&samples);
	return is_due ? TAKE(fingerprint) : NULL;
}

static bool has_file(const struct run_folder *run, const char *name)
{
	AUTO_FREE char *path = alloc_printf("%s/%s", run->path, name);

	return !faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW);
}

/* Claims the job for the original. Returns true if the copy has claimed it first. */
static bool lost_claim_to_copy(const struct run_folder *first)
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

	if (!plan_move(stages, &plan, history,
		       (struct plan_stage){STAGE_RESTORED, .first_run = first->path}, &error) ||
	    !can_checkpoint(&plan) || !run_write(first, RUN_MOVE, "\n", &error)) {
		log_warning("the job cannot be moved by checkpoint: %s", error.cause);
		return false;
	}
	while (!has_file(first, RUN_FROZEN) && !has_file(first, RUN_OWNER) &&
	       run_pause(first, MOVE_POLL_S))
		continue;
	if (has_file(first, RUN_FROZEN) && !run_is_interrupted() &&
	    !submit(stages, &copy, &plan, &error))
		log_error(&error);
	while (copy.record.id && !has_file(first, RUN_OWNER) && run_pause(&copy, MOVE_POLL_S))
		continue;
	if (lost_claim_to_copy(first)) {
		hand_over(stages, &copy);
		return true;
	}
	if (copy.record.id)
		run_refresh(&copy);
	/* Cancelling by job file reaches only the copy, so cancel the original too. */
	if (copy.is_cancelled)
		run_cancel(first, &error);
	else if (copy.record.id)
		run_cancel(&copy, &error);
	run_refresh(first);
	if (!first->has_ended && !first->is_cancelled)
		log_warning("the checkpoint was not restored, so the original job continues; see "
			    "%s/checkpoint",
			    first->path);
	return false;
}

/* The plan comes first, so that a job is never cancelled without one. */
static bool move_by_restart(struct two_stage *stages, const struct history *history,
			    struct error *error)
{
	CLEANUP(run_close) struct run_folder next = {0};
	CLEANUP(plan_free) struct plan plan = {0};
	AUTO_FREE char *mark = alloc_printf("%s/" RUN_MOVED, stages->run.path);

	if (!plan_move(stages, &plan, history, (struct plan_stage){.role = STAGE_SECOND}, error) ||
	    !run_write(&stages->run, RUN_MOVED, "\n", error) || !run_cancel(&stages->run, error)) {
		unlink(mark);
		if (!stages->run.has_ended)
			log_warning("the job stays where it is: %s", error->cause);
		return true;
	}

	/* Block SIGHUP, since the job would be lost if whorl ended before resubmitting it. */
	sigset_t hang_up, before;

	sigemptyset(&hang_up);
	sigaddset(&hang_up, SIGHUP);
	sigprocmask(SIG_BLOCK, &hang_up, &before);
	run_await_cleanup(&stages->run);

	bool is_done = stages->run.has_ended && !stages->run.exit_code,
	     is_submitted = !is_done && submit(stages, &next, &plan, error);

	if (is_submitted)
		hand_over(stages, &next);
	else
		unlink(mark);
	sigprocmask(SIG_SETMASK, &before, NULL);
	return is_done || is_submitted ||
	       error_remedy(error, "The job was cancelled for the move. Deploy it again.");
}

static bool move(struct two_stage *stages, bool checkpoints, struct error *error)
{
	AUTO_FINGERPRINT struct fingerprint *fingerprint = await_steady_state(stages);
	CLEANUP(history_close) struct history history = {0};

	if (!fingerprint)
		return true;
	NOTE(stages, "Measured the job for %s. Its peak memory is %s.",
	     SECONDS_TEXT(fingerprint->wall_s), BYTES_TEXT(fingerprint->memory.peak_bytes));
	history_add(&history, stages->run.path, fingerprint);
	if ((checkpoints && move_by_checkpoint(stages, &history)) || run_is_interrupted() ||
	    stages->run.has_ended || stages->run.is_cancelled)
		return true;
	if (is_restartable(stages))
		return move_by_restart(stages, &history, error);
	NOTE(stages,
	     "The job stays where it is, since it is not `restartable`. The next run will be sized "
	     "from this one.");
	return true;
}

/* Returns whether it has submitted another run. */
static bool retry(struct two_stage *stages, bool may_retry)
{
	AUTO_FINGERPRINT struct fingerprint *fingerprint = run_fingerprint(&stages->run);
	double peak_bytes = fingerprint ? fingerprint->memory.peak_bytes : NAN,
	       had_bytes = either(stages->run.record.memory_bytes,
				  fingerprint ? fingerprint->request.memory_bytes : NAN);
	CLEANUP(history_close) struct history history = {0};
	CLEANUP(run_close) struct run_folder next = {0};
	CLEANUP(plan_free) struct plan plan = {0};
	double most_bytes = NAN;
	struct error error;

	if (!run_hit_memory_limit(&stages->run, fingerprint))
		return false;
	array_each (target, &stages->wanted->site->machines)
		if (strcmp(target->name, profiling_partition(stages)) != 0)
			most_bytes = fmax(most_bytes, target->memory.bytes);

	double bytes = fmin(RETRY_FACTOR * fmax(had_bytes, peak_bytes), most_bytes);

	if (!may_retry || !is_restartable(stages) || !(bytes > either(had_bytes, 0))) {
		log_warning("the job ran out of memory, and %s",
			    !is_restartable(stages) ? "is not `restartable`"
			    : !may_retry	    ? "has no `retries` left"
						    : "no partition has more");
		return false;
	}
	NOTE(stages, "The job ran out of memory.");
	run_await_cleanup(&stages->run);
	history_load(&history, stages->wanted->job, stages->wanted->site);
	if (!plan_second(stages, &plan, &history, (struct plan_stage){.role = STAGE_SECOND}, bytes,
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
	run_catch_interrupts();
	if (plan->request.stage.role == STAGE_FIRST && !move(stages, plan->can_checkpoint, error))
		return false;
	while (!run_is_interrupted() && run_await(&stages->run, stages->echo) &&
	       retry(stages, retries-- >= 1))
		continue;
	return true;
}

void two_stage_free(struct two_stage *stages)
{
	run_close(&stages->run);
	job_file_free(&stages->job);
	free(stages->fetched);
}
