/*
 * Finds the script that an R process runs, and those that it may source. A wrong guess does no
 * harm, since code is placed only in a text that has its words.
 */
#pragma once

#include <sys/types.h>

#include "base/map.h"
#include "capture/stacks/r/script.h"

/* The scripts of all processes, each read once. */
struct r_script_files {
	struct map by_file;
	size_t bytes;
};

/* Those of one process. A zeroed one is empty. */
struct r_script_list {
	ARRAY(const struct r_script *) scripts;
	uint64_t folder; /* the inode of the working directory in which they were looked for */
};

void r_script_files_init(struct r_script_files *files);
/* It may be used again. */
void r_script_files_free(struct r_script_files *files);
bool r_script_files_are_full(const struct r_script_files *files);
/* Adds to the list. Paths are tried again only in another working directory. */
void r_script_files_list(struct r_script_files *files, pid_t pid, struct r_script_list *list);
