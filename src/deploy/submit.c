#include "deploy/submit.h"

#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/tool.h"
#include "deploy/files/environment.h"
#include "deploy/private/private.h"
#include "deploy/rivals.h"
#include "deploy/schedulers/scheduler.h"
#include "deploy/script/script.h"

#define TRIED_SCRIPT "next.sh"
#define LOOK_US 20000
#define LOOKS_PER_AGE 20
#define LONGEST_LOOK_US 1000000
/* Each question is dear to a scheduler. */
#define FIRST_QUESTION_NS (2 * SECOND_NS)
#define LONGEST_QUESTION_NS (60 * SECOND_NS)
/* A shared file system may show a node's last file late. */
#define LATE_STATUS_NS (5 * SECOND_NS)

static volatile sig_atomic_t is_interrupted;

static const struct scheduler *scheduler_of(const struct run_folder *run)
{
	return scheduler_named(json_text_at(run->record, "scheduler")) ?: &local_scheduler;
}

static enum queue_state ask(const struct run_folder *run)
{
	const char *id = json_text_at(run->record, "id");

	return id ? scheduler_of(run)->state(id) : QUEUE_GONE;
}

static bool is_alive(const struct run_folder *run)
{
	return ask(run) != QUEUE_GONE;
}

static bool prepare(const struct run_folder *run, char *script, struct error *error)
{
	AUTO_FREE char *log = alloc_printf("%s/prepare.log", run->path);
	bool is_quiet = !strcmp(json_text_at(run->record, "purpose"), "trial");

	if (tool_run(&(struct tool){(char *[]){"bash", script, SCRIPT_PREPARE, NULL}, run->path,
				    .output = is_quiet ? log : NULL},
		     error))
		return true;
	error_set(error, "cannot fetch the inputs or make the image, so nothing was submitted");
	return error_remedy(error, "The cause is %s%s.", is_quiet ? "in " : "above",
			    is_quiet ? log : "");
}

/* A scheduler puts the job's id for %j or %J. */
static json_t *log_path(const struct submission *submission, const char *own, const char *id)
{
	const char *mark = own ? strcasestr(own, "%j") : NULL;
	AUTO_FREE char *name = mark ? alloc_printf("%.*s%s%s", (int)(mark - own), own, id, mark + 2)
				    : alloc_string(own);
	AUTO_FREE char *path = name && *name != '/'
				       ? alloc_printf("%s/%s", submission->folder, name)
				       : alloc_string(name);

	return json_text(path);
}

static bool hand_in(struct run_folder *run, const struct plan *plan, const char *script,
		    struct error *error)
{
	const char *own_log = plan->scheduler->write_directives
				      ? scheduler_own_setting(plan, "log.output")
				      : NULL;
	struct submission submission = {script, own_log ? plan->job->folder : run->path,
					own_log ? NULL : RUN_LOG};
	AUTO_FREE char *id = plan->scheduler->submit(&submission, error);

	if (!id)
		return *error->remedy ? false
				      : error_remedy(error,
						     "The script is %s. With --scheduler local the "
						     "job runs on this machine.",
						     script);
	json_object_set_new(run->record, "id", json_text(id));
	json_object_set_new(run->record, "log", log_path(&submission, own_log, id));
	if (plan->scheduler->write_directives && scheduler_own_setting(plan, "log.errors"))
		json_object_set_new(
			run->record, "error_log",
			log_path(&submission, scheduler_own_setting(plan, "log.errors"), id));
	return run_save_record(run, error);
}

/* A site or a user may have sbatch pass on only the variables that it is told. */
static void pass_environment(const struct plan *plan)
{
	AUTO_FREE char *carriers = environment_carriers(plan->job->root, ',');
	const char *stated = NULL;

	environment_export(plan->job->root);
	each_item (line, json_at(plan->partition, "directives"))
		if (text_starts_with(json_string_value(line), "--export"))
			stated = strpbrk(json_string_value(line), "= ");
	stated = getenv("SBATCH_EXPORT") ?: stated ? stated + 1 : "ALL";
	if (!carriers || !strncasecmp(stated, "ALL", strlen("ALL")) || strstr(stated, carriers))
		return;

	bool is_empty = !strcasecmp(stated, "NONE") || !strcasecmp(stated, "NIL");
	AUTO_FREE char *list =
		alloc_printf("%s%s%s", is_empty ? "" : stated, is_empty ? "" : ",", carriers);

	setenv("SBATCH_EXPORT", list, true);
}

static void note_origin(struct run_folder *run, const struct document *job)
{
	AUTO_FREE char *file = run_job_file(job);

	json_object_set_new(run->record, "job_file", json_text(file));
	json_object_set_new(run->record, "parameters",
			    json_copy(json_at(job->root, "parameters")) ?: json_object());
}

static void discard(struct run_folder *run)
{
	tool_run(&(struct tool){.words = (char *[]){"rm", "-rf", "--", run->path, NULL}},
		 &(struct error){0});
	free(TAKE(run->path));
}

bool submit_run(struct run_folder *run, const struct plan *wanted, const char *stem,
		const json_t *extra, const char *fetched, struct error *error)
{
	*run = (struct run_folder){.record = plan_record(wanted)};
	json_object_update(run->record, (json_t *)extra);
	note_origin(run, wanted->job);
	json_object_set_new(run->record, "outputs_in_place", rivals_outputs(wanted));
	/* A later stage takes over from the run before it. */
	if ((!json_at(run->record, "follows") &&
	     !rivals_check(json_at(run->record, "outputs_in_place"), stem, is_alive, error)) ||
	    !script_check_files(wanted, error) || !(run->path = run_next_path(stem, true, error)))
		return false;

	AUTO_JSON json_t *root = wanted->purpose == PURPOSE_JOB
					 ? json_incref(wanted->job->root)
					 : private_job(wanted, run->path, error);
	struct document job = *wanted->job;
	struct plan plan = *wanted;

	job.root = root;
	plan.job = &job;

	AUTO_FREE char *own = alloc_printf("%s/fetched", run->path),
		       *script = alloc_printf("%s/" RUN_SCRIPT, run->path);
	AUTO_FREE char *text =
		root ? script_make(&plan, run->path, fetched ?: own, NULL, error) : NULL;

	if (!text) {
		discard(run);
		return false;
	}
	pass_environment(&plan);
	return run_write(run, RUN_SCRIPT, text, error) && run_save_record(run, error) &&
	       (!script_prepares(&plan) || prepare(run, script, error)) &&
	       hand_in(run, &plan, script, error);
}

bool submit_would_be_taken(const struct plan *plan, const struct run_folder *beside,
			   struct error *error)
{
	if (!plan->scheduler->test_submit)
		return true;

	AUTO_FREE char *path = alloc_printf("%s/" TRIED_SCRIPT, beside->path),
		       *text = script_make(plan, beside->path, beside->path, NULL, error);
	bool is_taken = text && run_write(beside, TRIED_SCRIPT, text, error) &&
			plan->scheduler->test_submit(path, error);

	unlink(path);
	return is_taken;
}

static void note_interrupt(int number)
{
	is_interrupted = number;
}

void submit_catch_interrupts(void)
{
	/* A second one is not caught. */
	struct sigaction action = {.sa_handler = note_interrupt,
				   .sa_flags = SA_RESETHAND | SA_RESTART};

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
}

bool submit_is_interrupted(void)
{
	return is_interrupted;
}

static char *log_of(const struct run_folder *run)
{
	return alloc_string(json_text_at(run->record, "log"))
		       ?: alloc_printf("%s/" RUN_LOG, run->path);
}

static bool copy_from(const char *path, long *offset, FILE *stream)
{
	AUTO_FCLOSE FILE *log = fopen(path, "re");
	char block[BUFSIZ];

	if (!log || fseek(log, *offset, SEEK_SET))
		return false;
	for (size_t size; (size = fread(block, 1, sizeof(block), log)); *offset += size)
		fwrite(block, 1, size, stream);
	return !fflush(stream);
}

bool submit_copy_log(const struct run_folder *run, long *offset, FILE *stream)
{
	AUTO_FREE char *path = log_of(run);

	return copy_from(path, offset, stream);
}

bool submit_await(struct run_folder *run, FILE *echo)
{
	bool is_local = !scheduler_of(run)->write_directives, was_interrupted = is_interrupted;
	int64_t start_ns = clock_now_ns(), question_ns = start_ns, give_up_ns = INT64_MAX;
	long offset = 0;

	for (int64_t now_ns = start_ns; is_interrupted == 0 || was_interrupted;
	     now_ns = clock_now_ns()) {
		if (now_ns >= question_ns && give_up_ns == INT64_MAX) {
			give_up_ns = ask(run) != QUEUE_GONE ? INT64_MAX
				     : is_local || run->is_cancelled || !json_at(run->record, "id")
					     ? now_ns
					     : now_ns + LATE_STATUS_NS;
			question_ns = is_local ? now_ns
					       : now_ns + MIN(MAX((now_ns - start_ns) / 4,
								  FIRST_QUESTION_NS),
							      LONGEST_QUESTION_NS);
		}
		run_refresh(run);
		if (echo)
			submit_copy_log(run, &offset, echo);
		if (run->has_ended || now_ns >= give_up_ns)
			return true;
		usleep(MIN(MAX((now_ns - start_ns) / MICROSECOND_NS / LOOKS_PER_AGE, LOOK_US),
			   LONGEST_LOOK_US));
	}
	return false;
}

bool submit_pause(struct run_folder *run, double pause_s)
{
	static int64_t question_ns;

	for (double end_s = clock_now_s() + pause_s;
	     !is_interrupted && !run->has_ended && clock_now_s() < end_s; run_refresh(run))
		usleep(fmin(pause_s * 1e6 / 2, LONGEST_LOOK_US));
	if (is_interrupted || run->has_ended || clock_now_ns() < question_ns)
		return !is_interrupted && !run->has_ended;
	question_ns = clock_now_ns() + MAX(FIRST_QUESTION_NS, pause_s * SECOND_NS);
	return ask(run) != QUEUE_GONE;
}

void submit_await_absence(struct run_folder *run)
{
	for (int64_t pause_us = LOOK_US; ask(run) != QUEUE_GONE;
	     pause_us = MIN(2 * pause_us, LONGEST_LOOK_US))
		usleep(pause_us);
	if (scheduler_of(run)->clear && json_at(run->record, "id"))
		scheduler_of(run)->clear(json_text_at(run->record, "id"));
	run_refresh(run);
}

bool submit_cancel(struct run_folder *run, struct error *error)
{
	AUTO_FREE char *mark = alloc_printf("%s/" RUN_CANCELLED, run->path);

	run_refresh(run);
	if (run->has_ended || ask(run) == QUEUE_GONE) {
		error_set(error, "%s is over already", basename(run->path));
		return error_remedy(error, "`whorl deploy --status` tells how it ended.");
	}
	/* The mark comes first, so that no one takes the end for a failure. */
	if (!run_write(run, RUN_CANCELLED, "\n", error))
		return false;
	if (scheduler_of(run)->cancel(json_text_at(run->record, "id"), error))
		return true;
	unlink(mark);
	return error_wrap(error, "cannot cancel %s", basename(run->path));
}

static const char *state_of(struct run_folder *run)
{
	enum queue_state state = run->has_ended ? QUEUE_GONE : ask(run);

	run_refresh(run);
	if (run->has_ended && !run->exit_code)
		return "completed";
	if (run->has_moved)
		return "moved";
	if (run->is_cancelled)
		return "cancelled";
	if (run->has_ended)
		return run_met_limit(run, "time_limit_s") || run_met_limit(run, "cutoff_s")
			       ? "timed-out"
			       : "failed";
	if (!json_at(run->record, "id"))
		return "unsubmitted";
	return (const char *[]){"lost", "queued", "running", "unknown"}[state];
}

json_t *submit_describe(struct run_folder *run)
{
	const char *state = state_of(run);
	AUTO_JSON json_t *fingerprint = run_fingerprint(run);
	AUTO_FREE char *profile = fingerprint ? alloc_printf("%s/" RUN_PROFILE, run->path) : NULL;
	double wall_s = json_number_at(fingerprint, "wall_s"),
	       whole_s = run->exit_code ? NAN : wall_s;
	json_t *status = json_pack(
		"{s:s, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "state", state, "folder",
		json_text(run->path), "exit_code",
		json_count(run->has_ended ? run->exit_code : NAN), "failed_step",
		json_count(run->has_ended && run->exit_code && run->step > 0 ? run->step : NAN),
		"elapsed_s", json_figure(run->has_ended ? run->elapsed_s : NAN), "wall_s",
		json_figure(wall_s), "prediction_error",
		json_figure(json_number_at(run->record, "prediction.wall_s") / whole_s - 1),
		"bound", json_text(json_text_at(fingerprint, "bound")), "profile",
		json_text(profile));

	json_object_update_missing(status, run->record);
	/* A status gets passed around, and a small file can be guessed from its digest. */
	json_object_del(status, "content");
	return status;
}
