#include "service/daemon/opt_in.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/text.h"
#include "service/daemon/clients.h"
#include "service/daemon/forwarding.h"
#include "service/shared_folder.h"
#include "service/step/protocol.h"

#define FIRST_TO_BE_KILLED "1000"

/* It gets nothing of the daemon's but its own socket, and becomes the user at once. */
__attribute__((noreturn)) static void become_recorder(char **command, char **environment,
						      int socket, const char *folder,
						      rlim_t max_bytes)
{
	int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

	if (write(score, FIRST_TO_BE_KILLED, sizeof(FIRST_TO_BE_KILLED) - 1) < 0)
		close(score);
	/* A cleaner of old files may have removed it. */
	shared_folder_make(folder);
	setpriority(PRIO_PROCESS, 0, 0);
	signal(SIGCHLD, SIG_DFL);
	if (dup2(socket, RECORDER_SOCKET) >= 0 && !fcntl(RECORDER_SOCKET, F_SETFD, 0) &&
	    !syscall(SYS_close_range, RECORDER_SOCKET + 1, ~0U, 0) &&
	    !setrlimit(RLIMIT_DATA, &(struct rlimit){max_bytes, max_bytes}))
		execve("/proc/self/exe", command, environment);
	_exit(1);
}

static bool start_recorder(const struct daemon *daemon, int socket,
			   const struct recording_settings *settings)
{
	AUTO_FREE char *owner = alloc_printf("--opted-in=%u:%u", settings->owner, settings->group);
	char *command[] = {
		"whorl", "recorder", owner, "-o", (char *)daemon->options->opted_in_folder, NULL};
	ARRAY(char *) environment = {0};

	for (char **variable = environ; *variable; variable++)
		if (text_starts_with(*variable, "WHORL_") || text_starts_with(*variable, "TZ="))
			array_push(&environment, {*variable});
	array_push(&environment, {NULL});

	pid_t child = fork();

	if (!child)
		become_recorder(command, environment.items, socket,
				daemon->options->opted_in_folder, daemon->options->max_bytes);
	array_free(&environment);
	return child > 0;
}

struct record_sink daemon_admit_opted_in(const struct record *first,
					 const struct recording_settings *settings, void *context)
{
	struct daemon *daemon = context;
	const struct user_account *account = map_find(&daemon->accounts, &settings->owner);
	struct error ignored;
	int ends[2];

	/* If the recording is refused, the next update must release its thread in the kernel. */
	daemon->needs_update = true;
	if (!daemon_is_on(daemon, &ignored) || (account && account->is_throttled) ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends)) {
		daemon->metrics_table->refused++;
		return (struct record_sink){0};
	}

	int64_t before_ns = token_bucket_clock_ns();
	struct client *client =
		client_admit(daemon, ends[0], settings->owner, first->who.pid, &ignored);

	if (client) {
		client_note_begin(client, first->who.recording, daemon->options->opted_in_level,
				  first->time_ns);
		if (!start_recorder(daemon, ends[1], settings))
			client_disconnect(client);
		token_bucket_spend(&client->account->bucket, token_bucket_clock_ns() - before_ns);
	} else {
		daemon->metrics_table->refused++;
		close(ends[0]);
	}
	close(ends[1]);
	return client ? client_sink(client) : (struct record_sink){0};
}
