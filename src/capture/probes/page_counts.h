/* Takes the counts of pages out of the kernel. */
#pragma once

#include <stdint.h>

#include "base/array.h"
#include "bpf/page_records.h"

struct probes_bpf;

struct page_counts {
	struct probes_bpf *object;
	int64_t read_ns;
	ARRAY(struct pages_record) records;
};

/* Begins a reading, with a record for each process whose pages have changed. */
void page_counts_read(struct page_counts *counts, struct probes_bpf *object);
/* Adds the record of a whole recording. `last` is the caller's to keep until the next reading. */
void page_counts_add_whole(struct page_counts *counts, uint32_t recording, struct page_batch *last);
