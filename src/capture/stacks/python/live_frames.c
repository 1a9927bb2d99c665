#include "capture/stacks/python/live_frames.h"

#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

typedef struct {
	pid_t thread;
	struct stack_copy *copy;
	struct python_codes *codes;
} python_host;

#define PYTHON_STEP static

static bool python_read(const python_host *host, void *into, uint64_t size, uint64_t address)
{
	return process_vm_readv(host->thread, &(struct iovec){into, size}, 1,
				&(struct iovec){(void *)address, size}, 1, 0) == (ssize_t)size;
}

static bool python_send(python_host *host, enum stack_part_kind kind, const void *contents,
			uint64_t size)
{
	AUTO_FREE struct stack_part_record *part = alloc_zeroed(1, sizeof(*part));

	part->kind = kind;
	part->byte_count = size;
	memcpy(part->bytes, contents, size);
	if (kind == STACK_PART_PYTHON_TEXT)
		python_codes_take(host->codes, part);
	else
		array_push(&host->copy->parts, {TAKE(part)});
	return true;
}

static bool python_is_sent(const python_host *host, uint64_t code)
{
	return python_codes_are_complete(host->codes, code);
}

#define python_note_sent(host, code) ((void)0)
#define python_remember(host, key, value) ((void)(key))
#define python_recall(host, key) 0

#include "bpf/python_walk.h"

void python_read_live_frames(struct stack_copy *copy, struct python_codes *codes)
{
	uint64_t list = 0, size;

	/* A thread's registers cannot be had without stopping it, but glibc tells the kernel this.
	 */
	if (syscall(SYS_get_robust_list, copy->record->base.who.tid, &list, &size) || !list)
		return;

	AUTO_FREE struct python_walk *walk = alloc_zeroed(1, sizeof(*walk));

	walk->host = (python_host){copy->record->base.who.tid, copy, codes};
	if (!python_begin(walk, list - GLIBC_ROBUST_LIST, 0))
		return;
	for (int step = 0; step < MAX_PYTHON_STEPS && python_step(walk); step++)
		continue;
	python_send_frames(walk);
}

uint64_t python_read_live_code(pid_t thread, const struct python_frames_part *part,
			       const struct python_frame *frame, struct python_codes *codes)
{
	const struct python_layout *layout = python_layout_of(part->minor);
	AUTO_FREE struct python_walk *walk = alloc_zeroed(1, sizeof(*walk));
	struct python_seen_code seen;

	if (!layout)
		return 0;
	walk->host = (python_host){thread, NULL, codes};
	walk->layout = *layout;
	walk->frames.code_type = part->code_type;
	walk->text = PYTHON_TEXTS;
	if (!python_read_code(walk, frame->code_address, &seen) ||
	    (frame->code_shape && frame->code_shape != seen.shape))
		return 0;
	while (python_send_text(walk))
		continue;
	return seen.code;
}
