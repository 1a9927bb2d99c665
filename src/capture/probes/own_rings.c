#include "capture/probes/own_rings.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "bpf/file_records.h"

/* On all CPUs together. A lock that is taken less often is seldom found taken. */
#define MOST_SHARED_RECORDS_PER_SECOND 16000

void own_rings_init(struct own_rings *rings)
{
	*rings = (struct own_rings){
		.senders = alloc_zeroed(MAX(libbpf_num_possible_cpus(), 1), sizeof(struct sender)),
		.most_bytes = SIZE_MAX,
	};
}

void own_rings_free(struct own_rings *rings)
{
	free(rings->senders);
}

static void start_counting(struct own_rings *rings, uint64_t now_ns)
{
	rings->counted_since_ns = now_ns;
	rings->shared_records = 0;
	for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++)
		rings->senders[cpu].records = 0;
}

void own_rings_note_record(struct own_rings *rings, uint32_t cpu, uint64_t time_ns)
{
	if (rings->senders[cpu].was_served)
		return;
	if (time_ns > rings->counted_since_ns + SECOND_NS)
		start_counting(rings, time_ns);
	rings->senders[cpu].records++;
	if (++rings->shared_records < MOST_SHARED_RECORDS_PER_SECOND)
		return;
	rings->busy_sender = rings->senders;
	for (int other = 0; other < libbpf_num_possible_cpus(); other++)
		if (rings->senders[other].records > rings->busy_sender->records)
			rings->busy_sender = &rings->senders[other];
	start_counting(rings, time_ns);
}

/* One at a time, since the kernel takes milliseconds over each. Failing, the shared one serves. */
void own_rings_serve(struct own_rings *rings, struct spool *spool, int map)
{
	if (!rings->busy_sender || rings->bytes + OWN_RING_BYTES > rings->most_bytes)
		return;

	struct sender *sender = TAKE(rings->busy_sender);
	AUTO_CLOSE int ring =
		bpf_map_create(BPF_MAP_TYPE_RINGBUF, "own_ring", 0, 0, OWN_RING_BYTES, NULL);
	uint32_t cpu = sender - rings->senders;

	*sender = (struct sender){.was_served = true};
	if (ring < 0 || !spool_add_ring(spool, ring))
		return;
	rings->bytes += OWN_RING_BYTES;
	bpf_map_update_elem(map, &cpu, &ring, BPF_ANY);
}
