/*
 * A typed document as bytes, for a cache: smaller than its structs, and many times as quick to read
 * as JSON. Only a build with the same tables of keys can read them.
 */
#pragma once

#include <stdint.h>

#include "model/schema/schema.h"

typedef ARRAY(unsigned char) packed_bytes;

/* The bytes that are left to read. */
struct packed_input {
	const unsigned char *next, *end;
};

/* Both append. */
void packed_write(packed_bytes *bytes, const struct schema *schema, const void *value);
void packed_write_member(packed_bytes *bytes, const struct schema_key *key, const void *member);
/* `value` holds nothing yet. Clear it afterwards, whatever the outcome. */
bool packed_read(struct packed_input *input, const struct schema *schema, void *value);
/* The same for a member that is null. */
bool packed_read_member(struct packed_input *input, const struct schema_key *key, void *member);
/* A hash that changes when the keys do. */
uint64_t packed_version(uint64_t seed, const struct schema *schema);
