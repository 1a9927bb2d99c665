/* The names in a folder, read with few system calls and no stat. */
#pragma once

#include <dirent.h>
#include <stdbool.h>

#include "base/array.h"

struct folder_entries {
	char *bytes;			/* as the kernel gave them */
	ARRAY(struct dirent64 *) names; /* in no order, and without "." and ".." */
};

/* Leaves errno set. Some file systems give every d_type as DT_UNKNOWN. */
bool folder_entries_read(struct folder_entries *entries, int folder);
void folder_entries_free(struct folder_entries *entries);
