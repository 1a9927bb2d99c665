#include "capture/probes/page_counts.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/param.h>

#include "base/clock.h"
#include "probes.skel.h"

#define STEP_ENTRIES 128

static struct pages_record record_of(const struct page_counts *counts, struct page_owner owner)
{
	return (struct pages_record){
		.base = {.type = RECORD_PAGES,
			 .size = sizeof(struct pages_record),
			 .time_ns = counts->read_ns,
			 .who = {.process = owner.process, .recording = owner.recording}},
		.group = owner.group,
	};
}

void page_counts_read(struct page_counts *counts, struct probes_bpf *object)
{
	int map = bpf_map__fd(object->maps.page_counts);
	struct page_owner owners[STEP_ENTRIES];
	struct page_changes changes[STEP_ENTRIES];
	__u32 position, *from = NULL;

	counts->object = object;
	counts->read_ns = clock_now_ns();
	for (int status = 0; !status; from = &position) {
		__u32 count = STEP_ENTRIES;

		status = bpf_map_lookup_and_delete_batch(map, from, &position, owners, changes,
							 &count, NULL);
		for (size_t i = 0; i < count && (!status || status == -ENOENT); i++) {
			array_push(&counts->records, record_of(counts, owners[i]));
			counts->records.items[counts->records.count - 1].changes = changes[i];
		}
	}
	object->bss->page_epoch++;
}

void page_counts_add_whole(struct page_counts *counts, uint32_t recording, struct page_batch *last)
{
	struct page_changes *changes =
		&array_push(&counts->records,
			    record_of(counts, (struct page_owner){.recording = recording}))
			 ->changes;
	uint64_t epoch = counts->object->bss->page_epoch - 1;
	struct page_totals totals;

	if (bpf_map_lookup_elem(bpf_map__fd(counts->object->maps.page_totals), &recording, &totals))
		return;

	const struct page_highs *highs = &totals.highs[epoch & 1];
	int64_t in_peak = last->net[PAGES_ANONYMOUS] + last->net[PAGES_SHARED];

	if (highs->epoch == epoch) {
		changes->rise = MAX(highs->sums[SUM_IN_PEAK] - in_peak, 0);
		changes->tmpfs_rise = MAX(highs->sums[SUM_TMPFS] - last->net[PAGES_TMPFS], 0);
		changes->total_rise =
			MAX(highs->sums[SUM_ALL] - in_peak - last->net[PAGES_TMPFS], 0);
	}
	for (int kind = 0; kind < PAGE_KINDS; kind++) {
		changes->net[kind] = totals.net[kind] - last->net[kind];
		last->net[kind] = totals.net[kind];
	}
}
