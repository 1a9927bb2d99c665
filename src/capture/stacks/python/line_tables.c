#include "capture/stacks/python/line_tables.h"

#define NO_LINE 0

/* 3.9: pairs of steps, to the instruction at which a line begins and to that line. */
static int64_t line_in_lnotab(const struct python_line_table *table, int64_t instruction)
{
	int64_t start = 0, line = table->first_line;

	for (size_t at = 0; at + 1 < table->size; at += 2) {
		start += table->bytes[at];
		if (start > instruction)
			return line;
		line += (int8_t)table->bytes[at + 1];
	}
	return table->is_whole ? line : NO_LINE;
}

/* 3.10: pairs of a range's length and the step to its line. */
static int64_t line_in_linetable(const struct python_line_table *table, int64_t instruction)
{
	int64_t end = 0, line = table->first_line;

	for (size_t at = 0; at + 1 < table->size; at += 2) {
		int8_t step = (int8_t)table->bytes[at + 1];
		bool has_line = step != INT8_MIN;

		end += table->bytes[at];
		line += has_line ? step : 0;
		if (instruction < end)
			return has_line ? line : NO_LINE;
	}
	return NO_LINE;
}

/* From 3.11: entries of varying length. Only an entry's first byte has the top bit set. */
#define ENTRY_START 0x80
#define ENTRY_FORM(byte) ((byte) >> 3 & 15)
#define ENTRY_INSTRUCTIONS(byte) (((byte)&7) + 1)
#define VARINT_BITS 6
#define VARINT_MORE (1 << VARINT_BITS)
#define MAX_VARINT_BITS 36

/* The forms below FORM_ONE_LINE stay on the line, and that and the next two step by 0, 1 and 2. */
enum {
	FORM_ONE_LINE = 10,
	FORM_NO_COLUMNS = 13,
	FORM_LONG,
	FORM_NO_LINE,
};

/* The lowest bit is the sign. */
static bool read_signed_varint(const struct python_line_table *table, size_t at, int64_t *number)
{
	int64_t value = 0;

	for (int shift = 0; at < table->size && shift < MAX_VARINT_BITS; shift += VARINT_BITS) {
		uint8_t byte = table->bytes[at++];

		value |= (int64_t)(byte % VARINT_MORE) << shift;
		if (!(byte & VARINT_MORE)) {
			*number = value & 1 ? -(value >> 1) : value >> 1;
			return true;
		}
	}
	return false;
}

static int64_t line_in_locations(const struct python_line_table *table, int64_t instruction)
{
	int64_t end = 0, line = table->first_line;

	for (size_t at = 0; at < table->size; at++) {
		uint8_t byte = table->bytes[at];
		int form = ENTRY_FORM(byte);
		int64_t step = 0;

		if (!(byte & ENTRY_START))
			continue;
		if (form >= FORM_ONE_LINE && form < FORM_NO_COLUMNS)
			step = form - FORM_ONE_LINE;
		else if ((form == FORM_NO_COLUMNS || form == FORM_LONG) &&
			 !read_signed_varint(table, at + 1, &step))
			break;
		line += step;
		end += (int64_t)ENTRY_INSTRUCTIONS(byte) * PYTHON_INSTRUCTION_BYTES;
		if (instruction < end)
			return form == FORM_NO_LINE ? NO_LINE : line;
	}
	return NO_LINE;
}

int32_t python_line_of(const struct python_line_table *table, int64_t instruction)
{
	int64_t line = instruction < 0			   ? table->first_line
		       : table->format == PYTHON_LNOTAB	   ? line_in_lnotab(table, instruction)
		       : table->format == PYTHON_LINETABLE ? line_in_linetable(table, instruction)
							   : line_in_locations(table, instruction);

	return line > 0 && line <= INT32_MAX ? line : NO_LINE;
}
