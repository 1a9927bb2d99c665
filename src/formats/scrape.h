/* Serves /metrics to whoever has the token. */
#pragma once

#include "formats/metrics.h"
#include "host/http.h"

typedef void metrics_collector(void *context, struct metric_set *set);

struct scrape {
	char *token;
	int listener;
	struct evhttp *server;
	metrics_collector *collect;
	void *context;
};

/* Makes the token if it is missing. Without an address nothing is served. Close it either way. */
bool scrape_open(struct scrape *scrape, const char *address, const char *token_path,
		 struct error *error);
/* `collect` is called for each request. */
void scrape_serve(struct scrape *scrape, struct event_base *base, metrics_collector *collect,
		  void *context);
void scrape_close(struct scrape *scrape);
