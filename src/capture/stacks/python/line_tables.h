/* Decodes the tables in which CPython's code objects map their instructions to lines. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "bpf/python_layouts.h"

struct python_line_table {
	enum python_line_format format;
	const uint8_t *bytes;
	size_t size;
	bool is_whole; /* otherwise these are only its first bytes */
	int32_t first_line;
};

/* `instruction` is an offset in bytes. Returns 0 if it has no line, or that is not known. */
int32_t python_line_of(const struct python_line_table *table, int64_t instruction);
