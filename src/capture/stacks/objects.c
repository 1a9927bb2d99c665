#include "capture/stacks/objects.h"

#include <string.h>

#include "base/hash.h"
#include "capture/stacks/mapped_file.h"
#include "capture/symbols/elf_file.h"

#define MAX_FAILURES 5
/* Each takes about 900 bytes. */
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

struct latest_object {
	struct object_place place;
	struct code_object *object;
};

void objects_init(struct objects *objects, struct profile_writer *writer,
		  const struct libraries *libraries, struct cpu_limit *cpu_limit,
		  struct code_sources *sources)
{
	*objects = (struct objects){.writer = writer,
				    .libraries = libraries,
				    .cpu_limit = cpu_limit,
				    .sources = sources,
				    .latest = MAP_OF(struct latest_object, place),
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
	map_clear(&objects->latest);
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

static void store(const struct objects *objects, const struct code_object *object, char *path,
		  int file)
{
	const struct binary *binary = object_binary(object);
	AUTO_ELF_FILE struct elf_file headers = {0};
	AUTO_FREE char *build_id =
		elf_file_open(&headers, file) ? elf_file_build_id(&headers) : NULL;

	profile_put_object(objects->writer,
			   &(struct profile_object){object->id, path,
						    binary && binary_hides_mpi(binary), build_id});
}

static struct build *obtain_build(struct objects *objects, const struct code_object *object,
				  uint64_t identity)
{
	return map_obtain(&objects->builds, &(uint64_t){identity ?: (uint64_t)object->id});
}

static struct code_object *add_object(struct objects *objects, const struct object_key *key,
				      const struct mapping *mapping)
{
	struct code_object *object = map_obtain(&objects->by_key, key);
	/* A 32-bit process has another vDSO than the recorder. */
	bool is_vdso = !strcmp(mapping->path, "[vdso]") && mapping->start > UINT32_MAX;

	object->id = objects->by_key.count;
	snprintf(object->name, sizeof(object->name), "%s", basename(mapping->path));
	object->role = libraries_object_role(objects->libraries, mapping->path);
	object->adapts_to_cpu = libraries_adapts_to_cpu(objects->libraries, mapping->path);
	object->is_generated = mapping_is_generated(mapping);
	if (is_vdso) {
		object->build = obtain_build(objects, object, 0);
		object->build->table = unwind_table_of_vdso();
	}
	if (is_vdso || *mapping->path == '/')
		object->source =
			code_sources_add_binary(objects->sources, object->id, mapping->path);
	store(objects, object, mapping->path, -1);
	return object;
}

/* A file that has been rebuilt is another object. One that is out of reach is taken to be as it
 * was. */
struct code_object *objects_obtain(struct objects *objects, pid_t pid,
				   const struct mapping *mapping)
{
	struct object_key key = {
		{mapping->inode,
		 hash_name(mapping->start <= UINT32_MAX && !strcmp(mapping->path, "[vdso]"),
			   mapping->path, strlen(mapping->path))},
		mapped_file_version(pid, mapping)};
	struct latest_object *latest = map_find(&objects->latest, &key.place);
	struct code_object *object =
		latest && !key.version ? latest->object : map_find(&objects->by_key, &key);

	if (!object && objects->by_key.count >= MAX_OBJECTS)
		return NULL;
	object = object ?: add_object(objects, &key, mapping);
	latest = map_obtain(&objects->latest, &key.place);
	return latest->object = object;
}

static bool has_table(const struct code_object *object)
{
	return object->build && (object->build->table || object->build->table_bytes);
}

static bool may_read(struct objects *objects, const struct mapping *mapping)
{
	const struct build *build = mapping->object->build;
	bool is_again = build && (build->was_evicted || has_table(mapping->object));

	return (mapping->end - mapping->start < LARGE_CODE_BYTES && !is_again) ||
	       cpu_limit_allows(objects->cpu_limit, OPTIONAL_BINARIES);
}

/* Returns a descriptor of what it has kept, or -1. */
static int keep_file(struct objects *objects, pid_t pid, const struct mapping *mapping,
		     enum copy_policy copying)
{
	struct code_object *object = mapping->object;
	CLEANUP(kept_binary_free) struct kept_binary binary;

	mapped_file_keep(pid, mapping, copying, &binary);
	if (kept_binary_is_empty(&binary) ||
	    (object->key.version && binary.parts[PART_OF_CODE].version != object->key.version))
		return -1;

	int file = kept_file_open(&binary.parts[PART_OF_CODE], false);

	object->is_mappable = binary.parts[PART_OF_CODE].keeping;
	code_sources_keep(objects->sources, object->source, &binary);
	return file;
}

/* Returns -1 on failure. */
static int open_file(struct objects *objects, pid_t pid, const struct mapping *mapping)
{
	const struct kept_file *kept = &mapping->object->source->binary.parts[PART_OF_CODE];

	return kept->keeping ? kept_file_open(kept, false)
			     : keep_file(objects, pid, mapping, COPY_IF_NEEDED);
}

/* Its addresses need names even if the process ends before there is time to read the file. */
static void keep_refused_file(struct objects *objects, pid_t pid, const struct mapping *mapping)
{
	struct code_object *object = mapping->object;

	if (object->was_refused || !kept_binary_is_empty(&object->source->binary))
		return;

	AUTO_CLOSE int file = keep_file(objects, pid, mapping, COPY_NEVER);

	object->was_refused = true;
	if (file >= 0 && !object->build)
		store(objects, object, mapping->path, file);
}

static bool read_file(struct objects *objects, pid_t pid, struct mapping *mapping)
{
	struct code_object *object = mapping->object;
	AUTO_CLOSE int file = open_file(objects, pid, mapping);

	if (file < 0)
		return false;
	object->build = object->build ?: obtain_build(objects, object, binary_identity(file));

	struct build *build = object->build;

	build->binary = build->binary ?: binary_read(file);
	store(objects, object, mapping->path, file);
	if (!build->binary || build->table_bytes)
		return build->binary;
	build->table = object->is_mappable ? unwind_table_open(file) : NULL;
	build->table_bytes = unwind_table_bytes(build->table);
	build->last_use = ++objects->uses;
	objects->table_bytes += build->table_bytes;
	array_push(&objects->with_tables, {build});
	objects_limit_tables(objects, objects->max_table_bytes);
	return true;
}

static enum object_state read_if_allowed(struct objects *objects, pid_t pid,
					 struct mapping *mapping)
{
	struct code_object *object = mapping->object;

	/* The process that first had the file may have ended before it could be opened. */
	if (mapping->is_unreadable || *mapping->path != '/' || object->failures >= MAX_FAILURES)
		return OBJECT_UNREADABLE;
	if (!may_read(objects, mapping)) {
		keep_refused_file(objects, pid, mapping);
		return OBJECT_REFUSED;
	}

	struct cpu_timer timer = cpu_limit_start(objects->cpu_limit, OPTIONAL_BINARIES);

	mapping->is_unreadable = !read_file(objects, pid, mapping);
	cpu_limit_stop(objects->cpu_limit, &timer);
	object->was_refused = false;
	object->failures = mapping->is_unreadable ? object->failures + 1 : 0;
	return mapping->is_unreadable ? OBJECT_UNREADABLE : OBJECT_READY;
}

enum object_state objects_prepare(struct objects *objects, pid_t pid, struct mapping *mapping)
{
	struct code_object *object = mapping->object;

	if (!has_table(object))
		return read_if_allowed(objects, pid, mapping);
	object->build->last_use = ++objects->uses;
	/* The file was let go, and a new address in it will need a name. */
	if (kept_binary_is_empty(&object->source->binary))
		read_if_allowed(objects, pid, mapping);
	return OBJECT_READY;
}
