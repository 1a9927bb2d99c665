/* A digest of text that may hold a password. Without the user's key, no guess can be tested. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* SipHash-2-4 */
uint64_t secret_hash(const uint64_t key[2], const char *text, size_t size);
/* By the key in the user's cache, which `makes` allows it to create. False if there is none. */
bool secret_digest(const char *text, bool makes, uint64_t *digest);
