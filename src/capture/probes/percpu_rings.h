/*
 * Gives each CPU that sends many records its own ring buffer, so that it avoids the shared ring's
 * lock.
 */
#pragma once

#include <stdint.h>

#include "capture/probes/drainer.h"

struct percpu_rings {
	/* By CPU: what it has sent through the shared ring lately. */
	struct sender {
		uint64_t records;
		bool was_served;
	} * senders, *busy_sender;
	uint64_t counted_since_ns, shared_records;
	size_t bytes, max_bytes;
};

void percpu_rings_init(struct percpu_rings *rings);
void percpu_rings_free(struct percpu_rings *rings);
void percpu_rings_note_record(struct percpu_rings *rings, uint32_t cpu, uint64_t time_ns);
/* Creates a ring if one is due. `map` is the kernel's array of rings. */
void percpu_rings_serve(struct percpu_rings *rings, struct drainer *drainer, int map);
