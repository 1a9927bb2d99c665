/* The private copy of a working folder. */
#pragma once

#include "deploy/private/boundary.h"

bool copy_folder(const struct boundary *boundary);
/* Fails if a link in that tree leads past the boundary. */
bool copy_check_links(const struct boundary *boundary, const char *path);
