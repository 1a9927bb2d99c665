#include "capture/stacks/objects.h"

#include <string.h>

#include "base/hash.h"
#include "capture/stacks/mapped_file.h"

#define MAX_FAILURES 5
/* Each takes about 400 bytes. */
#define MAX_OBJECTS 16384
/* Reading a smaller one for the first time costs about what the job paid to load it. */
#define LARGE_CODE_BYTES (4 << 20)

/* What all copies of a file share. */
struct build {
	uint64_t identity;
	struct binary *binary;
	struct unwind_table *table;
	size_t table_bytes; /* 0 while its unwind table is not in memory */
	uint64_t last_use;
	bool was_evicted;
};

void objects_init(struct objects *objects, struct profile_writer *writer,
		  const struct libraries *libraries, struct cpu_limit *cpu_limit)
{
	*objects = (struct objects){.writer = writer,
				    .libraries = libraries,
				    .cpu_limit = cpu_limit,
				    .by_key = MAP_OF(struct code_object, key),
				    .builds = MAP_OF(struct build, identity),
				    .max_table_bytes = SIZE_MAX};
}

void objects_free(struct objects *objects)
{
	map_for_each (struct build, build, &objects->builds) {
		binary_free(build->binary);
		unwind_table_close(build->table);
	}
	map_clear(&objects->builds);
	map_clear(&objects->by_key);
	array_free(&objects->with_tables);
}

/* The table that was used last stays, since a stack is being unwound with it. */
void objects_limit_tables(struct objects *objects, size_t bytes)
{
	objects->max_table_bytes = bytes;
	while (objects->table_bytes > bytes && objects->with_tables.count > 1) {
		struct build **oldest = objects->with_tables.items;

		array_each (build, &objects->with_tables)
			if ((*build)->last_use < (*oldest)->last_use)
				oldest = build;
		unwind_table_close(TAKE((*oldest)->table));
		objects->table_bytes -= (*oldest)->table_bytes;
		(*oldest)->table_bytes = 0;
		(*oldest)->was_evicted = true;
		*oldest = objects->with_tables.items[--objects->with_tables.count];
	}
}

struct binary *object_binary(const struct code_object *object)
{
	return object->build ? object->build->binary : NULL;
}

struct unwind_table *object_unwind_table(const struct code_object *object)
{
	return object->build ? object->build->table : NULL;
}

bool object_is_plain_program(const struct code_object *object)
{
	const struct binary *binary = object_binary(object);

	return object->role == ROLE_APPLICATION && binary && binary_is_program(binary) &&
	       !binary_has_roles(binary);
}

static void store(const struct objects *objects, const struct code_object *object, char *path)
{
	const struct binary *binary = object_binary(object);

	profile_put_object(objects->writer,
			   &(struct profile_object){object->id, path,
						    binary && binary_hides_mpi(binary), NULL});
}

static struct build *obtain_build(struct objects *objects, const struct code_object *object,
				  uint64_t identity)
{
	return map_obtain(&objects->builds, &(uint64_t){identity ?: (uint64_t)object->id});
}

struct code_object *objects_obtain(struct objects *objects, const struct mapping *mapping)
{
	struct object_key key = {mapping->inode,
				 hash_name(0, mapping->path, strlen(mapping->path))};
	struct code_object *object = map_find(&objects->by_key, &key);

	if (object || objects->by_key.count >= MAX_OBJECTS)
		return object;
	object = map_obtain(&objects->by_key, &key);
	object->id = objects->by_key.count;
	snprintf(object->name, sizeof(object->name), "%s", basename(mapping->path));
	object->role = libraries_object_role(objects->libraries, mapping->path);
	object->adapts_to_cpu = libraries_adapts_to_cpu(objects->libraries, mapping->path);
	object->is_generated = mapping_is_generated(mapping);
	if (!strcmp(mapping->path, "[vdso]")) {
		object->build = obtain_build(objects, object, 0);
		object->build->table = unwind_table_of_vdso();
	}
	store(objects, object, mapping->path);
	return object;
}

static bool may_read(struct objects *objects, const struct mapping *mapping,
		     const struct build *build)
{
	return (mapping->end - mapping->start < LARGE_CODE_BYTES && !build->was_evicted) ||
	       cpu_limit_allows(objects->cpu_limit, OPTIONAL_BINARIES);
}

static enum object_state read_file(struct objects *objects, pid_t pid, struct mapping *mapping)
{
	struct code_object *object = mapping->object;
	AUTO_CLOSE int file = mapped_file_open(pid, mapping);

	if (file < 0)
		return OBJECT_UNREADABLE;
	object->build = object->build ?: obtain_build(objects, object, binary_identity(file));

	struct build *build = object->build;

	if (!build->binary && !may_read(objects, mapping, build))
		return OBJECT_REFUSED;
	build->binary = build->binary ?: binary_read(file);
	if (!build->binary)
		return OBJECT_UNREADABLE;
	if (binary_hides_mpi(build->binary))
		store(objects, object, mapping->path);
	if (build->table_bytes)
		return OBJECT_READY;
	build->table = unwind_table_open(file);
	build->table_bytes = unwind_table_bytes(build->table);
	build->last_use = ++objects->uses;
	objects->table_bytes += build->table_bytes;
	array_push(&objects->with_tables, {build});
	objects_limit_tables(objects, objects->max_table_bytes);
	return OBJECT_READY;
}

enum object_state objects_prepare(struct objects *objects, pid_t pid, struct mapping *mapping)
{
	struct code_object *object = mapping->object;

	if (object->build && (object->build->table || object->build->table_bytes)) {
		object->build->last_use = ++objects->uses;
		return OBJECT_READY;
	}
	/* The process that first had the file may have ended before it could be opened. */
	if (mapping->is_unreadable || *mapping->path != '/' || object->failures >= MAX_FAILURES)
		return OBJECT_UNREADABLE;
	if (object->build && !may_read(objects, mapping, object->build))
		return OBJECT_REFUSED;

	struct cpu_timer timer = cpu_limit_start(objects->cpu_limit, OPTIONAL_BINARIES);
	enum object_state state = read_file(objects, pid, mapping);

	cpu_limit_stop(objects->cpu_limit, &timer);
	mapping->is_unreadable = state == OBJECT_UNREADABLE;
	object->failures = state == OBJECT_READY ? 0 : object->failures + mapping->is_unreadable;
	return state;
}
