#include "capture/probes/kernel_types.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"

#define TYPES_PATH "/sys/kernel/btf/vmlinux"
/* More than any structure that the probes read. */
#define MIN_BLOCK_BYTES 16384

size_t kernel_type_bytes(const struct btf_type *type)
{
	static const struct {
		uint8_t fixed, each;
	} extras[] = {
		[BTF_KIND_INT] = {sizeof(uint32_t), 0},
		[BTF_KIND_ARRAY] = {sizeof(struct btf_array), 0},
		[BTF_KIND_STRUCT] = {0, sizeof(struct btf_member)},
		[BTF_KIND_UNION] = {0, sizeof(struct btf_member)},
		[BTF_KIND_ENUM] = {0, sizeof(struct btf_enum)},
		[BTF_KIND_FUNC_PROTO] = {0, sizeof(struct btf_param)},
		[BTF_KIND_VAR] = {sizeof(struct btf_var), 0},
		[BTF_KIND_DATASEC] = {0, sizeof(struct btf_var_secinfo)},
		[BTF_KIND_DECL_TAG] = {sizeof(uint32_t), 0},
		[BTF_KIND_ENUM64] = {0, 3 * sizeof(uint32_t)},
	};
	unsigned kind = btf_kind(type);

	if (kind >= COUNT_OF(extras))
		return 0;
	return sizeof(*type) + extras[kind].fixed + (size_t)extras[kind].each * btf_vlen(type);
}

static bool index_types(struct kernel_types *types)
{
	const struct btf_header *header = (const void *)types->bytes;

	if (types->size < sizeof(*header) || header->magic != BTF_MAGIC)
		return false;

	const char *at = types->bytes + header->hdr_len + header->type_off;
	const char *end = at + header->type_len;

	types->names = types->bytes + header->hdr_len + header->str_off;
	types->offsets = alloc_resize(NULL, header->type_len / sizeof(struct btf_type) + 2,
				      sizeof(uint32_t));
	types->count = 1;
	for (size_t bytes = 1; bytes && at < end; at += bytes) {
		const struct btf_type *type = (const void *)at;
		uint32_t id = types->count++;

		bytes = kernel_type_bytes(type);
		types->offsets[id] = at - types->bytes;
		if (btf_is_typedef(type))
			array_push(&types->typedefs, {id});
		else if (type->name_off && (btf_is_composite(type) || btf_is_any_enum(type)))
			array_push(&types->records, {id});
	}
	return at == end;
}

void kernel_types_free(struct kernel_types *types)
{
	if (types->is_mapped)
		munmap((void *)types->bytes, types->size);
	else
		free((void *)types->bytes);
	free(types->offsets);
	array_free(&types->records);
	array_free(&types->typedefs);
	*types = (struct kernel_types){0};
}

static bool has_name(const struct kernel_types *types, uint32_t id, const char *name)
{
	const char *own = kernel_types_name(types, id);

	return *own == *name && !strcmp(own, name);
}

static uint32_t find(const struct kernel_types *types, const uint32_t *ids, size_t count,
		     const char *name)
{
	for (size_t i = 0; i < count; i++)
		if (has_name(types, ids[i], name))
			return ids[i];
	return 0;
}

uint32_t kernel_types_typedef(const struct kernel_types *types, const char *name)
{
	return find(types, types->typedefs.items, types->typedefs.count, name);
}

uint32_t kernel_types_function(const struct kernel_types *types, const char *name)
{
	for (uint32_t id = 1; id < types->count; id++)
		if (btf_is_func(kernel_types_at(types, id)) && has_name(types, id, name))
			return id;
	return 0;
}

uint32_t kernel_types_record(const struct kernel_types *types, const char *name)
{
	return find(types, types->records.items, types->records.count, name);
}

static bool holds_only_integers(const struct kernel_types *types, uint32_t id)
{
	if (!id)
		return false;

	const struct btf_type *type = kernel_types_at(types, id);

	if (btf_is_array(type))
		return holds_only_integers(types, btf_array(type)->type);
	if (btf_is_typedef(type))
		return holds_only_integers(types, type->type);
	if (btf_is_struct(type))
		return btf_vlen(type) == 1 && holds_only_integers(types, btf_members(type)->type);
	return btf_is_int(type);
}

static uint32_t find_block_type(const struct kernel_types *types)
{
	array_each (id, &types->records)
		if (kernel_types_at(types, *id)->size >= MIN_BLOCK_BYTES &&
		    holds_only_integers(types, *id))
			return *id;
	return 0;
}

void kernel_types_read(struct kernel_types *types)
{
	AUTO_CLOSE int file = open(TYPES_PATH, O_RDONLY | O_CLOEXEC);
	struct stat status;

	*types = (struct kernel_types){0};
	if (file < 0 || fstat(file, &status))
		return;
	types->size = status.st_size;
	types->bytes = mmap(NULL, types->size, PROT_READ, MAP_PRIVATE, file, 0);
	types->is_mapped = types->bytes != MAP_FAILED;
	/* It can be mapped from Linux 6.16. */
	if (!types->is_mapped)
		types->bytes = file_read(TYPES_PATH, status.st_size, &types->size);
	if (!types->bytes || !index_types(types)) {
		kernel_types_free(types);
		return;
	}
	types->cast_function = kernel_types_function(types, "bpf_rdonly_cast");
	types->block_type = find_block_type(types);
}
