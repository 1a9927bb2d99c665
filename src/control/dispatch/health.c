#include "control/dispatch/health.h"

#include <errno.h>
#include <unistd.h>

#include "base/clock.h"
#include "control/decision.h"

#define FIRST_PAUSE_S 0.1
#define LONGEST_PAUSE_S 30
#define LONGEST_REFUSED_PAUSE_S 1

struct health_check {
	struct upstream *upstream;
	struct event *event, *revived;
	int socket;
};

static void on_event(int socket, short what, void *context);

static void set_down(struct upstream *upstream, bool is_down, const char *reason)
{
	const struct route *route = ROUTE_OF(upstream->back_end.application);

	upstream->is_shown_down = upstream->back_end.is_down = is_down;
	decision_log(route->context, route->name, is_down ? "down" : "up",
		     json_pack("{s:o}", "back_end", json_text(upstream->address)), "%s %s",
		     upstream->address, reason);
}

static void await(struct health_check *health_check, int socket, double timeout_s)
{
	struct timeval timeout = clock_timeval(timeout_s);

	close_descriptor(&health_check->socket);
	health_check->socket = socket;
	event_assign(health_check->event, event_get_base(health_check->revived), socket,
		     socket < 0 ? 0 : EV_WRITE, on_event, health_check);
	event_add(health_check->event, &timeout);
}

static void try_connect(struct health_check *health_check)
{
	const struct upstream *upstream = health_check->upstream;
	int descriptor = socket(upstream->socket_address.ss_family,
				SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (descriptor >= 0 &&
	    connect(descriptor, (const struct sockaddr *)&upstream->socket_address,
		    upstream->address_bytes) &&
	    errno != EINPROGRESS) {
		close(descriptor);
		descriptor = -1;
	}
	await(health_check, descriptor, LONGEST_REFUSED_PAUSE_S);
}

static void on_event(int socket, short what, void *context)
{
	struct health_check *health_check = context;
	struct upstream *upstream = health_check->upstream;
	int failure = 1;

	if (socket < 0) {
		try_connect(health_check);
		return;
	}
	if (what & EV_WRITE)
		getsockopt(socket, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){sizeof(failure)});
	if (failure) {
		await(health_check, -1, LONGEST_REFUSED_PAUSE_S);
		return;
	}
	set_down(upstream, false, "accepts connections again");
	event_active(health_check->revived, 0, 0);
	health_close(upstream);
}

/*
 * A back end that accepts connections and then fails loses a request each time, so the pause
 * doubles with each failure in a row.
 */
void health_note_failure(struct upstream *upstream, struct event *revived, const char *reason)
{
	upstream->failures++;
	if (upstream->back_end.is_down)
		return;
	set_down(upstream, true, reason);
	upstream->health_check = alloc_zeroed(1, sizeof(struct health_check));
	*upstream->health_check = (struct health_check){
		upstream, alloc_checked(evtimer_new(event_get_base(revived), on_event, NULL)),
		revived, -1};
	await(upstream->health_check, -1,
	      fmin(FIRST_PAUSE_S * exp2(upstream->failures_in_a_row++), LONGEST_PAUSE_S));
}

void health_close(struct upstream *upstream)
{
	if (!upstream->health_check)
		return;
	event_free(upstream->health_check->event);
	close_descriptor(&upstream->health_check->socket);
	free(TAKE(upstream->health_check));
}
