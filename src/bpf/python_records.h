/* The contents of the stack parts that describe a thread's Python frames. */
#pragma once

#include <linux/types.h>

#define PYTHON_FRAMES_PER_PART 30
#define PYTHON_TEXT_PER_PART 960
#define MAX_PYTHON_NAME_BYTES 1920
#define MAX_PYTHON_LINES_BYTES (96 * PYTHON_TEXT_PER_PART)

/* In place of a stack address, for a version that keeps nothing on the C stack. */
#define PYTHON_ENTRY_UNKNOWN 1

struct python_frame {
	__u64 code; /* a hash that identifies the code object, or 0 if some of it was unreadable */
	__u64 code_address;
	/*
	 * One call of the interpreter's evaluator runs one or more frames. The outermost of them
	 * has an address within that call's part of the C stack here, and the others have 0.
	 */
	__u64 entry;
	__u32 code_shape;  /* a hash of the code object without its texts, or 0 */
	__s32 instruction; /* in bytes; negative before the first */
};

/* STACK_PART_PYTHON_FRAMES: they come innermost first, and as many as the part's size says. */
struct python_frames_part {
	__u32 first;	 /* how many came in earlier parts */
	__u16 minor;	 /* the version is 3.minor */
	__u16 is_last;	 /* the thread has no more */
	__u64 code_type; /* the address of PyCode_Type */
	struct python_frame frames[PYTHON_FRAMES_PER_PART];
};

enum python_text {
	PYTHON_TEXT_NAME,
	PYTHON_TEXT_FILE,
	PYTHON_TEXT_LINES, /* the table from instructions to lines */
	PYTHON_TEXTS,
};

/*
 * STACK_PART_PYTHON_TEXT: a piece of what names a code object. It serves later stacks too, of any
 * process. The texts of code that is in use are sent again every few seconds.
 */
struct python_text_part {
	__u64 code;
	__s32 first_line;
	__u16 text;  /* enum python_text */
	__u16 width; /* of a character: Latin-1, UCS-2 or UCS-4 */
	__u32 offset, total_bytes;
	__u8 bytes[PYTHON_TEXT_PER_PART];
};
