/* What a receiver says of a request that it answered with success. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define REMARK_BYTES 512

struct receipt {
	int64_t rejected; /* spans or data points */
	char remark[REMARK_BYTES];
};

/* `body` ends with a NUL. False if it begins as an Export*ServiceResponse, and is not a whole one.
 */
bool receipt_read(struct receipt *receipt, const char *body, size_t size);
