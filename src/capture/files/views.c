#include "capture/files/views.h"

#include <string.h>

#include "base/file.h"
#include "base/hash.h"
#include "model/file_systems.h"

/* A process may exit before its mounts can be read. A later process is then tried. */
#define MAX_TRIES 8
#define CUT_NAME "..."

struct view {
	uint64_t hash;
	uint32_t root;
	uint32_t tries, tried_pid;
};

/* It goes into the profile only once the job names a path through it. */
struct mount_point {
	uint64_t hash;
	uint32_t id, device;
	char *type, *root;
	bool is_stored;
};

static char *find_on_host(struct views *views, const struct mount_point *point)
{
	char *path = mount_table_locate(&views->host, point->id, point->device, point->root);

	if (path || point->device == views->missing_device)
		return path;
	mount_table_free(&views->host);
	views->host = mount_table_parse(file_text("/proc/self/mountinfo"));
	path = mount_table_locate(&views->host, point->id, point->device, point->root);
	if (!path)
		views->missing_device = point->device;
	return path;
}

static void store(struct views *views, struct mount_point *point, uint32_t node)
{
	AUTO_FREE char *host_path = find_on_host(views, point);

	point->is_stored = true;
	profile_put_mount(views->writer, &(struct profile_mount){node, point->type, point->device,
								 point->root, host_path, false});
}

static void notice_node(uint32_t node, void *context)
{
	struct views *views = context;
	struct mount_point *point = map_find(&views->points, &tree_node(views->tree, node)->hash);

	if (point)
		store(views, point, node);
}

static void free_point(struct mount_point *point)
{
	free(point->type);
	free(point->root);
}

void views_init(struct views *views, struct path_tree *tree, struct profile_writer *writer)
{
	*views = (struct views){.tree = tree,
				.writer = writer,
				.roots = MAP_OF(struct view, hash),
				.points = MAP_OF(struct mount_point, hash)};
	tree->notice = notice_node;
	tree->context = views;
}

void views_free(struct views *views)
{
	map_for_each (struct mount_point, point, &views->points)
		free_point(point);
	map_clear(&views->points);
	map_clear(&views->roots);
	mount_table_free(&views->host);
	symlinks_free(&views->symlinks);
}

/* A call with a path shows only where the lookup started. The mount table shows what it crossed. */
static void read_mounts(struct views *views, struct view *view, const struct path_record *record,
			const struct path_location *place)
{
	pid_t pid = record->base.who.pid;

	if (place->is_outside || view->tries >= MAX_TRIES || view->tried_pid == (uint32_t)pid)
		return;

	CLEANUP(mount_table_free)
	struct mount_table table = mount_table_parse(file_text("/proc/%d/mountinfo", pid));
	bool is_same_view = false;

	view->tries++;
	view->tried_pid = pid;
	/* By now the process may have another root. */
	array_each (entry, &table.entries)
		is_same_view |= entry->id == place->root_mount && !strcmp(entry->point, "/");
	if (!is_same_view)
		return;
	view->tries = MAX_TRIES;
	array_each (entry, &table.entries) {
		uint64_t hash = hash_path(view->hash, entry->point);
		struct mount_point *point = map_obtain(&views->points, &hash);

		if (point->is_stored)
			continue;
		free_point(point);
		*point = (struct mount_point){hash,
					      entry->id,
					      entry->device,
					      alloc_string(entry->type),
					      alloc_string(entry->root),
					      false};
	}
}

struct name_range {
	const char *start, *end;
};

static struct name_range segment_of(const struct path_record *record,
				    const struct path_location *place, enum path_part segment)
{
	return (struct name_range){record->text + place->starts[segment],
				   record->text + place->starts[segment + 1]};
}

/* The probes store names innermost first. Removes the outermost from the range, and returns it. */
static const char *take_outermost(struct name_range *names)
{
	if (names->end == names->start)
		return NULL;

	const char *before = memrchr(names->start, '\0', names->end - 1 - names->start);

	return names->end = before ? before + 1 : names->start;
}

static uint32_t descend(struct path_tree *tree, uint32_t node, struct name_range names)
{
	for (const char *name; (name = take_outermost(&names));)
		node = tree_child(tree, node, name, strlen(name));
	return node;
}

static char *join(struct name_range names)
{
	char *path = alloc_zeroed(names.end - names.start + 2, 1), *end = path;

	*path = '/';
	for (const char *name; (name = take_outermost(&names));)
		end = stpcpy(stpcpy(end, "/"), name);
	return path;
}

static void learn_mount(struct views *views, uint32_t node, const struct path_record *record,
			const struct path_location *place)
{
	struct mount_point *point = map_obtain(&views->points, &tree_node(views->tree, node)->hash);

	if (point->is_stored && point->id == place->mount && point->device == place->device)
		return;

	struct name_range types = segment_of(record, place, SEGMENT_TYPE);
	const char *last = take_outermost(&types) ?: "", *first = take_outermost(&types);

	free_point(point);
	point->id = place->mount;
	point->device = place->device;
	point->type = first ? alloc_printf("%s.%s", first, last) : alloc_string(last);
	point->root = join(segment_of(record, place, SEGMENT_ROOT));
	store(views, point, node);
}

static struct view *view_of(struct views *views, const struct path_record *record,
			    const struct path_location *place, int64_t container)
{
	uint64_t hash =
		hash_number(hash_number(place->top_mount, place->is_outside ? -1 : container),
			    place->top_inode);

	if (place->is_cut)
		hash = 0;

	struct view *view = map_obtain(&views->roots, &hash);

	if (!place->is_cut)
		read_mounts(views, view, record, place);
	view->root = view->root ?: tree_add_root(views->tree, hash);
	return view;
}

uint32_t views_resolve(struct views *views, const struct path_record *record,
		       const struct path_location *place, int64_t container)
{
	struct path_tree *tree = views->tree;
	struct name_range given = segment_of(record, place, SEGMENT_GIVEN);
	const struct view *view = view_of(views, record, place, container);
	struct lookup lookup = {tree, view->root, record, place, view->tried_pid};
	uint32_t node = view->root;

	if (place->is_cut)
		node = tree_child(tree, node, CUT_NAME, strlen(CUT_NAME));
	node = descend(tree, node, segment_of(record, place, SEGMENT_POINT));
	if (!place->is_cut && !tree_is_folded(tree, node))
		learn_mount(views, node, record, place);
	node = descend(tree, node, segment_of(record, place, SEGMENT_INSIDE));
	return given.end > given.start
		       ? symlinks_follow(&views->symlinks, &lookup, node, given.start)
		       : node;
}

uint32_t views_stored_device(const struct views *views, uint32_t name)
{
	for (; name; name = tree_node(views->tree, name)->row.parent) {
		const struct mount_point *point =
			map_find(&views->points, &tree_node(views->tree, name)->hash);

		if (point && point->is_stored)
			return file_system_holds_data(point->type) ? point->device : 0;
	}
	return 0;
}
