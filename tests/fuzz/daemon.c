/*
 * A client's side of the daemon's protocol, against the real probes, so it needs root. The input is
 * a series of packets, each after two bytes: its length in eights, and what goes with it.
 */
#include <signal.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/message.h"
#include "common.h"
#include "service/daemon/clients.h"
#include "service/daemon/exporter.h"
#include "service/daemon/forwarding.h"
#include "service/daemon/requests.h"

enum {
	DESCRIPTOR_BITS = 3,
	WITH_PIDFDS = 4,
	AS_IT_IS = 8, /* and not made whole, with the right version */
	THEN_UPDATE = 16,
	THEN_SCRAPE = 32,
	ON_OTHER_SOCKET = 64,
};

static struct daemon_options options = {.off_switch = "/nonexistent", .max_recordings = 4};
static struct daemon served = {
	&options,
	.sharing = {{[TABLE_OPEN_FILES] = 1024, [TABLE_LINKS] = 1024, [TABLE_INODES] = 1024},
		    NO_OPT_IN},
	.accounts = MAP_OF(struct user_account, user), .max_queued_bytes = 1 << 20};
/* The only process that a request can name. */
static int sleeper;

static void start(void)
{
	struct error error;
	pid_t child = fork();

	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		pause();
	}
	sleeper = process_descriptor(child);
	served.metrics_table = metrics_table_new();
	served.events = epoll_create1(EPOLL_CLOEXEC);
	served.probes = alloc_checked(probes_load_shared(&served.sharing, NULL, &served, &error));
}

static void exchange(struct client *client, int socket, unsigned how, const uint8_t *bytes,
		     size_t size)
{
	static char answer[PACKET_BYTES];
	struct passed passed = {.count = how & DESCRIPTOR_BITS};
	struct daemon_request request = {0};

	for (size_t i = 0; i < passed.count; i++)
		passed.descriptors[i] = how & WITH_PIDFDS ? sleeper : fileno(sink());
	memcpy(&request, bytes, MIN(size, sizeof(request)));
	request.version = WIRE_VERSION;
	message_send(socket, how & AS_IT_IS ? (const void *)bytes : &request,
		     how & AS_IT_IS ? size : sizeof(request), &passed);
	client_serve(client);
	if (how & THEN_UPDATE && served.needs_update)
		daemon_update(&served);
	if (how & THEN_SCRAPE) {
		CLEANUP(metrics_free) struct metric_set set = {0};

		exporter_add_metrics(served.metrics_table, &set);
		metrics_write_prometheus(&set, sink());
	}
	while (recv(socket, answer, sizeof(answer), MSG_DONTWAIT) > 0)
		continue;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct client *clients[2];
	int ends[2][2];

	if (!served.probes)
		start();
	for (int i = 0; i < 2; i++) {
		socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends[i]);
		clients[i] = alloc_checked(
			client_admit(&served, ends[i][0], i, getpid(), &(struct error){0}));
	}
	for (size_t length; size >= 2; bytes += 2 + length, size -= 2 + length) {
		bool is_other = bytes[1] & ON_OTHER_SOCKET;

		length = MIN(8UL * bytes[0], size - 2);
		exchange(clients[is_other], ends[is_other][1], bytes[1], bytes + 2, length);
	}
	for (int i = 0; i < 2; i++) {
		close(ends[i][1]);
		client_disconnect(clients[i]);
	}
	for (daemon_release_clients(&served); served.needs_update; daemon_release_clients(&served))
		daemon_update(&served);
	assert(!served.clients.count && !served.metrics_table->recordings);
	return 0;
}
