/* Copies a working folder into the sandbox. */
#pragma once

#include "deploy/sandbox/boundary.h"

bool copy_folder(const struct boundary *boundary);
/* Fails if a symbolic link in that tree leads past the boundary. */
bool copy_check_links(const struct boundary *boundary, const char *path);
