#include "capture/remote.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/message.h"

/* A daemon that hangs may hold up a job's start or end by this much. */
#define FIRST_TIMEOUT_MS 2000
#define TIMEOUT_MS 5000
/* A flood of records must leave time to pass signals on. */
#define PACKETS_PER_COLLECTION 64

const char *remote_socket_path(void)
{
	const char *path = getenv("WHORL_SOCKET");

	return path && *path ? path : DEFAULT_SOCKET;
}

static bool disconnect(struct remote *remote, const char *why)
{
	if (!remote->is_disconnected)
		error_set(&remote->failure, "the daemon %s", why);
	remote->is_disconnected = true;
	shutdown(remote->socket, SHUT_RDWR);
	return false;
}

static void send_forgotten(struct remote *remote)
{
	struct daemon_request *request = &remote->forgetting;

	if (request->amount)
		message_send(remote->socket, request, sizeof(*request), NULL);
	*request = (struct daemon_request){.version = WIRE_VERSION, .kind = REQUEST_FORGET};
}

static void take_link(struct remote *remote, const struct link *link)
{
	struct daemon_request *request = &remote->forgetting;

	if (!remote->sink.take_link || !remote->sink.take_link(link, remote->sink.context))
		return;
	for (int i = 0; i < request->amount; i++)
		if (request->processes[i] == link->process)
			return;
	request->processes[request->amount++] = link->process;
	if (request->amount == FORGOTTEN_PER_REQUEST)
		send_forgotten(remote);
}

static void take_message(struct remote *remote, const struct file_record *message)
{
	/* The daemon sends only the used part of a record. */
	static union {
		struct stack_record stack;
		char bytes[PACKET_BYTES];
	} whole;

	if (message->type == MESSAGE_ANSWER) {
		memcpy(&remote->answer, message, MIN(message->size, sizeof(remote->answer)));
		remote->is_answered = true;
	} else if (message->type == MESSAGE_LINK) {
		take_link(remote, &((const struct link_message *)message)->link);
	} else if (message->type >= RECORD_PATH) {
		remote->sink.take_file(message, remote->sink.context);
	} else {
		remote->sink.take(memcpy(&whole, message, message->size), remote->sink.context);
	}
}

/* Returns whether there was a packet. */
static bool take_packet(struct remote *remote)
{
	static uint64_t packet[PACKET_BYTES / sizeof(uint64_t)];
	ssize_t size = remote->is_disconnected
			       ? 0
			       : recv(remote->socket, packet, sizeof(packet), MSG_DONTWAIT);

	/*
	 * The kernel first reports that our last request was not read, and then delivers the
	 * remaining packets.
	 */
	if (size < 0 && errno == ECONNRESET)
		return true;
	if (size <= 0)
		return size < 0 && errno == EAGAIN ? false : disconnect(remote, "stopped");
	for (size_t at = 0; at < (size_t)size;) {
		const struct file_record *message = (void *)((char *)packet + at);

		if (message->size < sizeof(*message) || message->size > size - at)
			return disconnect(remote, "sent nonsense");
		take_message(remote, message);
		at += WIRE_ALIGNED(message->size);
	}
	return true;
}

void remote_collect(struct remote *remote)
{
	for (int i = 0; i < PACKETS_PER_COLLECTION && take_packet(remote); i++)
		continue;
}

static bool await_answer(struct remote *remote, int timeout_ms, struct error *error)
{
	for (remote->is_answered = false; !remote->is_answered && !remote->is_disconnected;)
		if (!take_packet(remote) && !descriptor_await(remote->socket, timeout_ms))
			disconnect(remote, "did not answer");
	if (!remote->is_answered) {
		*error = remote->failure;
		return error_remedy(error, "Tell an administrator. See `whorl doctor`.");
	}
	if (!*remote->answer.refusal)
		return true;
	error_set(error, "the daemon refuses: %.*s", (int)sizeof(remote->answer.refusal),
		  remote->answer.refusal);
	return error_remedy(error, "%.*s", (int)sizeof(remote->answer.remedy),
			    remote->answer.remedy);
}

bool remote_request(struct remote *remote, struct daemon_request request, const pid_list *pids,
		    struct error *error)
{
	CLEANUP(passed_close) struct passed passed = {0};
	bool has_answer = request.kind <= REQUEST_UPDATE;
	bool delays_job_start = request.kind <= REQUEST_CLAIM;

	for (size_t i = 0; pids && i < pids->count && passed.count < MAX_PASSED; i++) {
		int process = process_descriptor(pids->items[i]);

		if (process >= 0)
			passed.descriptors[passed.count++] = process;
	}
	request.version = WIRE_VERSION;
	send_forgotten(remote);
	/* If the daemon has closed the connection, its last message gives the reason. */
	if (!message_send(remote->socket, &request, sizeof(request), &passed) && errno != EPIPE &&
	    errno != ECONNRESET && has_answer)
		disconnect(remote, "does not accept requests");
	return !has_answer ||
	       await_answer(remote, delays_job_start ? FIRST_TIMEOUT_MS : TIMEOUT_MS, error);
}

static struct remote *remote_new(int socket, struct record_sink sink)
{
	struct remote *remote = alloc_zeroed(1, sizeof(*remote));

	remote->socket = socket;
	remote->sink = sink;
	send_forgotten(remote);
	return remote;
}

static bool connect_to_daemon(int socket, struct error *error)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	struct timeval timeout = {FIRST_TIMEOUT_MS / 1000, 0};
	const char *path = remote_socket_path();

	errno = ENAMETOOLONG;
	if (snprintf(address.sun_path, sizeof(address.sun_path), "%s", path) <
		    (int)sizeof(address.sun_path) &&
	    !setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) &&
	    !connect(socket, (struct sockaddr *)&address, sizeof(address)))
		return true;
	error_system(error, "cannot reach the daemon at '%s'", path);
	return error_remedy(
		error, "Ask an administrator to start `whorl daemon`, or run whorl with sudo.");
}

struct remote *remote_begin(enum level level, struct record_sink sink, struct error *error)
{
	struct remote *remote = remote_new(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0), sink);
	struct daemon_request request = {.kind = REQUEST_BEGIN,
					 .amount = level,
					 .id_namespace = process_visible_namespace()};

	if (connect_to_daemon(remote->socket, error) &&
	    remote_request(remote, request, NULL, error))
		return remote;
	remote_close(remote);
	return NULL;
}

struct remote *remote_take_over(int socket, struct record_sink sink, struct error *error)
{
	struct remote *remote = remote_new(socket, sink);

	if (await_answer(remote, TIMEOUT_MS, error))
		return remote;
	remote_close(remote);
	return NULL;
}

void remote_close(struct remote *remote)
{
	if (remote)
		close_descriptor(&remote->socket);
	free(remote);
}
