/* The running kernel's types (BTF), read in place. libbpf would copy all 6 MB for each use. */
#pragma once

#include <bpf/btf.h>
#include <stdint.h>

#include "base/array.h"

/* A zeroed one has no types. */
struct kernel_types {
	const char *bytes, *names;
	size_t size;
	bool is_mapped;
	uint32_t *offsets, count;	   /* by id, from 1 */
	ARRAY(uint32_t) records, typedefs; /* ids; the first has enums too */
	/* The ids for bpf/placeholders.h, or 0. */
	uint32_t cast_function, block_type;
};

/* Leaves them empty if the kernel has none, or has a kind of type that is not known. */
void kernel_types_read(struct kernel_types *types);
void kernel_types_free(struct kernel_types *types);

/* Each returns an id, or 0. */
uint32_t kernel_types_typedef(const struct kernel_types *types, const char *name);
uint32_t kernel_types_function(const struct kernel_types *types, const char *name);
uint32_t kernel_types_record(const struct kernel_types *types, const char *name);

/* The size of a type's description, with its members. 0 for a kind that is not known. */
size_t kernel_type_bytes(const struct btf_type *type);

static inline const struct btf_type *kernel_types_at(const struct kernel_types *types, uint32_t id)
{
	return (const void *)(types->bytes + types->offsets[id]);
}

static inline const char *kernel_types_name(const struct kernel_types *types, uint32_t id)
{
	return types->names + kernel_types_at(types, id)->name_off;
}
