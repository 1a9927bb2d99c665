#include "capture/stacks/r/heap.h"

#include <stddef.h>
#include <sys/uio.h>

#define TYPE_MASK 31
#define MAX_BINDINGS 256
#define ITEMS_OFFSET offsetof(struct r_object, first_item)

bool r_read(struct r_heap *heap, uint64_t address, void *into, size_t size)
{
	return address && heap->reads_left-- > 0 &&
	       process_vm_readv(heap->thread, &(struct iovec){into, size}, 1,
				&(struct iovec){(void *)address, size}, 1, 0) == (ssize_t)size;
}

uint64_t r_read_pointer(struct r_heap *heap, uint64_t address)
{
	uint64_t pointer = 0;

	return r_read(heap, address, &pointer, sizeof(pointer)) ? pointer : 0;
}

enum r_type r_read_object(struct r_heap *heap, uint64_t address, struct r_object *object)
{
	*object = (struct r_object){0};
	return r_read(heap, address, object, sizeof(*object))
		       ? (enum r_type)(object->header[0] & TYPE_MASK)
		       : R_UNREADABLE;
}

bool r_read_name(struct r_heap *heap, uint64_t address, char name[R_NAME_BYTES])
{
	struct r_object owner, text;
	enum r_type type = r_read_object(heap, address, &owner);
	uint64_t characters = type == R_SYMBOL	  ? owner.print_name
			      : type == R_STRINGS ? owner.first_item
						  : 0;

	if (r_read_object(heap, characters, &text) != R_CHARACTERS)
		return false;

	size_t length = text.length < R_NAME_BYTES ? text.length : 0;

	name[length] = '\0';
	return !length || r_read(heap, characters + ITEMS_OFFSET, name, length);
}

/* A function's variables are in one list. The global environment and namespaces are hashed. */
static uint64_t first_binding(struct r_heap *heap, uint64_t environment, uint64_t symbol)
{
	struct r_object scope, table, name;

	if (r_read_object(heap, environment, &scope) != R_ENVIRONMENT)
		return 0;
	if (r_read_object(heap, scope.table, &table) != R_LIST)
		return scope.frame;
	if (!table.length || r_read_object(heap, symbol, &name) != R_SYMBOL ||
	    r_read_object(heap, name.print_name, &name) != R_CHARACTERS)
		return 0;
	return r_read_pointer(heap, scope.table + ITEMS_OFFSET +
					    (uint32_t)name.hash % table.length * sizeof(uint64_t));
}

uint64_t r_find_binding(struct r_heap *heap, uint64_t environment, uint64_t symbol)
{
	uint64_t binding = first_binding(heap, environment, symbol);
	struct r_object pair;

	for (int i = 0; i < MAX_BINDINGS && r_read_object(heap, binding, &pair) == R_PAIR; i++) {
		if (pair.tag == symbol)
			return binding;
		binding = pair.cdr;
	}
	return 0;
}
