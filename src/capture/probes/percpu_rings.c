#include "capture/probes/percpu_rings.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "bpf/file_records.h"

/* For all CPUs together. Below this rate, the shared ring's lock is seldom contended. */
#define MAX_SHARED_RECORDS_PER_SECOND 16000

void percpu_rings_init(struct percpu_rings *rings)
{
	*rings = (struct percpu_rings){
		.senders = alloc_zeroed(MAX(libbpf_num_possible_cpus(), 1), sizeof(struct sender)),
		.max_bytes = SIZE_MAX,
	};
}

void percpu_rings_free(struct percpu_rings *rings)
{
	free(rings->senders);
}

static void start_counting(struct percpu_rings *rings, uint64_t now_ns)
{
	rings->counted_since_ns = now_ns;
	rings->shared_records = 0;
	for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++)
		rings->senders[cpu].records = 0;
}

void percpu_rings_note_record(struct percpu_rings *rings, uint32_t cpu, uint64_t time_ns)
{
	if (rings->senders[cpu].was_served)
		return;
	if (time_ns > rings->counted_since_ns + SECOND_NS)
		start_counting(rings, time_ns);
	rings->senders[cpu].records++;
	if (++rings->shared_records < MAX_SHARED_RECORDS_PER_SECOND)
		return;
	rings->busy_sender = rings->senders;
	for (int other = 0; other < libbpf_num_possible_cpus(); other++)
		if (rings->senders[other].records > rings->busy_sender->records)
			rings->busy_sender = &rings->senders[other];
	start_counting(rings, time_ns);
}

/*
 * Adds one ring at a time, since each takes the kernel milliseconds. On failure the shared ring is
 * used.
 */
void percpu_rings_serve(struct percpu_rings *rings, struct drainer *drainer, int map)
{
	if (!rings->busy_sender || rings->bytes + PERCPU_RING_BYTES > rings->max_bytes)
		return;

	struct sender *sender = TAKE(rings->busy_sender);
	AUTO_CLOSE int ring =
		bpf_map_create(BPF_MAP_TYPE_RINGBUF, "own_ring", 0, 0, PERCPU_RING_BYTES, NULL);
	uint32_t cpu = sender - rings->senders;

	*sender = (struct sender){.was_served = true};
	if (ring < 0 || !drainer_add_ring(drainer, ring))
		return;
	rings->bytes += PERCPU_RING_BYTES;
	bpf_map_update_elem(map, &cpu, &ring, BPF_ANY);
}
