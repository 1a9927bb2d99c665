#include "capture/probes/types.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/hash.h"

/* A wrong match costs only the copy of one more type. */
#define FILTER_BITS 65536

struct extraction {
	const struct btf *kernel;
	struct btf *small;
	int *new_ids;
	int pointer;
	bool failed;
};

static struct btf_type *writable(struct btf *types, int id)
{
	return (struct btf_type *)btf__type_by_id(types, id);
}

/* Copies what the type holds by value too. What a pointer points at does not affect a layout. */
static int copy_type(struct extraction *work, int id)
{
	const struct btf_type *type = btf__type_by_id(work->kernel, id);

	if (!id || work->new_ids[id])
		return work->new_ids[id];
	if (btf_is_ptr(type))
		return work->pointer;

	int copy = btf__add_type(work->small, work->kernel, type), inner;

	work->failed |= copy < 0;
	if (copy < 0)
		return 0;
	work->new_ids[id] = copy;
	if (btf_is_composite(type)) {
		for (int i = 0; i < btf_vlen(type); i++) {
			inner = copy_type(work, btf_members(type)[i].type);
			btf_members(writable(work->small, copy))[i].type = inner;
		}
	} else if (btf_is_array(type)) {
		inner = copy_type(work, btf_array(type)->type);
		btf_array(writable(work->small, copy))->type = inner;
		inner = copy_type(work, btf_array(type)->index_type);
		btf_array(writable(work->small, copy))->index_type = inner;
	} else if (btf_is_mod(type) || btf_is_typedef(type)) {
		inner = copy_type(work, type->type);
		writable(work->small, copy)->type = inner;
	}
	return copy;
}

/* What follows "___" in a name tells variants of one type apart. 0 for a type that needs none. */
static size_t filter_bit(const struct btf *types, int id)
{
	const struct btf_type *type = btf__type_by_id(types, id);

	if (!type->name_off ||
	    !(btf_is_composite(type) || btf_is_any_enum(type) || btf_is_typedef(type)))
		return 0;

	const char *name = btf__name_by_offset(types, type->name_off),
		   *variant = strstr(name, "___");

	return hash_name(0, name, variant ? (size_t)(variant - name) : strlen(name)) %
		       (FILTER_BITS - 1) +
	       1;
}

static void free_types(struct btf **types)
{
	btf__free(*types);
}

static int file_of(const struct btf *types)
{
	__u32 size;
	const void *bytes = btf__raw_data(types, &size);
	int file = bytes ? memfd_create("types", MFD_CLOEXEC) : -1;

	if (file < 0 || write(file, bytes, size) == (ssize_t)size)
		return file;
	close(file);
	return -1;
}

int types_extract(const struct btf *kernel, const struct btf *wanted)
{
	CLEANUP(free_types) struct btf *small = alloc_checked(btf__new_empty());
	AUTO_FREE int *new_ids = alloc_zeroed(btf__type_cnt(kernel), sizeof(int));
	AUTO_FREE bool *is_wanted = alloc_zeroed(FILTER_BITS, sizeof(bool));
	struct extraction work = {kernel, small, new_ids, btf__add_ptr(small, 0), false};

	for (__u32 id = 1; id < btf__type_cnt(wanted); id++)
		is_wanted[filter_bit(wanted, id)] = true;
	is_wanted[0] = false;
	for (__u32 id = 1; id < btf__type_cnt(kernel); id++)
		if (is_wanted[filter_bit(kernel, id)])
			copy_type(&work, id);
	return work.failed || work.pointer < 0 ? -1 : file_of(small);
}

int types_none(void)
{
	CLEANUP(free_types) struct btf *types = alloc_checked(btf__new_empty());

	return btf__add_ptr(types, 0) < 0 ? -1 : file_of(types);
}
