#include "capture/run.h"

#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

struct run {
	struct recorder recorder;
	struct child *child;
};

static void collect(void *context)
{
	struct run *run = context;
	pid_list all = {0}, pids = {0};

	child_attend(run->child);
	if (run->recorder.uses_proc)
		process_list_descendants(process_self(), &all);
	array_each (pid, &all)
		if (*pid != run->child->witness.pid)
			array_push(&pids, {*pid});
	recorder_collect(&run->recorder, &pids);
	array_free(&all);
	array_free(&pids);
}

static void only_wait(struct run *run)
{
	child_attend(run->child);
	if (!run->child->ended)
		ending_note_look(&run->recorder.job.ending, recorder_now_ns(&run->recorder),
				 INT64_MAX);
	child_wait(run->child);
}

static void follow(struct run *run)
{
	struct recorder *recorder = &run->recorder;
	struct child *child = run->child;

	for (child_attend(child); !child->ended; child_attend(child)) {
		collect(run);
		recorder_tick(recorder);
		if (!recorder_is_live(recorder))
			only_wait(run);
		if (!child->ended)
			recorder_wait(recorder, child->signals, INT64_MAX);
	}

	int64_t ended_ns = child->ended_ns - recorder->job.start_ns;

	recorder_see_out(recorder, collect, run);
	recorder_store_outcome(recorder, ended_ns, child->wait_status, &child->usage);
}

static bool start(struct run *run, char *const command[], struct error *error)
{
	CLEANUP(words_free) struct words words = words_from_vector(command);
	struct recorder *recorder = &run->recorder;

	profile_put_words(recorder->writer, "command", &words);
	recorder_begin(recorder, false);
	recorder->job.ending.ends_recording = !recorder->uses_proc;
	recorder_expect(recorder, getpid(), CLAIM_NEXT_CHILD);
	/* Orphans must stay in sight, and their usage must come back to someone. */
	if (recorder->uses_proc)
		prctl(PR_SET_CHILD_SUBREAPER, 1);
	return child_start(run->child, command, recorder->options->user, error);
}

static void deliver_remains(void *delivery)
{
	delivery_close(delivery);
}

bool capture_run(const struct recorder_options *options, char *const command[], struct child *child,
		 struct error *error)
{
	AUTO_FREE struct run *run = alloc_zeroed(1, sizeof(*run));
	bool is_recorded = false;

	run->child = child;
	if (child_prepare(child, (struct orphan_hook){deliver_remains, options->delivery}, error) &&
	    recorder_open(&run->recorder, options, basename(command[0]), false, error) &&
	    start(run, command, error)) {
		/* Describing the machine would hold up a brief job, and the news of its end. */
		collect(run);
		if (!child->ended)
			recorder_wait(&run->recorder, child->signals, INT64_MAX);
		collect(run);
		recorder_publish(&run->recorder, getpid());
		follow(run);
		is_recorded = recorder_finish(&run->recorder, error);
	}
	child_release(child);
	recorder_close(&run->recorder);
	return is_recorded;
}
