/*
 * Keeps a job's ELF file readable after the job or its container has gone. An open descriptor does
 * that for free, but makes umount fail, leaves .nfs files, and dies with a FUSE server. Where any
 * of that could happen, the sections that whorl needs are copied instead.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

enum copy_policy {
	COPY_IF_NEEDED,
	COPY_ALWAYS,
	COPY_NEVER, /* for want of CPU time: a file that cannot be held is opened again by its path
		     */
};

/* A zeroed one keeps nothing. */
struct kept_file {
	enum keeping {
		KEPT_NOTHING,
		KEPT_OPEN,
		KEPT_ON_DISK,
		KEPT_IN_MEMORY,
	} keeping;
	int descriptor;
	uint64_t copied_bytes;
	uint64_t inode, version; /* of the original */
	/* The original's path, if the copy lacks the DWARF or could not be made. Else NULL. */
	char *path;
	pid_t pid; /* in whose root that path may be */
};

/* It differs once the file has been written to, and is never 0. */
uint64_t kept_file_version(const struct stat *status);
/* As a process in the file's mount namespace would spell it. It is empty if that is unknown. */
char *kept_file_path_of(int descriptor);
/* `descriptor` is borrowed, and may be -1. `pid` is a process that sees the file. */
struct kept_file kept_file_of(int descriptor, pid_t pid, enum copy_policy copying);
/* A new descriptor, or -1. With `wants_dwarf`, it tries the original if the copy has none. */
int kept_file_open(const struct kept_file *file, bool wants_dwarf);
/* Whether it has been overwritten in place. */
bool kept_file_has_changed(const struct kept_file *file);
void kept_file_free(struct kept_file *file);
