#include "control/dispatch/relay.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/keyvalq_struct.h>
#include <netinet/tcp.h>
#include <string.h>

#include "base/clock.h"

#define CONNECT_TIMEOUT_S 2
/* Servers close an idle connection after 2 s or more; a request that crosses that is lost. */
#define LONGEST_IDLE_S 1

/* A connection, for one request at a time. */
struct lane {
	struct relay *relay;
	struct upstream *upstream;
	struct evhttp_connection *connection;
	struct request *request; /* NULL while it is idle */
	double since_s;
	enum outcome outcome; /* if no reply comes */
};

static bool lists(const char *list, const char *name)
{
	for (size_t length; list && *(list += strspn(list, ", \t")); list += length) {
		length = strcspn(list, ", \t");
		if (length == strlen(name) && !strncasecmp(list, name, length))
			return true;
	}
	return false;
}

/* All but those that speak of one connection, or of how the body is framed on it. */
static void copy_headers(struct evkeyvalq *from, struct evkeyvalq *to)
{
	static const char own[] = "Connection Keep-Alive Proxy-Connection TE Trailer "
				  "Transfer-Encoding Upgrade Expect Content-Length";
	const char *named = evhttp_find_header(from, "Connection");
	struct evkeyval *header;

	TAILQ_FOREACH(header, from, next)
	if (!lists(own, header->key) && !lists(named, header->key))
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
	struct lane *lane = context;
	struct request *request = TAKE(lane->request);
	double sent_s = lane->since_s;

	if (answer && evhttp_request_get_response_code(answer)) {
		reply(answer, request->client, lane->upstream);
		lane->outcome = OUTCOME_ANSWERED;
	}
	lane->since_s = clock_now_s();
	lane->relay->finish(lane->relay, lane->upstream, request, lane->outcome,
			    lane->outcome == OUTCOME_ANSWERED ? lane->since_s - sent_s : NAN);
}

static void on_error(enum evhttp_request_error error, void *context)
{
	struct lane *lane = context;

	if (lane->outcome != OUTCOME_NOT_SENT)
		lane->outcome = error == EVREQ_HTTP_TIMEOUT	    ? OUTCOME_TIMED_OUT
				: error == EVREQ_HTTP_DATA_TOO_LONG ? OUTCOME_TOO_LARGE
								    : OUTCOME_BROKEN;
}

static void set_timeout(const struct lane *lane, double timeout_s)
{
	struct timeval timeout = clock_timeval(timeout_s);

	evhttp_connection_set_timeout_tv(lane->connection, &timeout);
}

/* libevent writes nothing before the connection stands, and from then on the request may run. */
static void on_output(struct evbuffer *output, const struct evbuffer_cb_info *change, void *context)
{
	struct lane *lane = context;

	(void)output;
	if (!change->n_added || lane->outcome != OUTCOME_NOT_SENT)
		return;
	lane->outcome = OUTCOME_BROKEN;
	set_timeout(lane, lane->relay->routes->timeout_s);
	setsockopt(bufferevent_getfd(evhttp_connection_get_bufferevent(lane->connection)),
		   IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}

static struct lane *take_lane(struct relay *relay, struct upstream *upstream)
{
	struct lane *lane = upstream->lanes =
		upstream->lanes ?: alloc_zeroed(upstream->back_end.slots, sizeof(*lane));

	while (lane->request)
		lane++;
	if (lane->connection && lane->outcome == OUTCOME_ANSWERED &&
	    clock_now_s() - lane->since_s < LONGEST_IDLE_S)
		return lane;
	if (lane->connection)
		evhttp_connection_free(lane->connection);
	*lane = (struct lane){relay, upstream,
			      .connection = alloc_checked(evhttp_connection_base_new(
				      relay->base, NULL, upstream->host, upstream->port))};
	evhttp_connection_set_max_headers_size(lane->connection, LONGEST_HEADERS);
	evhttp_connection_set_max_body_size(lane->connection, relay->routes->most_body_bytes);
	evbuffer_add_cb(bufferevent_get_output(evhttp_connection_get_bufferevent(lane->connection)),
			on_output, lane);
	return lane;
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
	/* By reference, so that it is still there if the connection is refused. */
	evbuffer_add_buffer_reference(evhttp_request_get_output_buffer(onward), body);
}

void relay_send(struct relay *relay, struct upstream *upstream, struct request *request)
{
	struct lane *lane = take_lane(relay, upstream);
	struct evhttp_request *onward = alloc_checked(evhttp_request_new(on_answer, lane));

	lane->request = request;
	lane->since_s = clock_now_s();
	lane->outcome = OUTCOME_NOT_SENT;
	set_timeout(lane, fmin(CONNECT_TIMEOUT_S, relay->routes->timeout_s));
	evhttp_request_set_error_cb(onward, on_error);
	fill(onward, request->client, upstream);
	if (evhttp_make_request(lane->connection, onward,
				evhttp_request_get_command(request->client),
				evhttp_request_get_uri(request->client)) &&
	    lane->request)
		on_answer(NULL, lane);
}

void relay_close(struct upstream *upstream)
{
	for (unsigned i = 0; upstream->lanes && i < upstream->back_end.slots; i++)
		if (upstream->lanes[i].connection)
			evhttp_connection_free(upstream->lanes[i].connection);
	free(upstream->lanes);
}
