/* Where data or an image is, as a job file names it. */
#pragma once

#include <stdbool.h>

enum place_kind {
	PLACE_LOCAL,
	PLACE_HTTPS,
	PLACE_HTTP,
	PLACE_GIT,
	PLACE_SCP,
	PLACE_RSYNC,
	PLACE_UNKNOWN,
};

enum place_kind place_kind(const char *place);
/* The program that copies from or to such a place. */
const char *place_tool(enum place_kind kind);
/* Its last name, without a query or a .git. Empty if it has none. */
char *place_name(const char *place);
/* Whether the path names something in a folder, and cannot lead out of it. */
bool place_is_inside(const char *path);
/* As in docker://debian:12. */
bool place_is_in_registry(const char *image);
