#include "store/live/live_job.h"

#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "base/text_index.h"
#include "base/units.h"
#include "capture/output.h"
#include "host/schedulers/slurm.h"
#include "host/schedulers/table.h"
#include "model/profile_writer.h"
#include "store/job_id.h"
#include "store/live/asking.h"

/* For a job that has started and has no files yet. */
#define APPEARANCE_S (LIVE_FROM_S + 4)
/* Its steps follow its script. */
#define SETTLING_S 2
/* A recording renews its summary much sooner. */
#define ABANDONED_S 3600

/* The recordings of one attempt of one job. */
struct running_job {
	struct live_member member; /* any one */
	const struct named_job_file *file;
	char *step;
	const struct job_id *asked;
	enum queue_state state; /* once the scheduler has been asked */
};

static void running_job_free(struct running_job *running)
{
	live_member_free(&running->member);
	free(running->step);
}

enum queue_state live_job_state(const char *job)
{
	CLEANUP(job_id_free) struct job_id id = job_id_parse(job);

	return id.number >= 0 && slurm_is_configured() ? slurm_scheduler.state(id.stem)
						       : QUEUE_UNKNOWN;
}

/* PBS has a dot in the id itself. */
static char *step_of(const struct job_id *id, const struct live_member *member)
{
	const char *dot = strrchr(id->text, '.');
	AUTO_FREE char *whole = output_name_part(id->text);

	return dot && strcmp(whole, member->job) != 0 ? output_name_part(dot + 1) : NULL;
}

static bool is_better(const struct live_member *member, const struct live_member *than,
		      const struct job_id *id)
{
	if (!than->job || !strcmp(member->job, than->job))
		return !than->job || member->attempt > than->attempt;
	return !strcmp(member->job, id->stem);
}

/* Takes the latest attempt. Of an array it takes one task, as for profiles. */
static bool choose_running(const struct job_scope *scope, const struct job_id *id,
			   struct running_job *running)
{
	array_each (file, &scope->running) {
		CLEANUP(live_member_free) struct live_member member;

		if (!live_member_parse(&member, file->path, RUNNING_EXTENSION))
			continue;

		AUTO_FREE char *step = step_of(id, &member);
		bool is_superseded = isnan(id->attempt)
					     ? !scope->task && member.attempt < scope->attempt
					     : member.attempt != id->attempt;

		if (is_superseded || (step && strcmp(step, member.step) != 0))
			continue;
		if (!is_better(&member, &running->member, id))
			continue;
		live_member_free(&running->member);
		running->member = member;
		running->file = file;
		text_set(&running->step, step);
		member = (struct live_member){0};
	}
	return running->file;
}

static bool has_ended(void *context)
{
	struct running_job *running = context;

	running->state = live_job_state(running->member.job);
	return running->state == QUEUE_GONE || running->state == QUEUE_WAITING;
}

static bool is_of(const struct running_job *running, const struct named_job_file *file)
{
	CLEANUP(live_member_free) struct live_member member;

	return live_member_parse(&member, file->path, RUNNING_EXTENSION) &&
	       !strcmp(member.job, running->member.job) &&
	       member.attempt == running->member.attempt;
}

static bool is_abandoned(const struct running_job *running, const job_file_list *files)
{
	struct stat status;

	if (running->state != QUEUE_UNKNOWN)
		return running->state != QUEUE_RUNNING;
	array_each (file, files)
		if (is_of(running, file) && !lstat(file->path, &status) &&
		    time(NULL) - status.st_mtime < ABANDONED_S)
			return false;
	return true;
}

/* Root leaves them, since the owner could have turned any folder on the way into a link. */
static void clear(const struct running_job *running, const job_file_list *files, const char *folder)
{
	if (running->file->owner != geteuid())
		return;
	array_each (file, files)
		if (is_of(running, file))
			unlink(file->path);
	live_folder_clear(folder, geteuid());
}

static bool is_of_attempt(const struct merge_input *input, const void *attempt)
{
	return fmax(profile_number(input->head, "restarts"), 0) == *(const long *)attempt;
}

static bool is_snapshot(const struct merge_input *input)
{
	return profile_number(input->head, "snapshot") > 0;
}

static char *recording_name(const struct merge_input *input)
{
	return alloc_printf("%lld %s", (long long)input->started_ns, input->node_name);
}

static bool is_not_delivered(const struct merge_input *input, const void *delivered)
{
	AUTO_FREE char *name = recording_name(input);

	return !text_index_has(delivered, name);
}

/* They are looked for only now, since a step may have ended meanwhile. Its snapshot is then
 * dropped. */
static void add_delivered(merge_input_list *inputs, const struct running_job *running)
{
	CLEANUP(merge_inputs_free) merge_input_list delivered = {0};
	AUTO_TEXT_INDEX struct text_index names = {0};
	AUTO_FREE char *folder = file_folder_of(running->file->path);
	AUTO_FREE char *job =
		alloc_printf("%s%s%s", profile_text(inputs->items->head, "job_id") ?: "",
			     running->step ? "." : "", running->step ?: "");

	job_profiles_find_own(folder, job, &delivered);
	merge_inputs_keep_if(&delivered, is_of_attempt, &running->member.attempt);
	array_each (input, &delivered) {
		AUTO_FREE char *name = recording_name(input);

		text_index_add(&names, name);
	}
	merge_inputs_keep_if(inputs, is_not_delivered, &names);
	array_each (input, &delivered)
		array_push(inputs, *input);
	delivered.count = 0;
}

/* A step that has failed says nothing yet of how the job will end. */
static bool mark_running(const char *path, const struct live_answers *answers, struct error *error)
{
	static const struct user self;
	CLEANUP(merge_inputs_free) merge_input_list whole = {0};
	CLEANUP(words_free) struct words missing = {0};
	AUTO_TEXT_INDEX struct text_index named = {0};

	if (!merge_input_read(&whole, path, error))
		return false;

	const struct words *known =
		profile_words(whole.items->head, "missing_nodes") ?: &(struct words){0};
	struct profile_writer *writer = profile_reopen(path, &self);

	words_each (node, known) {
		AUTO_FREE char *part = output_name_part(node);

		text_index_add(&named, part);
		words_add(&missing, node);
	}
	array_each (node, &answers->silent)
		if (!text_index_has(&named, *node))
			words_add(&missing, *node);
	profile_put_words(writer, "missing_nodes", &missing);
	profile_put_number(writer, "running_at", answers->as_of_s);
	profile_put_number(writer, "finished", false);
	profile_put_text(writer, "exit_code", NULL);
	profile_put_text(writer, "signal", NULL);

	bool is_marked = profile_commit(writer, 0, error);

	profile_close(writer);
	return is_marked;
}

/* A lone snapshot needs no merge, but must outlive its folder. */
static bool keep_snapshot(struct merged_profile *merged, const struct live_answers *answers,
			  struct error *error)
{
	AUTO_FREE char *snapshot = merged->path;

	merged->path = alloc_printf("%s-XXXXXX", answers->temporary);

	AUTO_CLOSE int file = mkostemp(merged->path, O_CLOEXEC);

	merged->is_temporary = file >= 0;
	return (file >= 0 && !rename(snapshot, merged->path)) ||
	       error_system(error, "cannot make the temporary file '%s'", merged->path);
}

static bool merge_answers(merge_input_list *inputs, const struct running_job *running,
			  const struct live_answers *answers, struct merged_profile *merged,
			  bool *is_running, struct error *error)
{
	const char *task = profile_text(inputs->items->head, "array_id");

	if (task && job_id_names(running->asked->stem, task) &&
	    strcmp(running->asked->stem, task) != 0)
		log_note("this is task %s of an array; name another task with --job", task);
	add_delivered(inputs, running);
	array_each (input, inputs)
		*is_running |= is_snapshot(input);
	text_set(&merged->scope.task, NULL);
	merged->scope.has_earlier_attempts = running->member.attempt > 0;
	merged->scope.attempt = running->member.attempt;
	text_set(&merged->scope.job, running->member.job);
	if (!job_profiles_merge(inputs, merged, error))
		return false;
	return !*is_running || ((merged->is_temporary || keep_snapshot(merged, answers, error)) &&
				mark_running(merged->path, answers, error));
}

static void read_snapshots(const struct live_answers *answers, merge_input_list *inputs)
{
	struct error error;

	array_each (path, &answers->snapshots)
		if (!merge_input_read(inputs, *path, &error))
			log_warning("skipping a snapshot: %s", error.cause);
}

static bool blame_silence(const struct live_answers *answers, const char *job, struct error *error)
{
	size_t others = answers->silent.count - 1;
	AUTO_FREE char *more = others ? alloc_printf(" and %s more", COUNT_TEXT(others)) : NULL;

	error_set(error, "job %s has not delivered its profiles, and no answer came from %s%s", job,
		  *answers->silent.items, more ?: "");
	return error_remedy(error,
			    "If the job is suspended, or its nodes are overloaded, try again. If "
			    "it was killed, run `whorl recorder --salvage` on its nodes.");
}

static bool resolve_running(const char *folder, const char *job, struct running_job *running,
			    struct merged_profile *merged, bool *is_running, struct error *error)
{
	AUTO_FREE char *shared =
		live_folder_path(running->file->path, &running->member, running->file->owner);
	CLEANUP(live_answers_free) struct live_answers answers = {0};
	CLEANUP(merge_inputs_free) merge_input_list inputs = {0};
	const job_file_list *files = &merged->scope.running;

	log_progress("asking the job's nodes");
	live_ask(&(struct live_question){shared, running->file->owner, running->step, has_ended,
					 running},
		 &answers);
	read_snapshots(&answers, &inputs);
	if (inputs.count)
		return merge_answers(&inputs, running, &answers, merged, is_running, error);
	if (answers.silent.count && is_abandoned(running, files))
		clear(running, files, shared);
	merged_profile_free(merged);

	bool is_resolved = job_profiles_resolve((char *[]){(char *)folder}, 1, job, merged, error);

	if (!answers.silent.count)
		return is_resolved;
	blame_silence(&answers, job, error);
	if (is_resolved)
		log_warning("%s, so this covers only the steps that have ended", error->cause);
	return is_resolved;
}

static bool find(const char *folder, const char *job, merge_input_list *inputs,
		 struct merged_profile *merged, struct error *error)
{
	merge_inputs_free(inputs);
	merged_profile_free(merged);
	*merged = (struct merged_profile){0};
	return job_profiles_find_in_scope((char *[]){(char *)folder}, 1, job, inputs,
					  &merged->scope, error);
}

/* Outside a store, only Slurm knows the id that names the files of an array's task. */
static char *own_id(const char *job)
{
	CLEANUP(job_id_free) struct job_id id = job_id_parse(job);
	AUTO_FREE char *own = strchr(id.stem, '_') ? slurm_own_id(id.stem) : NULL;

	return own ? alloc_printf("%s%s", own, job + strlen(id.stem)) : alloc_string(job);
}

/* A spool inside the folder shows the first moments of a job that cannot be asked yet. */
static bool has_nothing_yet(const merge_input_list *inputs, const struct job_scope *scope)
{
	array_each (input, inputs)
		if (profile_number(input->head, "finished") > 0 ||
		    seconds(input->head->wall_ns) > APPEARANCE_S)
			return false;
	return !scope->running.count;
}

/* Returns whether it has a profile. */
static bool await_files(const char *folder, const char *job, merge_input_list *inputs,
			struct merged_profile *merged, struct error *error)
{
	double end_s = clock_now_s() + APPEARANCE_S;
	bool has_profile = find(folder, job, inputs, merged, error);

	while (has_nothing_yet(inputs, &merged->scope) && clock_now_s() < end_s) {
		sleep(1);
		has_profile = find(folder, job, inputs, merged, error);
		if (!merged->scope.running.count)
			continue;
		sleep(SETTLING_S);
		return find(folder, job, inputs, merged, error);
	}
	if (inputs->count || merged->scope.running.count)
		return has_profile;
	error_set(error, "job %s is running, but '%s' has no recording of it", job, folder);
	return error_remedy(error,
			    "Name the folder that the job writes to. A job is recorded if it was "
			    "submitted with --whorl, or runs `srun whorl run -o FOLDER/`. Only its "
			    "owner and root can see the recording.");
}

static bool is_file(const char *path)
{
	struct stat status;

	return !stat(path, &status) && !S_ISDIR(status.st_mode);
}

bool live_job_resolve(const char *folder, const char *job, struct merged_profile *merged,
		      bool *is_running, struct error *error)
{
	CLEANUP(merge_inputs_free) merge_input_list inputs = {0};
	CLEANUP(running_job_free) struct running_job running = {.state = QUEUE_UNKNOWN};

	*merged = (struct merged_profile){0};
	*is_running = false;

	bool has_profile = find(folder, job, &inputs, merged, error);
	enum queue_state state = has_nothing_yet(&inputs, &merged->scope) && !is_file(folder)
					 ? live_job_state(job)
					 : QUEUE_UNKNOWN;

	if (state == QUEUE_WAITING && !has_profile) {
		error_set(error, "job %s has not started yet", job);
		return error_remedy(error, "`whorl report --watch` waits for it.");
	}

	AUTO_FREE char *own = state == QUEUE_RUNNING ? own_id(job) : NULL;

	job = own ?: job;
	if (own)
		has_profile = await_files(folder, job, &inputs, merged, error);

	CLEANUP(job_id_free) struct job_id id = job_id_parse(job);

	running.asked = &id;
	if (choose_running(&merged->scope, &id, &running))
		return resolve_running(folder, job, &running, merged, is_running, error);
	return has_profile && job_profiles_merge(&inputs, merged, error);
}
