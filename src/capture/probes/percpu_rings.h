/* Gives a ring buffer of its own to each CPU that sends much, so that it takes no shared lock. */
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
/* Makes one, if it is due. `map` is the kernel's table of them. */
void percpu_rings_serve(struct percpu_rings *rings, struct drainer *drainer, int map);
