/* What a stack has beyond its struct stack_record. The parts are sent just before that record. */
#pragma once

#include "bpf/file_records.h"

#define STACK_PART_BYTES 4096

enum stack_part_kind {
	STACK_PART_MEMORY,	  /* a piece of the stack itself */
	STACK_PART_PYTHON_FRAMES, /* these two are in python_records.h */
	STACK_PART_PYTHON_TEXT,
};

struct stack_part_record {
	struct file_record base;
	__u16 kind, byte_count;
	__u32 stack_number;
	__u64 address;
	__u8 bytes[STACK_PART_BYTES];
};

/* How much of the record is in use. */
static inline __u64 stack_part_size(const struct stack_part_record *part)
{
	return __builtin_offsetof(struct stack_part_record, bytes) + part->byte_count;
}
