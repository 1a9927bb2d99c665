#include "service/step/protocol.h"

#include <fcntl.h>
#include <unistd.h>

enum step_reply step_send(int socket, const struct step_message *message, int report)
{
	char reply = REPLY_NONE;
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return REPLY_NONE;

	bool is_sent =
		message_send(socket, message, sizeof(*message),
			     &(struct passed){{ends[1], report},
					      report < 0 || fcntl(report, F_GETFD) < 0 ? 1 : 2});

	close(ends[1]);
	if (is_sent &&
	    descriptor_await(ends[0],
			     message->event == STEP_END ? END_TIMEOUT_MS : JOIN_TIMEOUT_MS) &&
	    read(ends[0], &reply, 1) != 1)
		reply = REPLY_NONE;
	close(ends[0]);
	return (enum step_reply)reply;
}

void step_take_socket(int socket)
{
	int above = fcntl(socket, F_DUPFD, RECORDER_SOCKET + 1),
	    nothing = open("/dev/null", O_RDWR);

	dup2(nothing, STDIN_FILENO);
	dup2(nothing, STDOUT_FILENO);
	dup2(above, RECORDER_SOCKET);
	closefrom(RECORDER_SOCKET + 1);
}
