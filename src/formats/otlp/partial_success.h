/* The body of a successful OTLP response, which may report that some data was rejected. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RECEIVER_MESSAGE_BYTES 512

struct partial_success {
	int64_t rejected; /* spans or data points */
	char message[RECEIVER_MESSAGE_BYTES];
};

/* `body` ends with a NUL. Returns false for a truncated or corrupt Export*ServiceResponse. */
bool partial_success_read(struct partial_success *partial, const char *body, size_t size);
