#include "service/step/guard.h"

#include <unistd.h>

#include "capture/recovery.h"
#include "store/finalize.h"

static void finish_profile(const struct recorder_options *options,
			   const struct recorder_exit *ended)
{
	struct recovery recovery;
	bool has_profile = recovery_open(&recovery, options->delivery, ended);
	bool is_unfinished = recovery.profile;

	for (int rest_ms; (rest_ms = recovery_poll(&recovery)) >= 0;)
		usleep(rest_ms * 1000);
	recovery_close(&recovery, 0, -1, NULL);
	if (has_profile && is_unfinished)
		finalize_quietly(options->delivery->spooled, options->user, options->libraries);
}

bool guard_fork(const struct recorder_options *options, int socket)
{
	pid_t recorder = fork();

	if (recorder <= 0) {
		memory_limit_raise_oom_score();
		return true;
	}
	/*
	 * The parent closes both. Otherwise a task would wait for an answer, and its launcher for
	 * the end of the stream.
	 */
	close(socket);
	dup2(STDIN_FILENO, STDERR_FILENO);

	struct recorder_exit ended = recovery_wait(recorder);

	if (ended.wait_status)
		finish_profile(options, &ended);
	delivery_close(options->delivery);
	return false;
}
