#include "host/http.h"

#include <event2/listener.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"

#define FULL_PAUSE_US 100000

int http_listen(const char *given, const char *what, const char *option, struct error *error)
{
	AUTO_FREE char *text = alloc_printf("%s%s", strchr(given, ':') ? "" : "127.0.0.1:", given);
	struct sockaddr_storage address;
	int length = sizeof(address), on = 1;

	if (evutil_parse_sockaddr_port(text, (struct sockaddr *)&address, &length) ||
	    !((struct sockaddr_in *)&address)->sin_port) {
		error_set(error, "cannot serve %s at '%s': that is not a valid port or address",
			  what, given);
		error_remedy(error, "Give a port from 1 to 65535, or a numeric address and a port, "
				    "as in 9476 or "
				    "10.1.0.7:9476.");
		return -1;
	}

	int listener = socket(address.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (!setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) &&
	    !setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) &&
	    !bind(listener, (struct sockaddr *)&address, length) && !listen(listener, SOMAXCONN))
		return listener;
	error_system(error, "cannot serve %s at %s", what, text);
	error_remedy(error, "Choose another port with %s.", option);
	close_descriptor(&listener);
	return -1;
}

/* Without a pause, libevent would retry at once while the process is out of descriptors. */
static void pause_accepting(struct evconnlistener *listener, void *context)
{
	(void)listener;
	(void)context;
	usleep(FULL_PAUSE_US);
}

struct evhttp *http_serve(struct event_base *base, int listener)
{
	struct evhttp *server = alloc_checked(evhttp_new(base));
	struct evhttp_bound_socket *bound =
		alloc_checked(evhttp_accept_socket_with_handle(server, listener));

	evconnlistener_set_error_cb(evhttp_bound_socket_get_listener(bound), pause_accepting);
	return server;
}
