/* A typed document as JSON, with its keys in the order of their table. */
#pragma once

#include "model/json.h"
#include "model/schema/schema.h"

/* Has every key, null ones too. */
json_t *schema_to_json(const struct schema *schema, const void *value);
/* Has only the keys that are not null. */
json_t *schema_to_sparse_json(const struct schema *schema, const void *value);
/* The value of one member, with every key. */
json_t *schema_member_to_json(const struct schema_key *key, const void *member);
