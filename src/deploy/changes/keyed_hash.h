/* A hash of text that may contain a password. Without the user's key, nobody can test a guess. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* SipHash-2-4 */
uint64_t siphash(const uint64_t key[2], const char *text, size_t size);
/* Uses the key in the user's cache, and fails if there is none and `creates` is not set. */
bool keyed_hash(const char *text, bool creates, uint64_t *digest);
