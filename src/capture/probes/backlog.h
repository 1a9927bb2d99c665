/* Records that wait for the recorder, in blocks: a few in memory, and the rest on the disk. */
#pragma once

#include <stdint.h>

#include "base/scratch.h"
#include "bpf/file_records.h"

#define BLOCK_BYTES (256 << 10)
#define MAX_BLOCKS 1024

struct block {
	struct block *next;
	char *bytes; /* NULL while it is on the disk */
	size_t used;
	uint32_t slot; /* of the file */
	/*
	 * If not 0: no later block has a record from before this time that one in this block
	 * depends on.
	 */
	uint64_t until_ns;
};

/* All zeroes is an empty one that may hold no block. */
struct backlog {
	struct block *first, *last;
	size_t count, on_disk;
	size_t max_in_memory, max_on_disk;
	char *spare; /* reused, since new memory would cost a fault for each page */
	size_t spare_count;
	uint32_t next_slot;
	struct scratch disk;
};

/* Copies only the used part of the record. It accepts a record even when the backlog is full. */
void backlog_add(struct backlog *backlog, const struct file_record *record);
bool backlog_is_full(const struct backlog *backlog);
/* Takes the first block out, and brings it into memory. Give it back to backlog_recycle. */
struct block *backlog_take(struct backlog *backlog);
void backlog_recycle(struct backlog *backlog, struct block *block);
void backlog_free(struct backlog *backlog);

/* The record at `*at`, which moves on to the next. NULL after the last. */
const struct file_record *block_next(const struct block *block, size_t *at);
