/* Serves /metrics to clients that present the bearer token. */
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

/* Creates the token file if need be. Without an address nothing is served. Always close it. */
bool scrape_open(struct scrape *scrape, const char *address, const char *token_path,
		 struct error *error);
/* `collect` is called for each request. */
void scrape_serve(struct scrape *scrape, struct event_base *base, metrics_collector *collect,
		  void *context);
void scrape_close(struct scrape *scrape);
