/* What a job's memory supplies for Python frames: as a line table, and as pieces of text. */
#include <sys/param.h>

#include "capture/stacks/python/codes.h"
#include "capture/stacks/python/line_tables.h"
#include "common.h"

static void as_line_table(const uint8_t *bytes, size_t size)
{
	for (int format = PYTHON_LNOTAB; format <= PYTHON_LOCATIONS; format++) {
		struct python_line_table table = {format, bytes, size, size % 2, 1 << size % 31};

		for (int64_t instruction = 1; instruction < 1LL << 40; instruction *= 8)
			assert(python_line_of(&table, instruction - 2) >= 0);
	}
}

static struct profile_writer *shared_writer(void)
{
	static const struct user self;
	static struct profile_writer *writer;
	struct error error;

	if (!writer) {
		AUTO_FREE char *path = saved("python.whorl", "", 0);

		writer = profile_create(path, path, &self, &error);
	}
	return writer;
}

/* Each piece is preceded by its size, and begins with the code that it belongs to. */
static void as_pieces(const uint8_t *bytes, size_t size)
{
	static struct stack_part_record part;
	CLEANUP(locations_free) struct locations locations = {.writer = shared_writer()};
	CLEANUP(python_codes_free) struct python_codes codes;

	python_codes_init(&codes);
	for (size_t at = 0; at < size; at += 1 + part.byte_count) {
		struct python_frame frame = {.instruction = bytes[at]};

		part.byte_count = MIN(bytes[at], size - at - 1);
		memcpy(part.bytes, bytes + at + 1, part.byte_count);
		memcpy(&frame.code, part.bytes, sizeof(frame.code));
		python_codes_take(&codes, &part);
		python_codes_locate(&codes, &frame, 8 + at % 8, &locations);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	as_line_table(bytes, size);
	as_pieces(bytes, size);
	return 0;
}
