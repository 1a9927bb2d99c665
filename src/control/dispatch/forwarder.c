#include "control/dispatch/forwarder.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/keyvalq_struct.h>
#include <netinet/tcp.h>
#include <string.h>

#include "base/clock.h"

#define CONNECT_TIMEOUT_S 2
/* Servers close idle connections after 2 s or more, and a request sent just then is lost. */
#define LONGEST_IDLE_S 1

/* A connection to a back end. It carries one request at a time. */
struct upstream_link {
	struct forwarder *forwarder;
	struct upstream *upstream;
	struct evhttp_connection *connection;
	struct proxy_request *request; /* NULL while it is idle */
	double since_s;
	enum forward_outcome outcome; /* if no reply comes */
};

static bool has_token(const char *list, const char *name)
{
	for (size_t length; list && *(list += strspn(list, ", \t")); list += length) {
		length = strcspn(list, ", \t");
		if (length == strlen(name) && !strncasecmp(list, name, length))
			return true;
	}
	return false;
}

/* Copies all headers except the hop-by-hop ones and those that frame the body. */
static void copy_headers(struct evkeyvalq *from, struct evkeyvalq *to)
{
	static const char own[] = "Connection Keep-Alive Proxy-Connection TE Trailer "
				  "Transfer-Encoding Upgrade Expect Content-Length";
	const char *named = evhttp_find_header(from, "Connection");
	struct evkeyval *header;

	TAILQ_FOREACH(header, from, next)
	if (!has_token(own, header->key) && !has_token(named, header->key))
		evhttp_add_header(to, header->key, header->value);
}

static void reply(struct evhttp_request *answer, struct evhttp_request *client,
		  const struct upstream *upstream)
{
	struct evkeyvalq *from = evhttp_request_get_input_headers(answer),
			 *to = evhttp_request_get_output_headers(client);
	const char *length = evhttp_find_header(from, "Content-Length");

	copy_headers(from, to);
	if (length && evhttp_request_get_command(client) == EVHTTP_REQ_HEAD)
		evhttp_add_header(to, "Content-Length", length);
	evhttp_add_header(to, "Whorl-Device",
			  upstream->back_end.device ? upstream->back_end.device->name : "cpu");
	evhttp_send_reply(client, evhttp_request_get_response_code(answer),
			  evhttp_request_get_response_code_line(answer),
			  evhttp_request_get_input_buffer(answer));
}

static void on_answer(struct evhttp_request *answer, void *context)
{
	struct upstream_link *link = context;
	struct proxy_request *request = TAKE(link->request);
	double sent_s = link->since_s;

	if (answer && evhttp_request_get_response_code(answer)) {
		reply(answer, request->client, link->upstream);
		link->outcome = FORWARD_ANSWERED;
	}
	link->since_s = control_now_s(link->forwarder->routes->context);
	link->forwarder->finish(link->forwarder, link->upstream, request, link->outcome,
				link->outcome == FORWARD_ANSWERED ? link->since_s - sent_s : NAN);
}

static void on_error(enum evhttp_request_error error, void *context)
{
	struct upstream_link *link = context;

	if (link->outcome != FORWARD_NOT_SENT)
		link->outcome = error == EVREQ_HTTP_TIMEOUT	    ? FORWARD_TIMED_OUT
				: error == EVREQ_HTTP_DATA_TOO_LONG ? FORWARD_TOO_LARGE
								    : FORWARD_BROKEN;
}

static void set_timeout(const struct upstream_link *link, double timeout_s)
{
	struct timeval timeout = clock_timeval(timeout_s);

	evhttp_connection_set_timeout_tv(link->connection, &timeout);
}

/* libevent writes only once it is connected. From then on, the request may have run. */
static void on_output(struct evbuffer *output, const struct evbuffer_cb_info *change, void *context)
{
	struct upstream_link *link = context;

	(void)output;
	if (!change->n_added || link->outcome != FORWARD_NOT_SENT)
		return;
	link->outcome = FORWARD_BROKEN;
	set_timeout(link, link->forwarder->routes->config.timeout);
	setsockopt(bufferevent_getfd(evhttp_connection_get_bufferevent(link->connection)),
		   IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}

static struct upstream_link *take_link(struct forwarder *forwarder, struct upstream *upstream)
{
	struct upstream_link *link = upstream->links =
		upstream->links ?: alloc_zeroed(upstream->back_end.slots, sizeof(*link));

	while (link->request)
		link++;
	if (link->connection && link->outcome == FORWARD_ANSWERED &&
	    control_now_s(forwarder->routes->context) - link->since_s < LONGEST_IDLE_S)
		return link;
	if (link->connection)
		evhttp_connection_free(link->connection);
	*link = (struct upstream_link){
		forwarder, upstream,
		.connection = alloc_checked(evhttp_connection_base_new(
			forwarder->base, NULL, upstream->host, upstream->port))};
	evhttp_connection_set_max_headers_size(link->connection, LONGEST_HEADERS);
	evhttp_connection_set_max_body_size(link->connection, forwarder->routes->config.max_body);
	evbuffer_add_cb(bufferevent_get_output(evhttp_connection_get_bufferevent(link->connection)),
			on_output, link);
	return link;
}

static void fill(struct evhttp_request *onward, struct evhttp_request *client,
		 const struct upstream *upstream)
{
	struct evkeyvalq *headers = evhttp_request_get_output_headers(onward);
	struct evbuffer *body = evhttp_request_get_input_buffer(client);
	struct evhttp_connection *connection = evhttp_request_get_connection(client);
	char length[24], *peer = NULL;

	copy_headers(evhttp_request_get_input_headers(client), headers);
	if (!evhttp_find_header(headers, "Host"))
		evhttp_add_header(headers, "Host", upstream->host);
	if (connection)
		evhttp_connection_get_peer(connection, &peer, &(uint16_t){0});
	if (peer)
		evhttp_add_header(headers, "X-Forwarded-For", peer);
	if (!evbuffer_get_length(body))
		return;
	snprintf(length, sizeof(length), "%zu", evbuffer_get_length(body));
	evhttp_add_header(headers, "Content-Length", length);
	/* Added by reference, so that the body can be sent again if the connection is refused. */
	evbuffer_add_buffer_reference(evhttp_request_get_output_buffer(onward), body);
}

void forwarder_send(struct forwarder *forwarder, struct upstream *upstream,
		    struct proxy_request *request)
{
	struct upstream_link *link = take_link(forwarder, upstream);
	struct evhttp_request *onward = alloc_checked(evhttp_request_new(on_answer, link));

	link->request = request;
	link->since_s = control_now_s(forwarder->routes->context);
	link->outcome = FORWARD_NOT_SENT;
	set_timeout(link, fmin(CONNECT_TIMEOUT_S, forwarder->routes->config.timeout));
	evhttp_request_set_error_cb(onward, on_error);
	fill(onward, request->client, upstream);
	if (evhttp_make_request(link->connection, onward,
				evhttp_request_get_command(request->client),
				evhttp_request_get_uri(request->client)) &&
	    link->request)
		on_answer(NULL, link);
}

void forwarder_close(struct upstream *upstream)
{
	for (unsigned i = 0; upstream->links && i < upstream->back_end.slots; i++)
		if (upstream->links[i].connection)
			evhttp_connection_free(upstream->links[i].connection);
	free(upstream->links);
}
