#include "capture/files/symlinks.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/text.h"

#define MAX_KNOWN 2048
/* As many as the kernel follows in one path. */
#define MAX_LINKS 40

struct known_name {
	uint64_t hash;
	char *target; /* NULL unless it is a link */
	bool exists;
};

void symlinks_free(struct symlinks *symlinks)
{
	map_for_each (struct known_name, known, &symlinks->known)
		free(known->target);
	map_clear(&symlinks->known);
	symlinks->era++;
}

static bool is_root_of(const char *path, const struct path_location *place)
{
	struct statx status;

	return !statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID, &status) &&
	       status.stx_mnt_id == place->root_mount && status.stx_ino == place->top_inode;
}

/*
 * Returns the caller's root as the recorder sees it, or NULL. Keeping it open would keep it
 * mounted.
 */
static char *find_root(const struct lookup *lookup)
{
	const pid_t pids[] = {lookup->record->base.who.pid, lookup->other_pid};

	if (is_root_of("/", lookup->place))
		return alloc_string("");
	for (size_t i = 0; i < COUNT_OF(pids); i++) {
		AUTO_FREE char *path = alloc_printf("/proc/%d/root", pids[i]);

		if (is_root_of(path, lookup->place))
			return TAKE(path);
	}
	return NULL;
}

/* Fills the buffer from its end. Returns the start, or NULL if that is too short. */
static const char *format_path(const struct path_tree *tree, uint32_t node, char buffer[PATH_MAX])
{
	char *start = buffer + PATH_MAX - 1;

	*start = '\0';
	for (; tree_node(tree, node)->row.parent; node = tree_node(tree, node)->row.parent) {
		const char *name = tree_node(tree, node)->row.text;
		size_t length = strlen(name);

		if (length >= (size_t)(start - buffer))
			return NULL;
		start -= length;
		memcpy(start, name, length); /* NOLINT(bugprone-not-null-terminated-result) */
		*--start = '/';
	}
	return start;
}

/* NULL if the name cannot be looked up. */
static const struct known_name *look_up(struct symlinks *symlinks, const struct lookup *lookup,
					uint32_t node)
{
	uint64_t hash = tree_node(lookup->tree, node)->hash;
	struct known_name *known = map_find(&symlinks->known, &hash);

	/*
	 * The recorder may have more rights than the job, and must not reveal what the job could
	 * not see.
	 */
	if (known || lookup->record->error == EACCES || tree_is_folded(lookup->tree, node))
		return known;

	char buffer[PATH_MAX];
	const char *inside = format_path(lookup->tree, node, buffer);
	/* Under /proc, a link leads somewhere different for each process. */
	AUTO_FREE char *root =
		inside && !text_path_is_within(inside, "/proc") ? find_root(lookup) : NULL;

	if (!root)
		return NULL;

	AUTO_FREE char *path = alloc_printf("%s%s", root, inside);
	ssize_t length = readlink(path, buffer, sizeof(buffer));
	bool exists = length >= 0 || errno == EINVAL;

	if (symlinks->known.count >= MAX_KNOWN)
		symlinks_free(symlinks);
	known = map_obtain(&symlinks->known, &hash);
	known->exists = exists;
	known->target = length > 0 ? alloc_copy(buffer, length) : NULL;
	return known;
}

/*
 * Drops the cached name after a call that changed it. A rename drops the whole cache, since the
 * names below a moved directory are out of date too.
 */
static void forget_if_changed(struct symlinks *symlinks, const struct lookup *lookup, uint32_t node)
{
	enum operation operation = lookup->record->operation;
	bool changes = operation == OPERATION_UNLINK || operation == OPERATION_MKDIR ||
		       operation == OPERATION_RENAME || operation == OPERATION_OTHER;
	struct known_name *known =
		changes && !lookup->record->error
			? map_find(&symlinks->known, &tree_node(lookup->tree, node)->hash)
			: NULL;

	if (known || operation == OPERATION_RENAME)
		symlinks->era++;
	if (known && operation == OPERATION_RENAME) {
		symlinks_free(symlinks);
	} else if (known) {
		free(known->target);
		map_remove(&symlinks->known, known);
	}
}

/* The place that a path has reached. */
struct progress {
	uint32_t node;
	bool is_resolved; /* every name so far is known to exist */
};

/* Follows the path's last name too, if that `is_directory`. */
static struct progress follow(struct symlinks *symlinks, const struct lookup *lookup,
			      struct progress start, const char *path, bool is_directory)
{
	struct path_tree *tree = lookup->tree;
	AUTO_FREE char *rewritten = NULL;
	bool may_look_up = !lookup->place->is_cut && !lookup->place->is_outside;
	bool is_resolved = start.is_resolved;
	uint32_t from = start.node;
	int links = 0;

	for (size_t length; (length = strcspn(path += strspn(path, "/"), "/"));) {
		const char *name = path;

		path += length;
		if (length == 1 && *name == '.')
			continue;
		/* After a name that may be a link, ".." can lead anywhere, so it stays as it is. */
		if (is_resolved && length == 2 && !strncmp(name, "..", 2)) {
			from = tree_node(tree, from)->row.parent ?: from;
			continue;
		}

		uint32_t child = tree_child(tree, from, name, length);
		const struct known_name *known =
			may_look_up && is_resolved && (is_directory || path[strspn(path, "/")]) &&
					links < MAX_LINKS
				? look_up(symlinks, lookup, child)
				: NULL;

		is_resolved = known && known->exists;
		if (!known || !known->target) {
			from = child;
			continue;
		}

		char *onward = alloc_printf("%s%s", known->target, path);

		free(rewritten);
		path = rewritten = onward;
		from = *path == '/' ? lookup->root : from;
		links++;
	}
	return (struct progress){from, is_resolved};
}

/* A job names many files in a few directories, so most paths need only their last name found. */
static struct progress follow_directory(struct symlinks *symlinks, const struct lookup *lookup,
					uint32_t from, const char *path, size_t length)
{
	uint64_t hash = hash_name(hash_number(lookup->root, (uint64_t)from << 32), path, length);
	struct recent_directory *recent = &symlinks->recent[hash % RECENT_DIRECTORIES];

	if (recent->hash == hash && recent->era == symlinks->era && !lookup->place->is_cut &&
	    !lookup->place->is_outside)
		return (struct progress){recent->node, true};

	uint64_t era = symlinks->era;
	AUTO_FREE char *directory = alloc_copy(path, length);
	struct progress reached =
		follow(symlinks, lookup, (struct progress){from, true}, directory, true);

	if (reached.is_resolved)
		*recent = (struct recent_directory){hash, era, reached.node};
	return reached;
}

uint32_t symlinks_follow(struct symlinks *symlinks, const struct lookup *lookup, uint32_t from,
			 const char *path)
{
	const char *slash = strrchr(path, '/');
	struct progress reached = {from, true};

	if (!symlinks->known.key_size)
		symlinks->known = MAP_OF(struct known_name, hash);
	if (slash && slash[1]) {
		reached = follow_directory(symlinks, lookup, from, path, slash - path);
		path = slash;
	}
	reached = follow(symlinks, lookup, reached, path, false);
	forget_if_changed(symlinks, lookup, reached.node);
	return reached.node;
}
