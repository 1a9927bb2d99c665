#include "capture/probes/page_counts.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/param.h>

#include "base/clock.h"
#include "probes.skel.h"

#define STEP_ENTRIES 128
#define MAX_READING_NS MILLISECOND_NS
#define MAX_ATTEMPTS 4

static struct pages_record *add_record(struct page_counts *counts, struct page_owner owner)
{
	return array_push(&counts->records, {.base = {.type = RECORD_PAGES,
						      .size = sizeof(struct pages_record),
						      .time_ns = counts->read_ns,
						      .who = {.process = owner.process,
							      .recording = owner.recording}},
					     .group = owner.group});
}

static void take_processes(struct page_counts *counts, int map)
{
	struct page_owner owners[STEP_ENTRIES];
	struct page_changes changes[STEP_ENTRIES];
	__u32 position, *from = NULL;

	for (int status = 0; !status; from = &position) {
		__u32 count = STEP_ENTRIES;

		status = bpf_map_lookup_and_delete_batch(map, from, &position, owners, changes,
							 &count, NULL);
		for (size_t i = 0; i < count && (!status || status == -ENOENT); i++)
			add_record(counts, owners[i])->changes = changes[i];
	}
}

static struct page_changes read_whole(const struct page_reader *reader, int map, uint64_t epoch)
{
	const __s64 *last = reader->last.net;
	struct page_changes changes = {0};
	struct page_totals totals;

	if (bpf_map_lookup_elem(map, &reader->recording, &totals))
		return changes;

	const struct page_highs *highs = &totals.highs[epoch & 1];
	int64_t in_peak = last[PAGES_ANONYMOUS] + last[PAGES_SHARED];

	if (highs->epoch == epoch) {
		changes.rise = MAX(highs->sums[SUM_IN_PEAK] - in_peak, 0);
		changes.tmpfs_rise = MAX(highs->sums[SUM_TMPFS] - last[PAGES_TMPFS], 0);
		changes.total_rise = MAX(highs->sums[SUM_ALL] - in_peak - last[PAGES_TMPFS], 0);
	}
	for (int kind = 0; kind < PAGE_KINDS; kind++)
		changes.net[kind] = totals.net[kind] - last[kind];
	return changes;
}

/* Both maps must be from the same moment, so a reading that was delayed is brought up to date. */
void page_counts_read(struct page_counts *counts, struct probes_bpf *object,
		      const page_reader_list *readers, uint64_t skipped_runs)
{
	uint64_t epoch = object->bss->page_epoch++;

	for (int attempt = 1;; attempt++) {
		counts->read_ns = clock_now_ns();
		take_processes(counts, bpf_map__fd(object->maps.page_counts));
		array_each (reader, readers)
			add_record(counts, (struct page_owner){.recording = (*reader)->recording})
				->changes =
				read_whole(*reader, bpf_map__fd(object->maps.page_totals), epoch);
		if (attempt == MAX_ATTEMPTS ||
		    clock_now_ns() < counts->read_ns + MAX_READING_NS * CLOCK_RATE)
			break;
		counts->records.count -= readers->count;
	}
	for (size_t i = 0; i < readers->count; i++) {
		struct pages_record *whole =
			&counts->records.items[counts->records.count - readers->count + i];

		whole->skipped_runs = skipped_runs - counts->skipped_runs;
		whole->buffer_bytes = readers->items[i]->buffer_bytes;
		for (int kind = 0; kind < PAGE_KINDS; kind++)
			readers->items[i]->last.net[kind] += whole->changes.net[kind];
	}
	counts->skipped_runs = skipped_runs;
}
