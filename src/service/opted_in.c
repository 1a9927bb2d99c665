#include "service/opted_in.h"

#include <string.h>

#include "capture/job/records.h"
#include "capture/live_helper.h"
#include "capture/node_facts.h"
#include "service/user_folder.h"
#include "store/finalize.h"

struct opted_in {
	struct recorder recorder;
	pid_t pid; /* of the process that asked, once it is known */
	char *program;
	int wait_status;
};

static void note_first_process(struct opted_in *own, const struct exec_record *exec)
{
	CLEANUP(words_free) struct words command = words_copy(exec->words, exec->argument_bytes);
	CLEANUP(words_free)
	struct words environment =
		words_copy(exec->words + exec->argument_bytes, exec->environment_bytes);

	own->pid = exec->base.who.pid;
	own->program = alloc_copy(exec->program, sizeof(exec->program));
	profile_put_words(own->recorder.writer, "command", &command);
	batch_free(&own->recorder.batch);
	batch_read(&own->recorder.batch, &environment, own->pid);
	/* So that a merge knows it for one task of a step, or for the job's script. */
	if (own->recorder.batch.step &&
	    strtol(words_variable(&environment, "SLURM_TASK_PID") ?: "", NULL, 10) == own->pid)
		node_facts_store_step(own->recorder.writer, &own->recorder.batch, 1);
}

static void take(const struct record *record, void *job)
{
	struct opted_in *own = (void *)((char *)job - offsetof(struct opted_in, recorder.job));

	if (!own->program && record->type == RECORD_EXEC)
		note_first_process(own, (const void *)record);
	if (record->type == RECORD_EXIT && record->who.pid == (uint32_t)own->pid &&
	    (own->wait_status <= 0 || record->who.tid == record->who.pid))
		own->wait_status = record->wait_status;
	job_take(record, job);
}

static void follow(struct opted_in *own)
{
	struct recorder *recorder = &own->recorder;
	struct live_helper live = {0};

	for (recorder_collect(recorder, NULL);
	     recorder->job.processes.count && recorder_is_live(recorder);
	     recorder_collect(recorder, NULL)) {
		recorder_tick(recorder);
		live_helper_tick(&live, recorder);
		if (recorder->job.processes.count)
			recorder_wait(recorder, -1, INT64_MAX);
	}
	live_helper_stop(&live);
	/* The recorder may have started long after a brief job ended. */
	source_update(&recorder->source, 0);
	job_end_at(&recorder->job, 0);
	if (recorder_is_live(recorder))
		recorder_store_outcome(recorder, recorder->job.end_ns, own->wait_status, NULL);
}

static bool record(struct opted_in *own, const struct recorder_options *options, int socket,
		   struct error *error)
{
	struct recorder *recorder = &own->recorder;
	struct record_sink sink = job_sink(&recorder->job);

	sink.take = take;
	if (!recorder_take_over(recorder, options, socket, sink, error))
		return false;
	source_flush(&recorder->source);
	if (!own->program)
		return error_set(error, "the daemon sent no records of the job");

	AUTO_FREE char *folder = user_folder_claim(options->output, &recorder->batch);

	delivery_redirect(options->delivery, folder);
	recorder->label = own->program;
	recorder_publish(recorder, process_stat(own->pid, own->pid, &(struct task_stat){0})
					   ? own->pid
					   : process_self());
	follow(own);
	return recorder_finish(recorder, error);
}

bool opted_in_record(const struct recorder_options *options, int socket, struct error *error)
{
	AUTO_FREE struct opted_in *own = alloc_zeroed(1, sizeof(*own));
	CLEANUP(delivery_close) struct delivery delivery;
	AUTO_FREE char *folder = output_folder(options->output, NULL);
	struct recorder_options spooling = *options;

	if (!delivery_open_for(&delivery, folder, options->user, error))
		return false;
	own->wait_status = -1;
	spooling.delivery = &delivery;

	bool is_recorded = record(own, &spooling, socket, error);

	recorder_close(&own->recorder);
	free(own->program);
	if (!is_recorded)
		return false;
	finalize_quietly(delivery.spooled, options->user, options->libraries);

	AUTO_FREE char *path = delivery_complete(&delivery, error);

	return path;
}
