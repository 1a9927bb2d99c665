/* Takes the counts of pages out of the kernel. */
#pragma once

#include <stdint.h>

#include "base/array.h"
#include "bpf/page_records.h"

struct probes_bpf;

/* The caller keeps one for each recording, from one reading to the next. */
struct page_reader {
	uint32_t recording;
	struct page_batch last;
	uint64_t buffer_bytes;
};

typedef ARRAY(struct page_reader *) page_reader_list;

struct page_counts {
	int64_t read_ns;
	uint64_t skipped_runs;
	ARRAY(struct pages_record) records;
};

/* Appends a record for each process whose pages have changed, and then one for each reader. */
void page_counts_read(struct page_counts *counts, struct probes_bpf *object,
		      const page_reader_list *readers, uint64_t skipped_runs);
