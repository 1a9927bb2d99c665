/*
 * The kernel's memory for each mapping. Only the number of mappings is known, so this is partly a
 * bound.
 */
#pragma once

#include <stdint.h>
#include <sys/param.h>

#define MAPPING_BYTES 204
/* For one with anonymous pages, in a forked child. */
#define REVERSE_MAP_BYTES 256
/* For a shared one, or one of a file: the file, its inode and its dentry. Forks share them. */
#define MAPPED_FILE_BYTES 1280
/* Any program may have this many, and they cost little. */
#define ORDINARY_MAPPINGS 1024
/* A stack and its guard. */
#define MAPPINGS_PER_THREAD 2

static inline int64_t unusual_mappings(int64_t mappings, int64_t threads)
{
	return MAX(mappings - ORDINARY_MAPPINGS - threads * MAPPINGS_PER_THREAD, 0);
}
