#include "survey/peer.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <math.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/clock.h"

#define PATIENCE_S 2
/* Longer than any survey, for a launcher that never closes the input. */
#define LONGEST_LIFE_S 120

interface_list peer_interfaces(void)
{
	interface_list list = {0};
	struct ifaddrs *first = NULL;

	getifaddrs(&first);
	for (const struct ifaddrs *each = first; each; each = each->ifa_next)
		if (each->ifa_addr && each->ifa_addr->sa_family == AF_INET &&
		    (each->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP)
			array_push(&list,
				   {((struct sockaddr_in *)each->ifa_addr)->sin_addr.s_addr,
				    ((struct sockaddr_in *)each->ifa_netmask)->sin_addr.s_addr});
	freeifaddrs(first);
	return list;
}

void peer_tune(int socket, double timeout_s)
{
	struct timeval patience = clock_timeval(timeout_s);

	setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
	setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
}

static void serve(int socket, const char *token)
{
	AUTO_FREE char *block = alloc_zeroed(PEER_BLOCK_BYTES, 1);
	char offered[PEER_TOKEN_BYTES], request = PEER_ECHO;

	peer_tune(socket, PATIENCE_S);
	if (recv(socket, offered, sizeof(offered), MSG_WAITALL) != sizeof(offered) ||
	    memcmp(offered, token, sizeof(offered)) != 0)
		return;
	while (recv(socket, &request, 1, 0) == 1 && request == PEER_ECHO)
		send(socket, &request, 1, MSG_NOSIGNAL);
	while (request != PEER_ECHO && send(socket, block, PEER_BLOCK_BYTES, MSG_NOSIGNAL) > 0)
		continue;
}

static void greet(in_port_t port, const char *token)
{
	interface_list interfaces = peer_interfaces();

	printf(PEER_GREETING "%u %s", ntohs(port), token);
	array_each (interface, &interfaces)
		printf(" %s", inet_ntoa((struct in_addr){interface->address}));
	putchar('\n');
	fflush(stdout);
	array_free(&interfaces);
}

bool peer_answer(struct error *error)
{
	AUTO_CLOSE int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct sockaddr_in address = {0};
	unsigned long long secret;

	/* Listening without a bind takes a free port on every address. */
	if (listener < 0 || listen(listener, 1) ||
	    getsockname(listener, &address, &(socklen_t){sizeof(address)}) ||
	    getentropy(&secret, sizeof(secret)))
		return error_system(error, "cannot listen for a survey");

	AUTO_FREE char *token = alloc_printf("%0*llx", PEER_TOKEN_BYTES, secret);
	struct pollfd awaited[] = {{.fd = STDIN_FILENO, .events = POLLIN},
				   {.fd = listener, .events = POLLIN}};

	alarm(LONGEST_LIFE_S);
	greet(address.sin_port, token);
	while (poll(awaited, COUNT_OF(awaited), -1) > 0 && !awaited[0].revents) {
		AUTO_CLOSE int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

		serve(connection, token);
	}
	return true;
}
