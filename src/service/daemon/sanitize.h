/*
 * Ring buffer memory has held other users' records, and the probes overwrite only the fields that
 * they use.
 */
#pragma once

#include "bpf/stack_records.h"
#include "capture/wire.h"

union any_record {
	struct file_record header;
	struct record plain;
	struct exec_record exec;
	struct stack_record stack;
	struct stack_part_record stack_part;
	struct container_record container;
	struct path_record path;
	char bytes[PACKET_BYTES];
};

/* Copies the record with all unused bytes cleared, and sets its size to what it uses. */
void sanitize_record(union any_record *clean, const void *record);
