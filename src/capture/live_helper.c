#include "capture/live_helper.h"

#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/message.h"
#include "capture/live_files.h"

/* After the helper has failed, or has been stopped to free its memory. */
#define RESTART_NS (10 * SECOND_NS)
#define MIN_FREE_BYTES (16 << 20)
/* It may be stuck on a file server. */
#define KILL_TIMEOUT_MS 1000

static bool note_files(const struct recorder *recorder)
{
	const struct delivery *delivery = recorder->options->delivery;
	AUTO_FREE char *here = *delivery->output.path == '/' ? NULL : getcwd(NULL, 0);
	AUTO_FREE char *path =
		alloc_printf("%s%s%s", here ?: "", here ? "/" : "", delivery->output.path);

	user_enter(delivery->owner);

	bool is_noted = *path == '/' && live_files_note(delivery->spooled, path,
							(long)fmax(recorder->batch.restarts, 0));

	user_leave(delivery->owner);
	return is_noted;
}

/* Its own process group keeps the job's signals from it, and lets its worker be killed with it. */
static void start(struct live_helper *helper, const struct recorder_options *options)
{
	AUTO_FREE char *user =
		alloc_printf("--user=%u", options->user->is_other ? options->user->uid : geteuid());
	AUTO_FREE char *spooled = alloc_printf("--" LIVE_OPTION "=%s", options->delivery->spooled);
	char *words[] = {"whorl", "recorder", spooled, geteuid() ? NULL : user, NULL};
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
	posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
	helper->socket = ends[0];
	if (posix_spawn(&helper->pid, "/proc/self/exe", &actions, &attributes, words, environ)) {
		helper->pid = 0;
		close(ends[0]);
	}
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
}

bool live_helper_owns(const struct live_helper *helper, pid_t pid)
{
	return helper->pid && getpgid(pid) == helper->pid;
}

void live_helper_stop(struct live_helper *helper)
{
	if (!helper->pid)
		return;

	AUTO_CLOSE int process = process_descriptor(helper->pid);

	kill(-helper->pid, SIGKILL);
	descriptor_await(process >= 0 ? process : helper->socket, KILL_TIMEOUT_MS);
	waitpid(helper->pid, NULL, WNOHANG);
	close(helper->socket);
	helper->pid = 0;
	helper->owes_reply = false;
}

/* Returns false once the helper has gone. */
static bool serve(struct live_helper *helper, struct recorder *recorder)
{
	char message = 0;

	if (helper->owes_reply && recorder->next_save_ns && profile_is_saved(recorder->writer)) {
		helper->owes_reply = false;
		message_send(helper->socket, &(char){LIVE_SAVE}, 1, NULL);
	}
	if (!recv(helper->socket, &message, 1, MSG_DONTWAIT))
		return false;
	if (message == LIVE_NAME_CODE)
		recorder->job.samples.stacks->symbols.sources.is_urgent = true;
	if (message == LIVE_SAVE) {
		recorder->next_save_ns = 0;
		helper->owes_reply = true;
	}
	return true;
}

void live_helper_tick(struct live_helper *helper, struct recorder *recorder)
{
	int64_t now_ns = recorder->last_tick_ns;

	if (now_ns < LIVE_FROM_S * SECOND_NS || !recorder->batch.job_id ||
	    recorder->options->delivery->output.is_named)
		return;

	bool may_run = recorder_is_live(recorder) && !limiter_is_memory_tight(&recorder->limiter);

	if (helper->pid && !(may_run && serve(helper, recorder))) {
		live_helper_stop(helper);
		helper->next_start_ns = now_ns + RESTART_NS;
	}
	if (helper->pid || !may_run || now_ns < helper->next_start_ns ||
	    recorder->limiter.memory_limit.headroom.free_bytes < MIN_FREE_BYTES)
		return;
	helper->next_start_ns = now_ns + RESTART_NS;
	helper->is_noted = helper->is_noted || note_files(recorder);
	if (helper->is_noted)
		start(helper, recorder->options);
}
