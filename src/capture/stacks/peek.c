#include "capture/stacks/peek.h"

#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "capture/stacks/python/live_frames.h"

#define MAX_PEEKED_PARTS 64

/* The file ends with the stack pointer and the instruction, unless the thread is running. */
static bool parse_registers(char *text, struct stack_record *record)
{
	char *last = strrchr(text, ' ');

	if (!last)
		return false;
	record->registers[SAVED_IP] = strtoull(last, NULL, 16);
	*last = '\0';
	last = strrchr(text, ' ');
	record->registers[SAVED_SP] = last ? strtoull(last, NULL, 16) : 0;
	return record->registers[SAVED_SP];
}

static char *read_call(const struct task_identity *who)
{
	return file_text("/proc/%d/task/%d/syscall", who->pid, who->tid);
}

bool peek_stack(const struct record *progress, struct stack_record *record, struct stack_copy *copy,
		struct python_codes *codes)
{
	AUTO_FREE char *before = read_call(&progress->who);
	AUTO_FREE char *parsed = alloc_string(before);

	memset(record, 0, offsetof(struct stack_record, stack));
	record->base = *progress;
	record->base.time_ns = clock_now_ns();
	record->registers[SAVED_FRAME_POINTER] = progress->frame_pointer;
#ifdef SAVED_LINK
	record->registers[SAVED_LINK] = progress->link;
#endif
	*copy = (struct stack_copy){.record = record};
	if (!parsed || !parse_registers(parsed, record))
		return false;

	uint64_t address = record->registers[SAVED_SP];

	while (copy->parts.count < MAX_PEEKED_PARTS && stack_copy_extend(copy, address))
		address += STACK_PART_BYTES;
	python_read_live_frames(copy, codes);

	AUTO_FREE char *after = read_call(&progress->who);

	return copy->parts.count && after && !strcmp(before, after);
}
