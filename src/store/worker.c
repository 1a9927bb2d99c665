#include "store/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/privileges.h"
#include "store/entries.h"

#define LONGEST_SILENCE_S 600

struct worker_reply {
	int has_ended, has_succeeded;
	struct error error;
	max_align_t result[];
};

__attribute__((noreturn)) static void give_up(void)
{
	_exit(EXIT_FAILURE);
}

static void end_with(pid_t parent)
{
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
		give_up();
}

__attribute__((noreturn)) static void work(const struct worker *worker, pid_t parent,
					   struct worker_reply *reply)
{
	sigset_t none;

	end_with(parent);
	alloc_on_failure(give_up);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGALRM, SIG_DFL);
	if (worker->is_detached)
		setsid();
	reply->has_succeeded = worker->task(worker->context, reply->result, &reply->error);
	reply->has_ended = true;
	_exit(0);
}

/* A user may stop a process that runs as them, which must not hold up the others' parts. */
static int wait_for(pid_t child, bool kills_if_stopped)
{
	for (int status = 0;;) {
		if (waitpid(child, &status, kills_if_stopped ? WUNTRACED : 0) < 0) {
			if (errno != EINTR)
				return 0;
		} else if (WIFSTOPPED(status)) {
			kill(child, SIGKILL);
		} else {
			return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
		}
	}
}

static bool take_reply(struct worker *worker, const struct worker_reply *reply, struct error *error)
{
	if (worker->result)
		memcpy(worker->result, reply->result, worker->result_size);
	if (!reply->has_ended)
		return error_set(error, "the process for it ended early: %s",
				 worker->signal == SIGALRM ? "it was blocked for too long"
				 : worker->signal	   ? strsignal(worker->signal)
							   : "out of memory");
	*error = reply->error;
	error->cause[sizeof(error->cause) - 1] = error->remedy[sizeof(error->remedy) - 1] = '\0';
	return reply->has_succeeded;
}

bool worker_run(struct worker *worker, struct error *error)
{
	size_t size = sizeof(struct worker_reply) + worker->result_size;
	struct worker_reply *reply =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t parent = getpid();

	if (reply == MAP_FAILED)
		alloc_fail();
	if (worker->result)
		memcpy(reply->result, worker->result, worker->result_size);
	fflush(NULL);
	signal(SIGCHLD, SIG_DFL);

	pid_t child = fork();

	if (!child)
		work(worker, parent, reply);
	worker->signal = child > 0 ? wait_for(child, worker->is_detached) : 0;

	bool has_succeeded = child > 0 ? take_reply(worker, reply, error)
				       : error_system(error, "cannot start a process");

	munmap(reply, size);
	return has_succeeded;
}

static bool close_others(int kept_file)
{
	CLEANUP(folder_entries_free) struct folder_entries entries = {0};
	int list = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int nothing = open("/dev/null", O_RDWR);

	if (nothing < 0 || !folder_entries_read(&entries, list))
		return false;
	for (int file = 0; file <= STDERR_FILENO; file++)
		if (file != kept_file)
			dup2(nothing, file);
	array_each (entry, &entries.names) {
		int file = (int)strtol((*entry)->d_name, NULL, 10);

		if (file > STDERR_FILENO && file != kept_file)
			close(file);
	}
	return true;
}

/* A user without a name has no groups to look up. */
static bool become(const struct user *user, struct error *error)
{
	if (user->name && !user_join_groups(user, error))
		return false;
	if (user->name ? !user_become(user) || prctl(PR_SET_DUMPABLE, 0)
		       : !privileges_become(user->uid, user->gid))
		return error_system(error, "cannot become user %u", user->uid);
	if (access(getenv("TMPDIR") ?: "", W_OK))
		unsetenv("TMPDIR");
	return true;
}

bool worker_confine(const struct user *user, int kept_file, struct error *error)
{
	pid_t parent = getppid();

	worker_show_progress();
	if (user->is_other && !become(user, error))
		return false;
	/* A change of user clears the request. */
	end_with(parent);
	return close_others(kept_file) || error_system(error, "cannot close inherited files");
}

void worker_show_progress(void)
{
	alarm(LONGEST_SILENCE_S);
}
