/* Bytes through sockets, and to and from block devices. A total that would be too low is null. */
#pragma once

#include "analysis/facts/uncounted_io.h"
#include "model/fingerprint.h"

void describe_network(const struct profile *profile, struct uncounted_bytes uncounted,
		      struct fingerprint *out);
