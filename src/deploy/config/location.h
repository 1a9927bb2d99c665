/* Classifies the paths and URLs that a job file gives for inputs, outputs and images. */
#pragma once

#include <stdbool.h>

enum location_kind {
	LOCATION_LOCAL,
	LOCATION_HTTPS,
	LOCATION_HTTP,
	LOCATION_GIT,
	LOCATION_SCP,
	LOCATION_RSYNC,
	LOCATION_UNKNOWN,
};

enum location_kind location_kind(const char *location);
/* The program that copies from or to such a location. */
const char *location_tool(enum location_kind kind);
/* Its last component, without a query or a .git. Empty if it has none. */
char *location_name(const char *location);
/* Whether it is a relative path that cannot lead out of its folder. */
bool location_is_inside(const char *path);
/* As in docker://debian:12. */
bool location_is_in_registry(const char *image);
