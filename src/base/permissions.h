/*
 * The permissions of an output file, which nobody may read unless they may read all of its sources.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

/* A zeroed one allows only the owner, until a source is added. */
struct permissions {
	bool has_source;
	mode_t mode; /* the bits of the group and of others */
	gid_t group;
};

#define PERMISSIONS_DEFAULT ((struct permissions){.has_source = true, .mode = 066})

/* Anything but a regular file, such as a folder or a pipe, counts as private. */
void permissions_add_source(struct permissions *permissions, const char *path);
/* Opens the file as fopen would with "w" or "wx", after removing any wider permissions from it. */
FILE *permissions_create_file(const struct permissions *permissions, const char *path,
			      bool must_be_new);
