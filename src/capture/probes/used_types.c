#include "capture/probes/used_types.h"

#include <string.h>
#include <sys/uio.h>

#include "base/hash.h"
#include "base/map.h"

/* A wrong match costs only the copy of one more type or member. */
#define FILTER_SIZE 65536
#define VLEN_MASK 0xffff
/* What a pointer points at does not affect a layout, so one pointer type stands for all. */
#define POINTER_ID 1

typedef ARRAY(char) byte_buffer;

struct copied_type {
	uint32_t id, new_id;
};

struct extraction {
	const struct kernel_types *kernel;
	bool *filter; /* by the hash of a name */
	struct map copies;
	uint32_t count;
	byte_buffer types, names;
};

static bool *filter_entry(const struct extraction *work, const char *name, size_t length)
{
	return &work->filter[hash_name(0, name, length) % FILTER_SIZE];
}

/* What follows "___" in a name tells variants of one type apart. */
static void note_used(const struct extraction *work, const char *name)
{
	const char *variant = strstr(name, "___");

	*filter_entry(work, name, variant ? (size_t)(variant - name) : strlen(name)) = true;
}

static bool is_used(const struct extraction *work, const char *name)
{
	return *filter_entry(work, name, strlen(name));
}

static uint32_t append(byte_buffer *buffer, const void *bytes, size_t size)
{
	if (buffer->count + size > buffer->capacity) {
		buffer->capacity = 2 * (buffer->count + size);
		buffer->items = alloc_resize(buffer->items, buffer->capacity, 1);
	}
	memcpy(buffer->items + buffer->count, bytes, size);
	buffer->count += size;
	return buffer->count - size;
}

static void copy_name(struct extraction *work, uint32_t *offset)
{
	const char *name = work->kernel->names + *offset;

	*offset = *name ? append(&work->names, name, strlen(name) + 1) : 0;
}

static uint32_t copy_type(struct extraction *work, uint32_t id);

/* An unnamed member may hold a used one. */
static void keep_used_members(struct extraction *work, struct btf_type *type)
{
	struct btf_member *members = btf_members(type);
	uint32_t kept = 0;

	for (int i = 0; i < btf_vlen(type); i++) {
		struct btf_member member = members[i];

		if (member.name_off && !is_used(work, work->kernel->names + member.name_off))
			continue;
		copy_name(work, &member.name_off);
		member.type = copy_type(work, member.type);
		members[kept++] = member;
	}
	type->info = (type->info & ~VLEN_MASK) | kept;
}

/* Copies what the type holds by value too. Returns the copy's id. */
static uint32_t copy_type(struct extraction *work, uint32_t id)
{
	const struct copied_type *copy = map_find(&work->copies, &id);

	if (!id || copy)
		return copy ? copy->new_id : 0;

	const struct btf_type *original = kernel_types_at(work->kernel, id);

	if (btf_is_ptr(original))
		return POINTER_ID;
	if (btf_is_func_proto(original))
		return 0;

	size_t bytes = kernel_type_bytes(original);
	AUTO_FREE struct btf_type *type = alloc_copy(original, bytes);

	copy_name(work, &type->name_off);
	if (btf_is_composite(type)) {
		keep_used_members(work, type);
	} else if (btf_is_array(type)) {
		btf_array(type)->type = copy_type(work, btf_array(type)->type);
		btf_array(type)->index_type = copy_type(work, btf_array(type)->index_type);
	} else if (btf_is_mod(type) || btf_is_typedef(type)) {
		type->type = copy_type(work, type->type);
	} else if (btf_is_any_enum(type)) {
		/* Either kind of enumerator begins with its name. */
		for (size_t at = sizeof(*type); at < bytes;
		     at += (bytes - sizeof(*type)) / btf_vlen(type))
			copy_name(work, (uint32_t *)((char *)type + at));
	}
	append(&work->types, type, kernel_type_bytes(type));
	((struct copied_type *)map_obtain(&work->copies, &id))->new_id = ++work->count;
	return work->count;
}

static void note_used_names(const struct extraction *work, const struct btf *object,
			    bool of_members)
{
	memset(work->filter, 0, FILTER_SIZE);
	for (uint32_t id = 1; id < btf__type_cnt(object); id++) {
		const struct btf_type *type = btf__type_by_id(object, id);

		if (!of_members &&
		    (btf_is_composite(type) || btf_is_any_enum(type) || btf_is_typedef(type)))
			note_used(work, btf__name_by_offset(object, type->name_off));
		for (int i = 0; of_members && btf_is_composite(type) && i < btf_vlen(type); i++)
			note_used(work, btf__name_by_offset(object, btf_members(type)[i].name_off));
	}
}

static void copy_used_types(struct extraction *work, const struct btf *object)
{
	const struct kernel_types *kernel = work->kernel;
	ARRAY(uint32_t) used = {0};

	note_used_names(work, object, false);
	array_each (id, &kernel->records)
		if (is_used(work, kernel_types_name(kernel, *id)))
			array_push(&used, {*id});
	array_each (id, &kernel->typedefs)
		if (is_used(work, kernel_types_name(kernel, *id)))
			array_push(&used, {*id});
	note_used_names(work, object, true);
	array_each (id, &used)
		copy_type(work, *id);
	array_free(&used);
}

bool used_types_write(int file, const struct kernel_types *kernel, const struct btf *object)
{
	AUTO_FREE bool *filter = alloc_zeroed(FILTER_SIZE, sizeof(bool));
	struct extraction work = {kernel, filter, MAP_OF(struct copied_type, id),
				  .count = POINTER_ID};

	append(&work.names, "", 1);
	append(&work.types, &(struct btf_type){.info = BTF_KIND_PTR << 24},
	       sizeof(struct btf_type));
	copy_used_types(&work, object);

	struct btf_header header = {.magic = BTF_MAGIC,
				    .version = BTF_VERSION,
				    .hdr_len = sizeof(header),
				    .type_len = work.types.count,
				    .str_off = work.types.count,
				    .str_len = work.names.count};
	struct iovec parts[] = {{&header, sizeof(header)},
				{work.types.items, work.types.count},
				{work.names.items, work.names.count}};
	bool is_written = writev(file, parts, COUNT_OF(parts)) ==
			  (ssize_t)(sizeof(header) + work.types.count + work.names.count);

	map_clear(&work.copies);
	array_free(&work.types);
	array_free(&work.names);
	return is_written;
}
