/* A dispatcher's config, as the things that it runs. Counts are read by another thread. */
#pragma once

#include <netdb.h>

#include "control/dispatch/choice.h"
#include "control/govern/terms.h"
#include "formats/metrics.h"

extern const struct value_rule dispatch_rules[];

struct lane;
struct probe;

struct upstream {
	struct back_end back_end; /* first, so that one leads to the other */
	const char *address;
	char host[NI_MAXHOST];
	struct sockaddr_storage socket_address;
	socklen_t address_bytes;
	uint16_t port;
	struct lane *lanes;  /* one for each slot */
	struct probe *probe; /* while it is down */
	unsigned failures_in_a_row;
	struct feed feed;
	_Atomic uint64_t answers, failures;
	_Atomic bool is_shown_down;
};

struct route {
	struct application application; /* likewise */
	const char *name;
	char *path;
	unsigned most_queued;
	double next_complaint_s;
	_Atomic uint64_t answers, late, refusals, failures, queued;
};

struct routes {
	struct document document;
	const char *listen;
	double timeout_s, most_body_bytes;
	application_list applications;
	ARRAY(struct device *) devices;
	struct node_terms node; /* the CPU back ends that name a container */
};

#define ROUTE_OF(application) ((struct route *)(application))
#define UPSTREAM_OF(back_end) ((struct upstream *)(back_end))

bool routes_read(struct routes *routes, const char *path, struct error *error);
void routes_free(struct routes *routes);
/* The one with the longest path that holds this one, or NULL. */
struct route *routes_find(const struct routes *routes, const char *path);
void routes_add_metrics(const struct routes *routes, struct metric_set *set);
