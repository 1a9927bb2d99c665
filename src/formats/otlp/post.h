/* One OTLP/HTTP request, with the retries that the protocol allows. */
#pragma once

#include "formats/otlp/endpoint.h"

/* A partial success returns true. The endpoint counts what was rejected, and a warning says why. */
bool otlp_post(struct otlp_endpoint *endpoint, const char *json, size_t size, struct error *error);
