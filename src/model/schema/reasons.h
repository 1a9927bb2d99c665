/* The `unavailable` map of a fingerprint or a target, which says why each null key is null. */
#pragma once

#include "model/schema/declare.h"

#include "model/schema/reasons.def"

/* The reason for that path, or for a section that holds it. */
const char *reasons_find(const struct null_reason_list *reasons, const char *path);
/* Gives the reason to those parts of the key or section that are null and have none yet. */
void reasons_explain(struct null_reason_list *reasons, const struct schema *schema,
		     const void *document, const char *path, const char *reason);
/* Makes the key or section null, and replaces its reasons with this one. */
void reasons_withhold(struct null_reason_list *reasons, const struct schema *schema, void *document,
		      const char *path, const char *reason);
/*
 * Takes the reason from each key that got a value after it. A section's reason passes to its keys
 * that are still null. A list of rows keeps its reason, which is for the nulls inside the rows.
 */
void reasons_drop_stale(struct null_reason_list *reasons, const struct schema *schema,
			const void *document);
