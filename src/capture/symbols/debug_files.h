/*
 * Finds separate debug files where GDB would, but only below one root, and never on a network.
 * `path` is the file's own path below that root. Each returns a descriptor, or -1.
 */
#pragma once

#include "capture/symbols/elf_file.h"

/* By build id or .gnu_debuglink. It must have the same build id, or else the link's checksum. */
int debug_files_open(int root, const char *path, const struct elf_file *file);
/* The file that .gnu_debugaltlink names, where dwz has put what several debug files share. */
int debug_files_open_shared(int root, const char *path, const struct elf_file *file);
