#include "capture/source.h"

#include <errno.h>
#include <math.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/message.h"
#include "model/recorder_memory.h"

/* A change of period by less than this factor is not sent to the daemon. */
#define PERIOD_STEP 1.25

static bool open_own(struct record_source *source, bool adopts, size_t memory_bytes,
		     struct record_sink sink, struct error *error)
{
	if (!memory_bytes) {
		error_set(error, "cannot load the probes: the job's memory limit leaves too little "
				 "free memory");
		return error_remedy(error,
				    "Give the job %lld MiB more, or ask an administrator to start "
				    "`whorl daemon`.",
				    RECORDER_LOADING_BYTES >> 20);
	}
	source->probes = probes_load(source->level, adopts, memory_bytes, error);
	if (source->probes)
		source->recording = probes_begin(source->probes, source->level, 0,
						 process_visible_namespace(), sink, error);
	return source->recording;
}

bool source_open(struct record_source *source, enum level level, bool adopts, size_t memory_bytes,
		 struct record_sink sink, struct error *error)
{
	bool is_named = *(getenv("WHORL_SOCKET") ?: "");
	struct error refusal = {.number = ENOENT};
	unsigned off = 0;

	*source = (struct record_source){.level = level};
	hooks_switched_off(&off, error);
	if (!(off & ESSENTIAL_HOOKS) && (is_named || geteuid() != 0))
		source->remote = remote_begin(level, sink, &refusal);
	if (source->remote || open_own(source, adopts, memory_bytes, sink, error)) {
		if (!adopts || !source_absence(source, HOOK_ADOPTION))
			return true;
		error_set(error, "%s", source_absence(source, HOOK_ADOPTION));
	} else if (*refusal.cause && (is_named || refusal.number != ENOENT)) {
		*error = refusal;
	}
	source_close(source);
	return false;
}

bool source_take_over(struct record_source *source, int socket, struct record_sink sink,
		      struct error *error)
{
	*source = (struct record_source){.remote = remote_take_over(socket, sink, error)};
	if (source->remote)
		source->level = MIN(source->remote->answer.level, LEVEL_TRACE);
	return source->remote;
}

void source_close(struct record_source *source)
{
	remote_close(TAKE(source->remote));
	probes_unload(TAKE(source->probes));
}

const char *source_failure(const struct record_source *source)
{
	return source->remote && source->remote->is_disconnected ? source->remote->failure.cause
								 : NULL;
}

const char *source_absence(const struct record_source *source, enum hook hook)
{
	if (source->remote)
		return *source->remote->answer.absences[hook]
			       ? source->remote->answer.absences[hook]
			       : NULL;
	return source->probes ? probes_absence(source->probes, source->level, hook)
			      : "there are no probes";
}

int source_descriptor(const struct record_source *source)
{
	if (source->remote)
		return source->remote->is_disconnected ? -1 : source->remote->socket;
	return source->probes ? probes_descriptor(source->probes) : -1;
}

/* A daemon that is gone shows in source_failure. */
static void send_request(struct record_source *source, enum request_kind kind, int64_t amount,
			 const pid_list *pids)
{
	struct error ignored;

	if (source->remote)
		remote_request(source->remote,
			       (struct daemon_request){.kind = kind, .amount = amount}, pids,
			       &ignored);
}

bool source_claim(struct record_source *source, pid_t pid, enum claim_kind kind,
		  struct error *error)
{
	if (source->probes)
		return probes_claim(source->probes, source->recording,
				    pid == getpid()    ? process_self()
				    : pid == getppid() ? process_parent()
						       : pid,
				    kind, error);
	return !source->remote ||
	       remote_request(source->remote,
			      (struct daemon_request){.kind = REQUEST_CLAIM, .amount = kind},
			      &(pid_list){&pid, 1, 1}, error);
}

void source_adopt(struct record_source *source, const pid_list *pids)
{
	struct error ignored;

	if (source->probes)
		probes_adopt(source->probes, source->recording, pids, &ignored);
	for (size_t done = 0; done < pids->count; done += MAX_PASSED)
		send_request(
			source, REQUEST_ADOPT, 0,
			&(pid_list){pids->items + done, MIN(pids->count - done, MAX_PASSED), 0});
}

void source_set_period(struct record_source *source, int64_t period_ns)
{
	if (source->probes)
		probes_set_period(source->probes, source->recording, period_ns);
	if (period_ns <= source->period_ns * PERIOD_STEP)
		return;
	source->period_ns = period_ns;
	send_request(source, REQUEST_PERIOD, period_ns, NULL);
}

double source_interrupt_ns(const struct record_source *source)
{
	if (source->remote)
		return source->remote->answer.interrupt_ns;
	return source->probes ? probes_interrupt_ns(source->probes) : NAN;
}

void source_collect(struct record_source *source)
{
	if (source->probes)
		probes_collect(source->probes);
	if (source->remote)
		remote_collect(source->remote);
}

void source_flush(struct record_source *source)
{
	if (source->probes)
		probes_collect(source->probes);
	send_request(source, REQUEST_FLUSH, 0, NULL);
}

void source_update(struct record_source *source, int64_t since_ns)
{
	if (source->probes) {
		probes_ask(source->probes, source->recording, since_ns);
		probes_collect_all(source->probes);
	}
	send_request(source, REQUEST_UPDATE, since_ns, NULL);
}

struct recording_losses source_losses(const struct record_source *source)
{
	if (source->remote)
		return source->remote->answer.losses;
	return source->probes ? probes_losses(source->probes, source->recording)
			      : (struct recording_losses){0};
}

uint64_t source_skipped_calls(const struct record_source *source)
{
	if (source->remote)
		return source->remote->answer.skipped_calls;
	return source->probes ? probes_skipped_calls(source->probes, source->level) : 0;
}

void source_publish(struct record_source *source, const struct meters *meters)
{
	struct error ignored;

	if (source->remote)
		remote_request(source->remote,
			       (struct daemon_request){.kind = REQUEST_METER, .meters = *meters},
			       NULL, &ignored);
}
