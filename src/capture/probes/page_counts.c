#include "capture/probes/page_counts.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "base/clock.h"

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

static int compare_records(const void *a, const void *b)
{
	return ORDER(!((const struct pages_record *)a)->group,
		     !((const struct pages_record *)b)->group);
}

void page_counts_read(struct page_counts *counts, int map)
{
	struct page_owner owners[STEP_ENTRIES];
	struct page_changes changes[STEP_ENTRIES];
	__u32 position, *from = NULL;

	counts->records.count = 0;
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
	array_sort(&counts->records, compare_records);
}

void page_counts_complete(struct page_counts *counts, uint32_t recording)
{
	for (size_t i = counts->records.count; i-- && !counts->records.items[i].group;)
		if (counts->records.items[i].base.who.recording == recording)
			return;
	array_push(&counts->records,
		   record_of(counts, (struct page_owner){.recording = recording}));
}
