/*
 * Extracts a small BTF with only the kernel types that the probes read. Otherwise libbpf would
 * search all of the kernel's types once for each, which takes longer than the rest of the start-up.
 */
#pragma once

#include <bpf/btf.h>

/* Returns a descriptor of a BTF file with the kernel types that are named in `wanted`, or -1. */
int types_extract(const struct btf *kernel, const struct btf *wanted);
/* The same with no types, for an object that loads no program. */
int types_none(void);
