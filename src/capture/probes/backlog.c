#include "capture/probes/backlog.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"

#define MAX_SPARE_BLOCKS 8
#define ALIGNED(size) (((size) + 7) & ~(size_t)7)

static size_t used_size(const struct file_record *record)
{
	const struct exec_record *exec = (const void *)record;

	if (record->type == RECORD_EXEC && record->size > sizeof(*exec))
		return MIN(sizeof(*exec) + exec->argument_bytes + exec->environment_bytes,
			   record->size);
	return record->size;
}

/* Each spare begins with the address of the next. */
static char *take_buffer(struct backlog *backlog)
{
	char *bytes = backlog->spare;

	if (!bytes)
		return alloc_resize(NULL, BLOCK_BYTES, 1);
	memcpy(&backlog->spare, bytes, sizeof(backlog->spare));
	backlog->spare_count--;
	return bytes;
}

static void return_buffer(struct backlog *backlog, char *bytes)
{
	if (backlog->spare_count >= MIN(MAX_SPARE_BLOCKS, backlog->max_in_memory / 2)) {
		free(bytes);
		return;
	}
	memcpy(bytes, &backlog->spare, sizeof(backlog->spare));
	backlog->spare = bytes;
	backlog->spare_count++;
}

static off_t offset_of(const struct block *block)
{
	return (off_t)block->slot * BLOCK_BYTES;
}

/* Blocks leave in the order in which they came, so the slots are used in a circle. */
static void spill(struct backlog *backlog, struct block *block)
{
	block->slot = backlog->on_disk ? backlog->next_slot : 0;
	if (!scratch_write(&backlog->disk, block->bytes, block->used, offset_of(block)))
		return;
	backlog->next_slot = (block->slot + 1) % MAX_BLOCKS;
	backlog->on_disk++;
	return_buffer(backlog, TAKE(block->bytes));
}

bool backlog_is_full(const struct backlog *backlog)
{
	return backlog->count - backlog->on_disk >= backlog->max_in_memory &&
	       (backlog->on_disk >= backlog->max_on_disk || backlog->disk.has_failed);
}

void backlog_add(struct backlog *backlog, const struct file_record *record)
{
	size_t size = used_size(record);
	struct block *last = backlog->last;

	if (!last || last->until_ns || last->used + ALIGNED(size) > BLOCK_BYTES) {
		if (last && backlog->count - backlog->on_disk >= backlog->max_in_memory &&
		    backlog->max_on_disk && backlog->on_disk < MAX_BLOCKS)
			spill(backlog, last);
		backlog->last = alloc_zeroed(1, sizeof(*last));
		backlog->last->bytes = take_buffer(backlog);
		*(last ? &last->next : &backlog->first) = backlog->last;
		backlog->count++;
		last = backlog->last;
	}

	struct file_record *copy = memcpy(last->bytes + last->used, record, size);

	copy->size = size;
	last->used += ALIGNED(size);
}

struct block *backlog_take(struct backlog *backlog)
{
	struct block *block = backlog->first;

	backlog->first = TAKE(block->next);
	backlog->last = --backlog->count ? backlog->last : NULL;
	if (block->bytes)
		return block;
	block->bytes = take_buffer(backlog);
	scratch_read(&backlog->disk, block->bytes, block->used, offset_of(block));
	scratch_discard(&backlog->disk, BLOCK_BYTES, offset_of(block));
	backlog->on_disk--;
	return block;
}

void backlog_recycle(struct backlog *backlog, struct block *block)
{
	return_buffer(backlog, block->bytes);
	free(block);
}

void backlog_free(struct backlog *backlog)
{
	for (struct block *block; (block = backlog->first); free(block)) {
		backlog->first = block->next;
		free(block->bytes);
	}
	while (backlog->spare)
		free(take_buffer(backlog));
	scratch_close(&backlog->disk);
}

const struct file_record *block_next(const struct block *block, size_t *at)
{
	const struct file_record *record = *at < block->used ? (void *)(block->bytes + *at) : NULL;

	*at += record ? ALIGNED(record->size) : 0;
	return record;
}
