/* Opens the file behind a mapping, in whatever container it lies. */
#pragma once

#include "capture/stacks/mappings.h"
#include "capture/symbols/kept_binary.h"

/* As kept_file_version, or 0 if the file is out of reach. */
uint64_t mapped_file_version(pid_t pid, const struct mapping *mapping);
/* Leaves `binary` empty on failure. */
void mapped_file_keep(pid_t pid, const struct mapping *mapping, enum copy_policy copying,
		      struct kept_binary *binary);
