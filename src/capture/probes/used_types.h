/* libbpf searches all of a kernel's types for each one that it relocates, so it gets only a few. */
#pragma once

#include "capture/probes/kernel_types.h"

/*
 * Writes as BTF the kernel's types and members that have a name which `object` has too. Returns
 * whether that worked.
 */
bool used_types_write(int file, const struct kernel_types *kernel, const struct btf *object);
