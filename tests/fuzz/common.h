/* What the targets share. The sanitizers judge them, and so does `assert`. */
#pragma once

#include <assert.h>
#include <stdint.h>
#include <string.h>

#include "base/text.h"
#include "model/fingerprint.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

FILE *sink(void);
/* Puts the bytes in a file of that name, in a folder of this process's, and returns its path. */
char *saved(const char *name, const void *bytes, size_t size);
/* Gives it to everything that reads a fingerprint. */
void consume(const struct fingerprint *fingerprint);
/* A refusal must say why. */
#define CHECK(is_done, error) assert((is_done) || *(error).cause)
