/* Where requests go, and how: a libcurl handle set up from the options and the environment. */
#pragma once

#include <stdint.h>

#include "formats/otlp/partial_success.h"
#include "formats/otlp/settings.h"
#include "host/libcurl.h"

struct otlp_endpoint {
	enum otlp_signal signal;
	CURL *handle;
	struct curl_slist *headers;
	char *safe_url; /* the URL without its secrets */
	bool compresses;
	/* Totals from its responses. */
	int64_t accepted_requests, rejected; /* spans or data points */
	char last_message[RECEIVER_MESSAGE_BYTES];
};

/* With a NULL `url`, the environment must name one. Close the endpoint even after a failure. */
bool endpoint_open(struct otlp_endpoint *endpoint, enum otlp_signal signal, const char *url,
		   struct error *error);
void endpoint_close(struct otlp_endpoint *endpoint);
