#include "control/dispatch/front.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <poll.h>

#include "base/clock.h"
#include "base/thread.h"
#include "control/decision.h"
#include "control/dispatch/health.h"
#include "control/dispatch/relay.h"
#include "control/govern/responses.h"

#define STATUS_BAD_GATEWAY 502
#define STATUS_GATEWAY_TIMEOUT 504
#define CLIENT_PATIENCE_S 60
#define SWEEP_S 0.1
/* A back end that failed once is usually back within this. */
#define REVIVAL_S 1
#define COMPLAINT_PAUSE_S 1
#define METHODS                                                                                    \
	(EVHTTP_REQ_GET | EVHTTP_REQ_HEAD | EVHTTP_REQ_POST | EVHTTP_REQ_PUT | EVHTTP_REQ_PATCH |  \
	 EVHTTP_REQ_DELETE | EVHTTP_REQ_OPTIONS)

struct front {
	struct relay relay; /* first, so that one leads to the other */
	struct evhttp *server;
	struct event *turn, *sweep;
	pthread_t thread;
	size_t open_requests;
	_Atomic bool is_stopping;
};

static void answer_plainly(struct evhttp_request *client, int status, const char *text)
{
	evhttp_add_header(evhttp_request_get_output_headers(client), "Content-Type",
			  "text/plain; charset=utf-8");
	if (evhttp_request_get_command(client) != EVHTTP_REQ_HEAD)
		evbuffer_add_printf(evhttp_request_get_output_buffer(client), "whorl: %s\n", text);
	evhttp_send_reply(client, status, NULL, NULL);
}

static void refuse(struct route *route, struct evhttp_request *client, const char *reason)
{
	double per_s = choice_throughput(&route->application), now_s = clock_now_s();
	char pause[32];

	snprintf(pause, sizeof(pause), "%.0f",
		 per_s ? fmax(ceil(route->application.queued / per_s), 1) : 1);
	evhttp_add_header(evhttp_request_get_output_headers(client), "Retry-After", pause);
	answer_plainly(client, HTTP_SERVUNAVAIL, reason);
	route->refusals++;
	if (now_s < route->next_complaint_s)
		return;
	route->next_complaint_s = now_s + COMPLAINT_PAUSE_S;
	decision_log(route->name, "refuse",
		     json_pack("{s:I}", "refusals", (json_int_t)route->refusals), "%s", reason);
}

static void close_request(struct front *front, struct request *request)
{
	front->open_requests--;
	free(request);
}

static void refuse_waiter(struct front *front, struct route *route, struct waiter *waiter,
			  const char *reason)
{
	choice_dequeue(&route->application, waiter);
	refuse(route, ((struct request *)waiter)->client, reason);
	close_request(front, (struct request *)waiter);
}

static bool has_left(struct evhttp_request *client)
{
	struct evhttp_connection *connection = evhttp_request_get_connection(client);

	return !connection ||
	       poll(&(struct pollfd){bufferevent_getfd(
					     evhttp_connection_get_bufferevent(connection)),
				     POLLRDHUP, 0},
		    1, 0);
}

static void send_on(struct front *front, struct assignment next, double now_s)
{
	struct request *request = (struct request *)next.waiter;
	struct upstream *upstream = UPSTREAM_OF(next.back_end);

	/* Work for a client that gave up would only make the next one late too. */
	if (now_s - next.waiter->arrived_s > next.back_end->application->goal_s &&
	    has_left(request->client)) {
		choice_finish(next.back_end, NAN);
		refuse(ROUTE_OF(next.back_end->application), request->client,
		       "the client has left");
		close_request(front, request);
		return;
	}
	__atomic_fetch_add(&upstream->feed.served.begun, 1, __ATOMIC_RELAXED);
	relay_send(&front->relay, upstream, request);
}

/* The governor sizes a back end for its part of the queue too. */
static void publish_queue(struct route *route)
{
	double live = 0;

	route->queued = route->application.queued;
	array_each (back_end, &route->application.back_ends)
		live += !(*back_end)->is_down;
	array_each (back_end, &route->application.back_ends)
		UPSTREAM_OF(*back_end)->feed.queued =
			(*back_end)->is_down ? 0 : route->application.queued / live;
}

static void take_turn(int nothing, short what, void *context)
{
	struct front *front = context;
	const struct routes *routes = front->relay.routes;
	double now_s = clock_now_s();

	(void)nothing;
	(void)what;
	for (struct assignment next; (next = choice_next(&routes->applications, now_s)).back_end;)
		send_on(front, next, now_s);
	array_each (each, &routes->applications) {
		struct application *application = *each;
		bool is_dead = application->queued && !choice_has_live_back_end(application);

		for (struct waiter *first;
		     (first = TAILQ_FIRST(&application->queue)) &&
		     now_s - first->arrived_s >
			     (is_dead ? fmin(application->goal_s, REVIVAL_S) : routes->timeout_s);)
			refuse_waiter(front, ROUTE_OF(application), first,
				      is_dead ? "no back end is up"
					      : "it waited too long in the queue");
		publish_queue(ROUTE_OF(application));
	}
}

static void count_answer(struct route *route, struct upstream *upstream, double response_s)
{
	upstream->failures_in_a_row = 0;
	upstream->answers++;
	route->answers++;
	route->late += response_s > route->application.goal_s;
	served_add_answer(&upstream->feed.served, response_s);
}

static void finish(struct relay *relay, struct upstream *upstream, struct request *request,
		   enum outcome outcome, double service_s)
{
	static const char *const faults[] = {
		[OUTCOME_NOT_SENT] = "takes no connection",
		[OUTCOME_BROKEN] = "broke off a request",
		[OUTCOME_TIMED_OUT] = "did not answer in time",
		[OUTCOME_TOO_LARGE] = "gave a reply larger than max_body",
	};
	struct front *front = (struct front *)relay;
	struct route *route = ROUTE_OF(upstream->back_end.application);

	choice_finish(&upstream->back_end, service_s);
	event_active(front->turn, 0, 0);
	if (outcome == OUTCOME_ANSWERED) {
		count_answer(route, upstream, clock_now_s() - request->waiter.arrived_s);
		close_request(front, request);
		return;
	}
	__atomic_fetch_add(&upstream->feed.served.abandoned, 1, __ATOMIC_RELAXED);
	if (outcome != OUTCOME_TOO_LARGE)
		health_note_failure(upstream, front->turn, faults[outcome]);
	if (outcome == OUTCOME_NOT_SENT) {
		choice_enqueue(&route->application, &request->waiter);
		return;
	}

	AUTO_FREE char *text =
		alloc_printf("the back end %s; the request may have run", faults[outcome]);

	route->failures++;
	answer_plainly(request->client,
		       outcome == OUTCOME_TIMED_OUT ? STATUS_GATEWAY_TIMEOUT : STATUS_BAD_GATEWAY,
		       text);
	close_request(front, request);
}

static void on_request(struct evhttp_request *client, void *context)
{
	struct front *front = context;
	const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(client));
	struct route *route = routes_find(front->relay.routes, path && *path ? path : "/");

	if (!route) {
		answer_plainly(client, HTTP_NOTFOUND, "no application has this path");
	} else if (front->is_stopping) {
		refuse(route, client, "the dispatcher is stopping");
	} else if (route->application.queued >= route->most_queued) {
		refuse(route, client, "the queue is full");
	} else {
		struct request *request = alloc_zeroed(1, sizeof(*request));

		*request = (struct request){.waiter.arrived_s = clock_now_s(), .client = client};
		front->open_requests++;
		choice_enqueue(&route->application, &request->waiter);
		take_turn(-1, 0, front);
	}
}

static void sweep(int nothing, short what, void *context)
{
	struct front *front = context;
	struct timeval flushing = clock_timeval(SWEEP_S);

	take_turn(nothing, what, front);
	if (front->is_stopping && !front->open_requests)
		event_base_loopexit(front->relay.base, &flushing);
}

static void *serve(void *context)
{
	event_base_dispatch(((struct front *)context)->relay.base);
	return NULL;
}

static void front_free(struct front *front)
{
	array_each (application, &front->relay.routes->applications) {
		array_each (back_end, &(*application)->back_ends) {
			relay_close(UPSTREAM_OF(*back_end));
			health_close(UPSTREAM_OF(*back_end));
		}
	}
	evhttp_free(front->server);
	event_free(front->turn);
	event_free(front->sweep);
	event_base_free(front->relay.base);
	free(front);
}

struct front *front_start(struct routes *routes, struct error *error)
{
	int listener = http_listen(routes->listen, "requests", "`listen`", error);

	if (listener < 0)
		return NULL;

	struct front *front = alloc_zeroed(1, sizeof(*front));
	struct event_base *base = alloc_checked(event_base_new());
	struct timeval period = clock_timeval(SWEEP_S);

	front->relay = (struct relay){base, routes, finish};
	front->server = http_serve(base, listener);
	front->turn = alloc_checked(evtimer_new(base, take_turn, front));
	front->sweep = alloc_checked(event_new(base, -1, EV_PERSIST, sweep, front));
	event_add(front->sweep, &period);
	evhttp_set_max_headers_size(front->server, LONGEST_HEADERS);
	evhttp_set_max_body_size(front->server, routes->most_body_bytes);
	evhttp_set_timeout(front->server, CLIENT_PATIENCE_S);
	evhttp_set_allowed_methods(front->server, METHODS);
	evhttp_set_default_content_type(front->server, NULL);
	evhttp_set_gencb(front->server, on_request, front);
	if (thread_start(&front->thread, serve, front))
		return front;
	error_system(error, "cannot start a thread");
	front_free(front);
	return NULL;
}

void front_stop(struct front *front)
{
	front->is_stopping = true;
	pthread_join(front->thread, NULL);
	front_free(front);
}
