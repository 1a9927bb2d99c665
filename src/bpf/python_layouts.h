/*
 * Where each version of CPython keeps what a stack needs, on 64-bit Linux. These offsets are the
 * same in every patch release, which those within _PyRuntime and PyInterpreterState are not.
 */
#pragma once

#include <linux/types.h>

/* All versions agree on these. A free-threaded build does not. */
#define PYTHON_OBJECT_TYPE 8
#define PYTHON_OBJECT_LENGTH 16 /* of bytes and of a str */
#define PYTHON_OBJECT_HASH 24
#define PYTHON_BYTES_DATA 32
#define PYTHON_STR_STATE 32
#define PYTHON_STR_WIDTH(state) ((state) >> 2 & 7)
#define PYTHON_STR_COMPACT 0x20
#define PYTHON_STR_ASCII 0x40
#define PYTHON_TYPE_SIZE 32
#define PYTHON_STATE_INTERPRETER 16
#define PYTHON_INSTRUCTION_BYTES 2
#define PYTHON_OWNER_GENERATOR 1
#define PYTHON_OWNER_EVALUATOR 3 /* and above: a frame on the C stack, with no code of its own */

enum python_line_format {
	PYTHON_LNOTAB,
	PYTHON_LINETABLE,
	PYTHON_LOCATIONS,
};

/* An offset of 0 means that the version has no such field, where a comment says "or 0". */
struct python_layout {
	__u8 minor;
	__u8 line_format;

	/* PyThreadState */
	__u8 state_thread_id;
	__u8 state_frame;  /* or 0 */
	__u8 state_cframe; /* or 0 */
	/* Or 0. It is read only to tell 3.9 from 3.8, which has a 0 there. */
	__u8 interpreter_runtime;
	__u8 cframe_frame, cframe_previous;

	/* _PyInterpreterFrame, or PyFrameObject before 3.11 */
	__u16 frame_object_bytes; /* or 0 */
	__u8 frame_head_bytes;	  /* the part that holds the fields below */
	__u8 frame_previous, frame_code, frame_instruction;
	__u8 instruction_unit; /* the bytes that frame_instruction counts in, or 0 for a pointer */
	__u8 frame_is_entry;   /* or 0 */
	__u8 frame_owner;      /* or 0 */

	/* PyCodeObject */
	__u8 code_bytes; /* its type's tp_basicsize. From 3.11 the instructions follow. */
	__u8 code_name, code_file, code_lines, code_first_line;
	__u8 code_first_traceable; /* or 0 */

	/* Where a str's characters begin */
	__u8 ascii_data, compact_data;
} __attribute__((aligned(8)));

/* tests/fixtures/python/layout.c prints a version's row from its headers. */
/* clang-format off */
static const struct python_layout python_layouts[] = {
	{ 9, PYTHON_LNOTAB,     176, 24,   0, 16, 0,  0,  368, 112, 24, 32, 104, 1,  0,  0,  176, 112, 104, 120, 40,   0,  48, 72},
	{10, PYTHON_LINETABLE,  176, 24,  48,  0, 0,  8,  360, 104, 24, 32,  96, 2,  0,  0,  176, 112, 104, 120, 40,   0,  48, 72},
	{11, PYTHON_LOCATIONS,  152,  0,  56,  0, 8, 16,    0,  72, 48, 32,  56, 0, 68, 69,  184, 128, 112, 136, 72, 168,  48, 72},
	{12, PYTHON_LOCATIONS,  136,  0,  56,  0, 0,  8,    0,  72,  8,  0,  56, 0,  0, 70,  192, 128, 112, 136, 68, 176,  40, 56},
	{13, PYTHON_LOCATIONS,  152, 72,   0,  0, 0,  0,    0,  72,  8,  0,  56, 0,  0, 70,  200, 128, 112, 136, 68, 184,  40, 56},
	{14, PYTHON_LOCATIONS,  152, 72,   0,  0, 0,  0,    0,  80,  8,  0,  56, 0,  0, 74,  208, 128, 112, 136, 68, 192,  40, 56},
};
/* clang-format on */

#define PYTHON_LAYOUTS (sizeof(python_layouts) / sizeof(*python_layouts))

/* Or NULL. */
static inline const struct python_layout *python_layout_of(int minor)
{
	for (unsigned row = 0; row < PYTHON_LAYOUTS; row++)
		if (python_layouts[row].minor == minor)
			return &python_layouts[row];
	return 0;
}
