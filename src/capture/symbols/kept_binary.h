/* A program or library, with its debug files. They are looked for while the job's root is there. */
#pragma once

#include "capture/symbols/kept_file.h"

/* The files that describe one binary. */
enum binary_part {
	PART_OF_CODE,
	PART_OF_DEBUG,	/* a separate debug file */
	PART_OF_SHARED, /* the file of what dwz found in several debug files */
	BINARY_PART_COUNT
};

/* A zeroed one keeps nothing. */
struct kept_binary {
	struct kept_file parts[BINARY_PART_COUNT];
};

/* `descriptor` is borrowed. */
void kept_binary_init(struct kept_binary *binary, int descriptor, pid_t pid,
		      enum copy_policy copying);
bool kept_binary_is_empty(const struct kept_binary *binary);
bool kept_binary_has_changed(const struct kept_binary *binary);
void kept_binary_free(struct kept_binary *binary);
