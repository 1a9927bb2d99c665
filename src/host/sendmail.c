#include "host/sendmail.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/message.h"
#include "base/text.h"
#include "base/text_list.h"
#include "base/tool.h"

#define TIME_LIMIT_MS 120000
/* A shell exits with more than this if its command was killed. */
#define LAST_PLAIN_STATUS 128

bool sendmail_is_present(struct error *error)
{
	AUTO_FREE char *path = tool_find("sendmail");

	if (path)
		return true;
	error_set(error, "cannot send mail: there is no sendmail on PATH");
	return error_remedy(error, "Add its folder, usually /usr/sbin, to PATH.");
}

static enum mail_outcome await_outcome(pid_t pid, struct error *error)
{
	AUTO_CLOSE int process = process_descriptor(pid);
	bool is_late = process >= 0 && !descriptor_await(process, TIME_LIMIT_MS);
	int status;

	if (is_late)
		kill(pid, SIGKILL);
	if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0 || !WIFEXITED(status) ||
	    WEXITSTATUS(status) > LAST_PLAIN_STATUS) {
		error_set(error,
			  is_late ? "sendmail did not finish in time" : "sendmail was killed");
		return MAIL_IN_DOUBT;
	}
	if (!WEXITSTATUS(status))
		return MAIL_ACCEPTED;
	error_set(error, "sendmail exited with %d", WEXITSTATUS(status));
	return MAIL_REFUSED;
}

/* From a pipe, sendmail would take half a message for a whole one if whorl were killed. */
enum mail_outcome sendmail_send(const char *message, const char *sender, const char *recipient,
				struct error *error)
{
	AUTO_CLOSE int input = memfd_create("message", MFD_CLOEXEC);
	AUTO_FREE char *path = alloc_printf("/proc/self/fd/%d", input);
	AUTO_TEXT_LIST text_list words = text_list_of(NAME_LIST("sendmail", "-oi"));

	if (input < 0 || write(input, message, strlen(message)) != (ssize_t)strlen(message)) {
		error_system(error, "cannot store the message");
		return MAIL_REFUSED;
	}
	if (sender)
		text_list_extend(&words, NAME_LIST("-f", sender));
	text_list_extend(&words, NAME_LIST("--", recipient));

	AUTO_FREE char **vector = text_list_vector(&words);
	pid_t pid = tool_start(&(struct tool){vector, .input = path}, error);

	return pid < 0 ? MAIL_REFUSED : await_outcome(pid, error);
}
