/* A profile of processes that used files, which a test states one by one. */
#pragma once

#include "scratch_profile.h"

#include <string.h>

#include "analysis/analysis.h"
#include "report/files.h"

struct scene {
	struct scratch_profile scratch;
	ARRAY(struct profile_name) names;
	uint32_t root; /* of the tree that paths go into */
	int64_t processes;
	struct profile *profile; /* from scene_finish on */
	struct file_table table;
};

static inline uint32_t scene_child(struct scene *scene, uint32_t parent, const char *text)
{
	array_each (name, &scene->names)
		if (parent && name->parent == parent && !strcmp(name->text, text))
			return name - scene->names.items + 1;
	array_push(&scene->names, {.parent = parent, .text = alloc_string(text)});
	return scene->names.count;
}

/* A slash at the end gives a directory's folded names. */
static inline uint32_t scene_name(struct scene *scene, const char *path)
{
	AUTO_FREE char *copy = alloc_string(path);
	uint32_t id = scene->root;

	for (char *rest = path[1] ? copy + 1 : NULL; rest;)
		id = scene_child(scene, id, strsep(&rest, "/"));
	return id;
}

static inline struct profile_name *scene_file(struct scene *scene, const char *path)
{
	uint32_t id = scene_name(scene, path);

	return &scene->names.items[id - 1];
}

static inline void scene_mount(struct scene *scene, const char *path, struct profile_mount mount)
{
	mount.name = scene_name(scene, path);
	mount.root = mount.root ?: "/";
	profile_put_mount(scene->scratch.writer, &mount);
}

/* Starts another tree, as a container has. */
static inline void scene_root(struct scene *scene, char *type, char *host_path)
{
	scene->root = scene_child(scene, 0, "");
	scene_mount(scene, "/",
		    (struct profile_mount){
			    .type = type, .device = scene->root, .host_path = host_path});
}

static inline struct scene scene_create(void)
{
	struct scene scene = {.scratch = scratch_profile_create()};

	profile_put_number(scene.scratch.writer, "finished", 1);
	profile_put_number(scene.scratch.writer, "lost_events", 0);
	profile_put_number(scene.scratch.writer, "lost_file_records", 0);
	scene_root(&scene, "ext4", "/");
	return scene;
}

/* Its pid is 100 more than its id, and its one thread has its id. */
static inline uint32_t scene_process(struct scene *scene, char *program, int64_t end_ns)
{
	int64_t id = ++scene->processes;

	profile_put_process(scene->scratch.writer, &(struct profile_process){.id = id,
									     .pid = 100 + id,
									     .end_ns = end_ns,
									     .program = program});
	profile_put_thread(scene->scratch.writer,
			   &(struct profile_thread){.id = id, .process = id});
	return id;
}

static inline void scene_count(struct scene *scene, uint32_t process, enum counter counter,
			       uint64_t value)
{
	struct profile_thread thread = {.id = process, .process = process};

	thread.counters[counter] = value;
	profile_put_thread(scene->scratch.writer, &thread);
}

/* One call. */
static inline struct usage moving(enum operation direction, uint64_t bytes, uint64_t at_ns)
{
	struct usage usage = {.time = {at_ns, at_ns}};

	usage.moved[direction].with[PATTERN_ANY] =
		(struct transfer_totals){.calls = 1, .bytes = bytes};
	usage.times[direction] = usage.time;
	return usage;
}

#define READING(bytes, at_ns) moving(OPERATION_READ, bytes, at_ns)
#define WRITING(bytes, at_ns) moving(OPERATION_WRITE, bytes, at_ns)

static inline struct usage calling(enum operation operation, uint64_t calls, uint64_t ns)
{
	struct usage usage = {0};

	USAGE_METADATA(&usage, operation) = (struct call_totals){calls, ns};
	return usage;
}

static inline void scene_fail(struct scene *scene, uint32_t process, const char *path, int error,
			      struct usage usage)
{
	profile_add_use(scene->scratch.writer,
			&(struct profile_use){scene_name(scene, path), process, error, 0, 0},
			&usage);
}

static inline void scene_use(struct scene *scene, uint32_t process, const char *path,
			     struct usage usage)
{
	scene_file(scene, path)->was_opened = true;
	scene_fail(scene, process, path, 0, usage);
}

static inline void scene_finish(struct scene *scene)
{
	array_each (name, &scene->names) {
		profile_put_name(scene->scratch.writer, name - scene->names.items + 1, name);
		free(name->text);
	}
	array_free(&scene->names);
	scene->profile = scratch_profile_read(&scene->scratch);
	file_table_init(&scene->table, scene->profile);
}

/* In place of scene_finish. */
static inline struct fingerprint *scene_fingerprint(struct scene *scene)
{
	scene_finish(scene);
	return analysis_fingerprint(scene->profile, &(struct libraries){0});
}

static inline void scene_free(struct scene *scene)
{
	file_table_free(&scene->table);
	profile_free(&scene->profile);
}

#define SCENE(name) CLEANUP(scene_free) struct scene name = scene_create()

/* What `print` makes of the query's rows. The query's filter is freed. */
static inline char *scene_print(const struct scene *scene, struct file_query query,
				enum format format)
{
	CLEANUP(file_listing_free) struct file_listing listing;
	char *text;
	size_t size;
	FILE *stream = alloc_checked(open_memstream(&text, &size));

	file_listing_init(&listing, &scene->table, &query);
	files_print(&listing, format, stream);
	fclose(stream);
	file_filter_free(&query.filter);
	return text;
}

static inline json_t *scene_rows(const struct scene *scene, struct file_query query)
{
	AUTO_FREE char *text = scene_print(scene, query, FORMAT_JSON);
	json_t *rows = json_loads(text, JSON_REJECT_DUPLICATES, NULL);

	assert_true(json_is_array(rows));
	return rows;
}

/* The values of the keys in each row, as in "'/a' 1; '/b' null" for the keys "path opens". */
static inline char *pick(const json_t *rows, const char *keys)
{
	char *text;
	size_t size, index;
	json_t *row;
	FILE *stream = alloc_checked(open_memstream(&text, &size));

	json_array_foreach (rows, index, row) {
		AUTO_FREE char *copy = alloc_string(keys);

		fputs(index ? "; " : "", stream);
		for (char *rest = copy; rest; fputs(rest ? " " : "", stream)) {
			const json_t *value = json_object_get(row, strsep(&rest, " "));

			assert_non_null(value);
			json_dumpf(value, stream,
				   JSON_ENCODE_ANY | JSON_COMPACT | JSON_REAL_PRECISION(9));
		}
	}
	fclose(stream);
	for (char *quote = text; (quote = strchr(quote, '"'));)
		*quote = '\'';
	return text;
}

/* The same for a list in a fingerprint, as it is printed. */
static inline char *pick_from(const struct fingerprint *fingerprint, const char *list,
			      const char *keys)
{
	AUTO_JSON json_t *json = fingerprint_to_json(fingerprint);

	return pick(json_at(json, list), keys);
}

#define QUERY(by, ...) ((struct file_query){.grouping = (by), .depth = ANY_DEPTH, __VA_ARGS__})

#define assert_rows(scene, query, keys, expected)                                                  \
	do {                                                                                       \
		AUTO_JSON json_t *listed = scene_rows(scene, query);                               \
		assert_made(pick(listed, keys), expected);                                         \
	} while (0)
