/* The communication matrix: matches the two ends of each connection, and sums the bytes by pair. */
#pragma once

#include "analysis/facts/process_class.h"
#include "analysis/facts/uncounted_io.h"
#include "model/fingerprint.h"

/* Between one node and the job's other nodes. */
struct node_traffic {
	double sent_bytes, received_bytes;
};

/* Returns the traffic by node, or NULL if the profile is not merged or has no connections. */
struct node_traffic *describe_links(const struct profile *profile,
				    const struct process_class *processes,
				    const char *const *programs, struct uncounted_bytes uncounted,
				    struct fingerprint *out);
