#include "survey/network.h"

#include <arpa/inet.h>
#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/message.h"
#include "base/text.h"
#include "base/tool.h"
#include "survey/peer.h"
#include "survey/steady_state.h"

#define MOST_ROUTES 4
#define MOST_PING_PONGS 16
#define LATENCY_SHARE 0.3
#define EXIT_WAIT_MS 300
/* A login's banner may come before the greeting. */
#define MOST_OUTPUT_BYTES 16384

struct peer_address {
	unsigned port;
	char token[PEER_TOKEN_BYTES + 1];
	ARRAY(in_addr_t) routes;
};

struct peer_connection {
	int socket;
	char *block;
	struct readings messages, bytes;
};

bool network_start_peer(struct peer_process *process, const char *launcher, struct error *error)
{
	AUTO_FREE char *own_path = tool_self();
	AUTO_FREE char *word = text_shell_word(own_path);
	AUTO_FREE char *script = alloc_printf("exec %s %s survey --answer", launcher, word);
	posix_spawn_file_actions_t actions;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return error_system(error, "cannot start the peer");
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
	errno = posix_spawn(&process->launcher, "/bin/sh", &actions, NULL,
			    (char *[]){"sh", "-c", script, NULL}, environ);

	bool has_started = !errno || error_system(error, "cannot start the peer");

	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	process->channel = ends[0];
	if (!has_started)
		close(ends[0]);
	return has_started;
}

static char *read_greeting(int channel, double until_s)
{
	AUTO_FREE char *output = alloc_zeroed(MOST_OUTPUT_BYTES + 1, 1);
	ssize_t size = 0, more;

	while (descriptor_await(channel, fmax(until_s - survey_now_s(), 0) * 1000) &&
	       (more = read(channel, output + size, MOST_OUTPUT_BYTES - size)) > 0) {
		const char *greeting = strstr(output, PEER_GREETING);

		size += more;
		if (greeting && strchr(greeting, '\n'))
			return alloc_copy(greeting, strcspn(greeting, "\r\n"));
	}
	return NULL;
}

/* An address that this node has too, such as a container bridge's, does not lead to the peer. */
static void find_routes(struct peer_address *peer, char *addresses)
{
	interface_list own = peer_interfaces();
	in_addr_t routed = 0;

	for (const char *word; (word = strsep(&addresses, " "));) {
		struct in_addr address;
		bool is_own = false, is_near = false;

		if (inet_pton(AF_INET, word, &address) != 1)
			continue;
		array_each (interface, &own) {
			is_own |= interface->address == address.s_addr;
			is_near |= !((interface->address ^ address.s_addr) & interface->mask);
		}
		if (!is_own && is_near && peer->routes.count < MOST_ROUTES)
			array_push(&peer->routes, {address.s_addr});
		else if (!is_own && !routed)
			routed = address.s_addr;
	}
	if (!peer->routes.count && routed)
		array_push(&peer->routes, {routed});
	array_free(&own);
}

/* Returns the number of one-way messages. */
static double ping_pong(void *context, size_t scale)
{
	const struct peer_connection *connection = context;
	char byte = PEER_ECHO;

	errno = ECONNRESET;
	for (size_t i = 0; i < scale; i++)
		if (send(connection->socket, &byte, 1, MSG_NOSIGNAL) != 1 ||
		    recv(connection->socket, &byte, 1, 0) != 1)
			return NAN;
	return 2.0 * scale;
}

static double receive(void *context, size_t scale)
{
	const struct peer_connection *connection = context;

	(void)scale;
	errno = ECONNRESET;

	ssize_t bytes = recv(connection->socket, connection->block, PEER_BLOCK_BYTES, 0);

	return bytes > 0 ? bytes : NAN;
}

static bool time_route(struct peer_connection *connection, const struct peer_address *peer,
		       in_addr_t route, double length_s, struct error *error)
{
	struct sockaddr_in address = {
		.sin_family = AF_INET, .sin_port = htons(peer->port), .sin_addr = {route}};
	AUTO_CLOSE int descriptor = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	AUTO_FREE char *block = alloc_zeroed(PEER_BLOCK_BYTES, 1);
	double start_s = survey_now_s();

	connection->socket = descriptor;
	connection->block = block;
	peer_tune(descriptor, length_s / 2);
	if (descriptor >= 0 && !connect(descriptor, &address, sizeof(address)) &&
	    send(descriptor, peer->token, PEER_TOKEN_BYTES, MSG_NOSIGNAL) > 0 &&
	    steady_state_measure(&connection->messages, ping_pong, connection, MOST_PING_PONGS,
				 start_s + LATENCY_SHARE * length_s) &&
	    send(descriptor, &(char){PEER_STREAM}, 1, MSG_NOSIGNAL) > 0 &&
	    steady_state_measure(&connection->bytes, receive, connection, 1, start_s + length_s))
		return true;
	if (errno == EINPROGRESS || errno == EAGAIN)
		errno = ETIMEDOUT;
	return error_system(error, "cannot reach the peer at %s", inet_ntoa(address.sin_addr));
}

bool network_survey(const struct peer_process *process, struct target *target, double until_s,
		    struct error *error)
{
	AUTO_FREE char *greeting = read_greeting(process->channel, (survey_now_s() + until_s) / 2);
	struct peer_address peer = {0};
	double best = 0;
	int length = 0;

	if (!greeting ||
	    sscanf(greeting, PEER_GREETING "%5u %16s%n", &peer.port, peer.token, &length) != 2)
		return error_set(error, "the peer did not start; whorl must be at the same path on "
					"the second node");
	find_routes(&peer, greeting + length);
	error_set(error, "the peer has no IPv4 address that differs from this node's");
	for (size_t i = 0; i < peer.routes.count; i++) {
		struct peer_connection connection = {0};
		double length_s = fmax(until_s - survey_now_s(), 0.01) / (peer.routes.count - i);

		if (time_route(&connection, &peer, peer.routes.items[i], length_s, error) &&
		    connection.bytes.work / connection.bytes.seconds > best) {
			best = connection.bytes.work / connection.bytes.seconds;
			readings_store(&connection.bytes, RATE_MEAN, target,
				       &target->network.bandwidth_bytes_per_s);
			readings_store(&connection.messages, RATE_UPPER_QUARTILE, target,
				       &target->network.latency_s);
		}
		readings_free(&connection.messages);
		readings_free(&connection.bytes);
	}
	array_free(&peer.routes);
	return best > 0;
}

static bool has_ended(pid_t launcher)
{
	for (int waited_ms = 0; waited_ms < EXIT_WAIT_MS; waited_ms++) {
		if (waitpid(launcher, NULL, WNOHANG))
			return true;
		usleep(1000);
	}
	return false;
}

void network_stop_peer(struct peer_process *process)
{
	if (!process->launcher)
		return;
	shutdown(process->channel, SHUT_WR);
	if (!has_ended(process->launcher)) {
		kill(process->launcher, SIGTERM);
		has_ended(process->launcher);
	}
	close(process->channel);
	process->launcher = 0;
}
