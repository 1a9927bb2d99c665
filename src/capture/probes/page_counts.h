/* Takes the counts of pages out of the kernel. */
#pragma once

#include <stdint.h>

#include "base/array.h"
#include "bpf/page_records.h"

struct page_counts {
	int64_t read_ns;
	ARRAY(struct pages_record) records;
};

/* Empties the table into records. Those of whole recordings come last. */
void page_counts_read(struct page_counts *counts, int map);
/* Adds an empty record for the recording, unless it has one. */
void page_counts_complete(struct page_counts *counts, uint32_t recording);
