/*
 * The dispatcher's config, and the routes and back ends that it describes. The proxy's thread
 * updates them; the main thread reads only the atomic members.
 */
#pragma once

#include <netdb.h>

#include "control/context.h"
#include "control/dispatch/choice.h"
#include "control/govern/config.h"
#include "formats/metrics.h"

#include "model/schema/declare.h"

#include "control/dispatch/config.def"

struct upstream_link;
struct health_check;

struct upstream {
	struct back_end back_end; /* first, for UPSTREAM_OF */
	const char *address;
	char host[NI_MAXHOST];
	struct sockaddr_storage socket_address;
	socklen_t address_bytes;
	uint16_t port;
	struct upstream_link *links;	   /* one for each slot */
	struct health_check *health_check; /* while it is down */
	unsigned failures_in_a_row;
	struct proxy_counters counters;
	_Atomic uint64_t answers, failures;
	_Atomic bool is_shown_down;
};

struct route {
	struct application application; /* first, for ROUTE_OF */
	struct control_context *context;
	const char *name;
	char *path;
	unsigned most_queued;
	double next_refusal_log_s;
	_Atomic uint64_t answers, late, refusals, failures, queued;
};

struct routes {
	struct control_context *context;
	struct document document;
	struct dispatch_config config;
	application_list applications;
	ARRAY(struct shared_device *) devices;
	struct node_settings node; /* the CPU back ends that name a container */
};

#define ROUTE_OF(application) ((struct route *)(application))
#define UPSTREAM_OF(back_end) ((struct upstream *)(back_end))

/* Call routes_free afterwards, whatever the outcome. */
bool routes_read(struct routes *routes, struct control_context *context, const char *path,
		 struct error *error);
void routes_free(struct routes *routes);
/* Returns the route with the longest matching prefix, or NULL. */
struct route *routes_find(const struct routes *routes, const char *path);
void routes_add_metrics(const struct routes *routes, struct metric_set *set);
