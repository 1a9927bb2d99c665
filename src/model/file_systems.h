/* What the type of a file system tells of it. */
#pragma once

#include <stdbool.h>

/* False for the kernel's interfaces, such as /proc. */
bool file_system_holds_data(const char *type);
/* Whether other nodes see the same files. */
bool file_system_is_shared(const char *type);
bool file_system_is_memory(const char *type);
