/* The probes write into memory that has held other users' records, and fill only what they need. */
#pragma once

#include "capture/wire.h"

union any_record {
	struct file_record header;
	struct record plain;
	struct exec_record exec;
	struct stack_record stack;
	struct container_record container;
	struct path_record path;
	char bytes[PACKET_BYTES];
};

/* Copies the record with nothing in it but its own. Its size is then that of what it uses. */
void sanitize_record(union any_record *clean, const void *record);
