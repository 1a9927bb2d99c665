#include "control/dispatch/proxy.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <poll.h>

#include "base/clock.h"
#include "base/thread.h"
#include "control/decision.h"
#include "control/dispatch/forwarder.h"
#include "control/dispatch/health.h"
#include "control/govern/responses.h"

#define STATUS_BAD_GATEWAY 502
#define STATUS_GATEWAY_TIMEOUT 504
#define CLIENT_TIMEOUT_S 60
#define SWEEP_S 0.1
/* How long requests wait when all back ends are down. One that failed once is usually back. */
#define ALL_DOWN_WAIT_S 1
#define REFUSAL_LOG_PAUSE_S 1
#define METHODS                                                                                    \
	(EVHTTP_REQ_GET | EVHTTP_REQ_HEAD | EVHTTP_REQ_POST | EVHTTP_REQ_PUT | EVHTTP_REQ_PATCH |  \
	 EVHTTP_REQ_DELETE | EVHTTP_REQ_OPTIONS)

struct proxy {
	struct forwarder forwarder; /* first, so that finish() can cast it to the proxy */
	struct evhttp *server;
	struct event *wake_up, *sweep;
	pthread_t thread;
	size_t open_requests;
	_Atomic bool is_stopping;
};

static void reply_with_text(struct evhttp_request *client, int status, const char *text)
{
	evhttp_add_header(evhttp_request_get_output_headers(client), "Content-Type",
			  "text/plain; charset=utf-8");
	if (evhttp_request_get_command(client) != EVHTTP_REQ_HEAD)
		evbuffer_add_printf(evhttp_request_get_output_buffer(client), "whorl: %s\n", text);
	evhttp_send_reply(client, status, NULL, NULL);
}

static void refuse(struct route *route, struct evhttp_request *client, const char *reason)
{
	double per_s = choice_throughput(&route->application),
	       now_s = control_now_s(route->context);
	char pause[32];

	snprintf(pause, sizeof(pause), "%.0f",
		 per_s ? fmax(ceil(route->application.queued / per_s), 1) : 1);
	evhttp_add_header(evhttp_request_get_output_headers(client), "Retry-After", pause);
	reply_with_text(client, HTTP_SERVUNAVAIL, reason);
	route->refusals++;
	if (now_s < route->next_refusal_log_s)
		return;
	route->next_refusal_log_s = now_s + REFUSAL_LOG_PAUSE_S;
	decision_log(route->context, route->name, "refuse",
		     json_pack("{s:I}", "refusals", (json_int_t)route->refusals), "%s", reason);
}

static void close_request(struct proxy *proxy, struct proxy_request *request)
{
	proxy->open_requests--;
	free(request);
}

static void refuse_queued(struct proxy *proxy, struct route *route, struct queue_entry *entry,
			  const char *reason)
{
	choice_dequeue(&route->application, entry);
	refuse(route, ((struct proxy_request *)entry)->client, reason);
	close_request(proxy, (struct proxy_request *)entry);
}

static bool has_disconnected(struct evhttp_request *client)
{
	struct evhttp_connection *connection = evhttp_request_get_connection(client);

	return !connection ||
	       poll(&(struct pollfd){bufferevent_getfd(
					     evhttp_connection_get_bufferevent(connection)),
				     POLLRDHUP, 0},
		    1, 0);
}

static void forward(struct proxy *proxy, struct routing_choice next, double now_s)
{
	struct proxy_request *request = (struct proxy_request *)next.entry;
	struct upstream *upstream = UPSTREAM_OF(next.back_end);

	/* Serving a client that has disconnected would only delay the next request. */
	if (now_s - next.entry->arrived_s > next.back_end->application->goal_s &&
	    has_disconnected(request->client)) {
		choice_finish(next.back_end, NAN);
		refuse(ROUTE_OF(next.back_end->application), request->client,
		       "the client has disconnected");
		close_request(proxy, request);
		return;
	}
	__atomic_fetch_add(&upstream->counters.served.begun, 1, __ATOMIC_RELAXED);
	forwarder_send(&proxy->forwarder, upstream, request);
}

/* A back end's quota must also cover its share of the queue. */
static void publish_queue(struct route *route)
{
	double live = 0;

	route->queued = route->application.queued;
	array_each (back_end, &route->application.back_ends)
		live += !(*back_end)->is_down;
	array_each (back_end, &route->application.back_ends)
		UPSTREAM_OF(*back_end)->counters.queued =
			(*back_end)->is_down ? 0 : route->application.queued / live;
}

static void dispatch_queues(int nothing, short what, void *context)
{
	struct proxy *proxy = context;
	const struct routes *routes = proxy->forwarder.routes;
	double now_s = control_now_s(routes->context);

	(void)nothing;
	(void)what;
	for (struct routing_choice next;
	     (next = choice_next(&routes->applications, now_s)).back_end;)
		forward(proxy, next, now_s);
	array_each (each, &routes->applications) {
		struct application *application = *each;
		bool is_dead = application->queued && !choice_has_live_back_end(application);

		for (struct queue_entry *first;
		     (first = TAILQ_FIRST(&application->queue)) &&
		     now_s - first->arrived_s >
			     (is_dead ? fmin(application->goal_s, ALL_DOWN_WAIT_S)
				      : routes->config.timeout);)
			refuse_queued(proxy, ROUTE_OF(application), first,
				      is_dead ? "no back end is up"
					      : "the request waited too long in the queue");
		publish_queue(ROUTE_OF(application));
	}
}

static void count_answer(struct route *route, struct upstream *upstream, double response_s)
{
	upstream->failures_in_a_row = 0;
	upstream->answers++;
	route->answers++;
	route->late += response_s > route->application.goal_s;
	served_add_answer(&upstream->counters.served, response_s);
}

static void finish(struct forwarder *forwarder, struct upstream *upstream,
		   struct proxy_request *request, enum forward_outcome outcome, double service_s)
{
	static const char *const faults[] = {
		[FORWARD_NOT_SENT] = "accepts no connection",
		[FORWARD_BROKEN] = "closed the connection before it had replied",
		[FORWARD_TIMED_OUT] = "did not answer in time",
		[FORWARD_TOO_LARGE] = "gave a reply larger than max_body",
	};
	struct proxy *proxy = (struct proxy *)forwarder;
	struct route *route = ROUTE_OF(upstream->back_end.application);

	choice_finish(&upstream->back_end, service_s);
	event_active(proxy->wake_up, 0, 0);
	if (outcome == FORWARD_ANSWERED) {
		count_answer(route, upstream,
			     control_now_s(route->context) - request->entry.arrived_s);
		close_request(proxy, request);
		return;
	}
	__atomic_fetch_add(&upstream->counters.served.abandoned, 1, __ATOMIC_RELAXED);
	if (outcome != FORWARD_TOO_LARGE)
		health_note_failure(upstream, proxy->wake_up, faults[outcome]);
	if (outcome == FORWARD_NOT_SENT) {
		choice_enqueue(&route->application, &request->entry);
		return;
	}

	AUTO_FREE char *text =
		alloc_printf("the back end %s; the request may have run", faults[outcome]);

	route->failures++;
	reply_with_text(request->client,
			outcome == FORWARD_TIMED_OUT ? STATUS_GATEWAY_TIMEOUT : STATUS_BAD_GATEWAY,
			text);
	close_request(proxy, request);
}

static void on_request(struct evhttp_request *client, void *context)
{
	struct proxy *proxy = context;
	const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(client));
	struct route *route = routes_find(proxy->forwarder.routes, path && *path ? path : "/");

	if (!route) {
		reply_with_text(client, HTTP_NOTFOUND, "no application has this path");
	} else if (proxy->is_stopping) {
		refuse(route, client, "the dispatcher is stopping");
	} else if (route->application.queued >= route->most_queued) {
		refuse(route, client, "the queue is full");
	} else {
		struct proxy_request *request = alloc_zeroed(1, sizeof(*request));

		*request = (struct proxy_request){.entry.arrived_s = control_now_s(route->context),
						  .client = client};
		proxy->open_requests++;
		choice_enqueue(&route->application, &request->entry);
		dispatch_queues(-1, 0, proxy);
	}
}

static void sweep(int nothing, short what, void *context)
{
	struct proxy *proxy = context;
	struct timeval flushing = clock_timeval(SWEEP_S);

	dispatch_queues(nothing, what, proxy);
	if (proxy->is_stopping && !proxy->open_requests)
		event_base_loopexit(proxy->forwarder.base, &flushing);
}

static void *serve(void *context)
{
	event_base_dispatch(((struct proxy *)context)->forwarder.base);
	return NULL;
}

static void proxy_free(struct proxy *proxy)
{
	array_each (application, &proxy->forwarder.routes->applications) {
		array_each (back_end, &(*application)->back_ends) {
			forwarder_close(UPSTREAM_OF(*back_end));
			health_close(UPSTREAM_OF(*back_end));
		}
	}
	evhttp_free(proxy->server);
	event_free(proxy->wake_up);
	event_free(proxy->sweep);
	event_base_free(proxy->forwarder.base);
	free(proxy);
}

struct proxy *proxy_start(struct routes *routes, struct error *error)
{
	int listener = http_listen(routes->config.listen, "requests", "`listen`", error);

	if (listener < 0) {
		error_wrap(error, "%s, line %d", routes->document.path,
			   document_line(&routes->document, &routes->config.listen));
		return NULL;
	}

	struct proxy *proxy = alloc_zeroed(1, sizeof(*proxy));
	struct event_base *base = alloc_checked(event_base_new());
	struct timeval period = clock_timeval(SWEEP_S);

	proxy->forwarder = (struct forwarder){base, routes, finish};
	proxy->server = http_serve(base, listener);
	proxy->wake_up = alloc_checked(evtimer_new(base, dispatch_queues, proxy));
	proxy->sweep = alloc_checked(event_new(base, -1, EV_PERSIST, sweep, proxy));
	event_add(proxy->sweep, &period);
	evhttp_set_max_headers_size(proxy->server, LONGEST_HEADERS);
	evhttp_set_max_body_size(proxy->server, routes->config.max_body);
	evhttp_set_timeout(proxy->server, CLIENT_TIMEOUT_S);
	evhttp_set_allowed_methods(proxy->server, METHODS);
	evhttp_set_default_content_type(proxy->server, NULL);
	evhttp_set_gencb(proxy->server, on_request, proxy);
	if (thread_start(&proxy->thread, serve, proxy))
		return proxy;
	error_system(error, "cannot start a thread");
	proxy_free(proxy);
	return NULL;
}

void proxy_stop(struct proxy *proxy)
{
	proxy->is_stopping = true;
	pthread_join(proxy->thread, NULL);
	proxy_free(proxy);
}
