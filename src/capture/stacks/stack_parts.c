#include "capture/stacks/stack_parts.h"

#include <string.h>
#include <sys/uio.h>

#include "base/clock.h"

#define MAX_WAITING_BYTES (3 << 20)
/* A record follows its parts at once, unless its thread is preempted in between. */
#define MAX_WAIT_NS SECOND_NS

static void drop(struct waiting_parts *waiting, struct stack_part_record *part)
{
	waiting->bytes -= part->base.size;
	free(part);
}

void waiting_parts_add(struct waiting_parts *waiting, const struct stack_part_record *part)
{
	size_t size = stack_part_size(part);

	if (part->byte_count > STACK_PART_BYTES || size > part->base.size ||
	    waiting->bytes + size > MAX_WAITING_BYTES)
		return;
	(*array_push(&waiting->list, {alloc_copy(part, size)}))->base.size = size;
	waiting->bytes += size;
}

struct stack_copy waiting_parts_take(struct waiting_parts *waiting,
				     const struct stack_record *record)
{
	struct stack_copy copy = {.record = record};
	size_t kept = 0;

	array_each (item, &waiting->list) {
		struct stack_part_record *part = *item;
		bool is_of_thread = part->base.who.thread == record->base.who.thread;

		if (is_of_thread && part->stack_number == record->stack_number) {
			waiting->bytes -= part->base.size;
			array_push(&copy.parts, {part});
		} else if (part->base.time_ns + MAX_WAIT_NS < record->base.time_ns) {
			drop(waiting, part);
		} else {
			waiting->list.items[kept++] = part;
		}
	}
	waiting->list.count = kept;
	return copy;
}

static void free_list(stack_part_list *parts)
{
	array_each (part, parts)
		free(*part);
	array_free(parts);
}

void waiting_parts_free(struct waiting_parts *waiting)
{
	free_list(&waiting->list);
}

static bool read_from(const uint8_t *bytes, uint64_t size, uint64_t offset, uint64_t *word)
{
	if (offset >= size || size - offset < sizeof(*word))
		return false;
	memcpy(word, bytes + offset, sizeof(*word));
	return true;
}

bool stack_copy_read(struct stack_copy *copy, uint64_t address, uint64_t *word)
{
	const struct stack_record *record = copy->record;

	if (read_from(record->stack, record->stack_bytes, address - record->registers[SAVED_SP],
		      word))
		return true;
	/* Reads mostly move outwards, as the parts do. */
	for (size_t i = 0; i < copy->parts.count; i++) {
		size_t index = (copy->last_used + i) % copy->parts.count;
		const struct stack_part_record *part = copy->parts.items[index];

		if (part->kind == STACK_PART_MEMORY &&
		    read_from(part->bytes, part->byte_count, address - part->address, word)) {
			copy->last_used = index;
			return true;
		}
	}
	return false;
}

bool stack_copy_extend(struct stack_copy *copy, uint64_t address)
{
	AUTO_FREE struct stack_part_record *part = alloc_resize(NULL, 1, sizeof(*part));
	ssize_t size = process_vm_readv(copy->record->base.who.tid,
					&(struct iovec){part->bytes, STACK_PART_BYTES}, 1,
					&(struct iovec){(void *)address, STACK_PART_BYTES}, 1, 0);

	if (size <= 0)
		return false;
	part->kind = STACK_PART_MEMORY;
	part->address = address;
	part->byte_count = size;
	array_push(&copy->parts, {TAKE(part)});
	return true;
}

void stack_copy_free(struct stack_copy *copy)
{
	free_list(&copy->parts);
}
