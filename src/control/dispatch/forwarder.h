/* Forwards one request to a back end, and its reply to the client. */
#pragma once

#include "control/dispatch/routes.h"
#include "host/http.h"

#define LONGEST_HEADERS (64 << 10)

struct proxy_request {
	struct queue_entry entry; /* first, so that a queue entry can be cast to its request */
	struct evhttp_request *client;
};

enum forward_outcome {
	FORWARD_ANSWERED, /* and the client has the reply */
	FORWARD_NOT_SENT, /* nothing was sent, so another back end may take it */
	FORWARD_BROKEN,
	FORWARD_TIMED_OUT,
	FORWARD_TOO_LARGE,
};

struct forwarder {
	struct event_base *base;
	const struct routes *routes;
	/* This may be called from within forwarder_send, so it must not call that function. */
	void (*finish)(struct forwarder *forwarder, struct upstream *upstream,
		       struct proxy_request *request, enum forward_outcome outcome,
		       double service_s);
};

/* The back end must have a slot that no other request is using. */
void forwarder_send(struct forwarder *forwarder, struct upstream *upstream,
		    struct proxy_request *request);
void forwarder_close(struct upstream *upstream);
