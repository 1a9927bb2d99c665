#include "service/daemon/sanitize.h"

#include <stddef.h>
#include <string.h>
#include <sys/param.h>

#define END_TEXT(array) end_text(array, sizeof(array))

static void end_text(char *text, size_t size)
{
	size_t length = strnlen(text, size);

	memset(text + length, 0, size - length);
}

static size_t used_size(const union any_record *record)
{
	if (record->header.type == RECORD_EXEC)
		return sizeof(record->exec) + record->exec.argument_bytes +
		       record->exec.environment_bytes;
	if (RECORD_HAS_STACK(record->header.type))
		return offsetof(struct stack_record, stack) + record->stack.stack_bytes;
	if (record->header.type == RECORD_STACK_PART)
		return stack_part_size(&record->stack_part);
	return record->header.size;
}

static void clear_between(void *from, void *to)
{
	memset(from, 0, (char *)to - (char *)from);
}

static void sanitize_path(struct path_record *path)
{
	for (int i = 0; i < 2; i++)
		clear_between(i < path->place_count ? (void *)(&path->places[i].is_cut + 1)
						    : &path->places[i],
			      &path->places[i + 1]);
}

void sanitize_record(union any_record *clean, const void *record)
{
	size_t size = MIN(MIN(used_size(record), ((const struct file_record *)record)->size),
			  sizeof(*clean));

	memcpy(clean, record, size);
	clean->header.size = size;
	switch (clean->header.type) {
	case RECORD_EXEC:
		END_TEXT(clean->exec.program);
		clear_between(clean->exec.words + (size - sizeof(clean->exec)),
			      clean->bytes + size);
		break;
	case RECORD_SAMPLE:
	case RECORD_WAIT:
	case RECORD_WAIT_SAMPLE:
		END_TEXT(clean->stack.object);
		if (!clean->stack.code_address) {
			memset(clean->stack.code, 0, sizeof(clean->stack.code));
			memset(clean->stack.red_zone, 0, sizeof(clean->stack.red_zone));
		}
		break;
	case RECORD_STACK_PART:
		clear_between(&clean->header.cpu + 1, &clean->stack_part.kind);
		break;
	case RECORD_CONTAINER:
		end_text(clean->bytes + offsetof(struct container_record, socket_path),
			 sizeof(clean->container) - offsetof(struct container_record, socket_path));
		break;
	case RECORD_PATH:
		sanitize_path(&clean->path);
		break;
	default:
		break;
	}
}
