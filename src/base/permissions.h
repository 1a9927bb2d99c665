/* Who may read a file that is made from others: nobody who may not read all of those. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

/* All zeroes is the owner alone, until a source is added. */
struct permissions {
	bool has_source;
	mode_t mode; /* the bits of the group and of others */
	gid_t group;
};

#define PERMISSIONS_DEFAULT ((struct permissions){.has_source = true, .mode = 066})

/* What is no regular file, such as a folder or a pipe, counts as private. */
void permissions_add_source(struct permissions *permissions, const char *path);
/* Opens the file as fopen would with "w", or with "wx", after taking any wider rights from it. */
FILE *permissions_create_file(const struct permissions *permissions, const char *path,
			      bool must_be_new);
