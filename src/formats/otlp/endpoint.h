/* Where requests go, and how: a libcurl handle set up from the options and the environment. */
#pragma once

#include <stdint.h>

#include "formats/otlp/receipt.h"
#include "formats/otlp/settings.h"
#include "host/libcurl.h"

struct endpoint {
	enum otlp_signal signal;
	CURL *handle;
	struct curl_slist *headers;
	char *shown; /* the URL without its secrets */
	bool compresses;
	/* What its answers have said so far. */
	int64_t accepted_requests, rejected; /* spans or data points */
	char last_remark[REMARK_BYTES];
};

/* A NULL `url` is the environment's, which has one. Close it whatever the outcome. */
bool endpoint_open(struct endpoint *endpoint, enum otlp_signal signal, const char *url,
		   struct error *error);
void endpoint_close(struct endpoint *endpoint);
