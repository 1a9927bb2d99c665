/* Passes one request to a back end, and its reply back. */
#pragma once

#include "control/dispatch/routes.h"
#include "host/http.h"

#define LONGEST_HEADERS (64 << 10)

struct request {
	struct waiter waiter; /* first, so that one leads to the other */
	struct evhttp_request *client;
};

enum outcome {
	OUTCOME_ANSWERED, /* and the client has the reply */
	OUTCOME_NOT_SENT, /* no byte of it left, so it may go elsewhere */
	OUTCOME_BROKEN,
	OUTCOME_TIMED_OUT,
	OUTCOME_TOO_LARGE,
};

struct relay {
	struct event_base *base;
	const struct routes *routes;
	/* It may be called from within relay_send, and must not call that itself. */
	void (*finish)(struct relay *relay, struct upstream *upstream, struct request *request,
		       enum outcome outcome, double service_s);
};

/* The back end must have a slot that no other request is using. */
void relay_send(struct relay *relay, struct upstream *upstream, struct request *request);
void relay_close(struct upstream *upstream);
