/* One OTLP/HTTP request, with the retries that the protocol allows. */
#pragma once

#include "formats/otlp/endpoint.h"

/*
 * Blocks while it retries, for minutes if the receiver asks for long waits. If the receiver rejects
 * only some spans, this adds them to `endpoint->rejected`, warns, and returns true.
 */
bool otlp_post(struct otlp_endpoint *endpoint, const char *json, size_t size, struct error *error);
