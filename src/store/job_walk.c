#include "store/job_walk.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/text.h"
#include "capture/output.h"
#include "store/entries.h"
#include "store/layout.h"

#define MAX_DEPTH 64

struct walked_folder {
	int descriptor;
	const char *path;
	struct folder_entries entries;
	bool is_exposed;
	int depth;
	bool has_shards_read;
};

static void walked_folder_free(struct walked_folder *folder)
{
	close_descriptor(&folder->descriptor);
	folder_entries_free(&folder->entries);
}

static char *path_in(const char *folder, const char *name)
{
	return alloc_printf("%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/", name);
}

static bool ends_with(const char *name, const char *extension)
{
	return !strcasecmp(strrchr(name, '.') ?: "", extension);
}

char *job_walk_read_mark(const char *name, char **array_id)
{
	const char *dot = strchr(name, '.');

	if (!ends_with(name, LAYOUT_TASK_EXTENSION) || dot == strrchr(name, '.') ||
	    layout_job_number(name) < 0 || layout_job_number(dot + 1) < 0)
		return NULL;
	*array_id = alloc_copy(name, dot - name);
	return alloc_copy(dot + 1, strcspn(dot + 1, "."));
}

/* An entry of unknown type is taken for what its name says, and for both if it says nothing. */
static bool may_be_folder(const struct dirent64 *entry)
{
	return *entry->d_name != '.' &&
	       (entry->d_type == DT_DIR ||
		((entry->d_type == DT_UNKNOWN || entry->d_type == DT_LNK) &&
		 !ends_with(entry->d_name, PROFILE_EXTENSION)));
}

static void add_files(struct job_walk *walk, const struct walked_folder *folder, bool is_shard)
{
	array_each (entry, &folder->entries.names) {
		int type = (*entry)->d_type;

		if (*(*entry)->d_name == '.' ||
		    (type != DT_REG && type != DT_LNK && type != DT_UNKNOWN))
			continue;

		char *path = path_in(folder->path, (*entry)->d_name);

		array_push(&walk->files, {path, basename(path), is_shard, folder->is_exposed});
	}
}

static bool open_folder(struct walked_folder *folder, int above, const char *name, bool follows)
{
	folder->descriptor = openat(
		above, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC | (follows ? 0 : O_NOFOLLOW));
	return folder->descriptor >= 0 && folder_entries_read(&folder->entries, folder->descriptor);
}

static void read_shard(struct job_walk *walk, const struct walked_folder *above, const char *user,
		       const char *shard)
{
	AUTO_FREE char *name = user ? path_in(user, shard) : alloc_string(shard);
	AUTO_FREE char *path = path_in(above->path, name);
	CLEANUP(walked_folder_free)
	struct walked_folder folder = {.path = path, .is_exposed = above->is_exposed};

	if (open_folder(&folder, above->descriptor, name, !above->is_exposed))
		add_files(walk, &folder, true);
}

/* Reads the job's shard, and that of its array. Returns whether they have anything of the job. */
static bool read_shards(struct job_walk *walk, const struct walked_folder *above, const char *user)
{
	AUTO_FREE char *shard = layout_shard(walk->id->stem), *of_array = NULL;
	size_t first = walk->files.count;
	bool has_job = false;

	if (shard)
		read_shard(walk, above, user, shard);
	for (size_t i = first; i < walk->files.count; i++) {
		const char *name = walk->files.items[i].name;
		AUTO_FREE char *array_id = NULL, *own_id = job_walk_read_mark(name, &array_id);

		if (own_id && !of_array && !strcmp(own_id, walk->id->stem))
			of_array = layout_shard(array_id);
		has_job |= job_id_names(walk->id->stem, name);
	}
	if (shard && of_array && strcmp(of_array, shard) != 0)
		read_shard(walk, above, user, of_array);
	return has_job || of_array;
}

static void visit(struct job_walk *walk, struct walked_folder *folder);

static bool is_new(struct job_walk *walk, int descriptor)
{
	struct stat status;

	if (fstat(descriptor, &status))
		return false;
	array_each (seen, &walk->linked)
		if (seen->device == status.st_dev && seen->inode == status.st_ino)
			return false;
	array_push(&walk->linked, {status.st_dev, status.st_ino});
	return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): to MAX_DEPTH */
static void descend(struct job_walk *walk, const struct walked_folder *above,
		    const struct dirent64 *entry, bool has_shards_read)
{
	AUTO_FREE char *path = path_in(above->path, entry->d_name);
	CLEANUP(walked_folder_free)
	struct walked_folder folder = {
		-1, path, {0}, above->is_exposed, above->depth + 1, has_shards_read};

	if (folder.depth <= MAX_DEPTH &&
	    open_folder(&folder, above->descriptor, entry->d_name, !above->is_exposed) &&
	    (entry->d_type == DT_DIR || is_new(walk, folder.descriptor)))
		visit(walk, &folder);
}

static bool is_folder_of(const struct walked_folder *store, const char *name, uid_t user)
{
	struct stat status;

	return !fstatat(store->descriptor, name, &status, AT_SYMLINK_NOFOLLOW) &&
	       S_ISDIR(status.st_mode) && status.st_uid == user;
}

/* Returns whether the user has a folder. Under %u, the profiles lie in it and not in shards. */
/* NOLINTNEXTLINE(misc-no-recursion): to MAX_DEPTH */
static bool visit_user(struct job_walk *walk, const struct walked_folder *store, uid_t user)
{
	AUTO_FREE char *user_name = layout_user_name(user);
	bool has_folder = false;

	/* The folder of an account that was removed has a name that nothing else remembers. */
	for (int pass = 0; pass < (layout_job_number(user_name) == user ? 2 : 1) && !has_folder;
	     pass++)
		array_each (entry, &store->entries.names) {
			const char *name = (*entry)->d_name;

			if (!may_be_folder(*entry) ||
			    !(pass || layout_is_named_for_user(name, user_name, user)) ||
			    !is_folder_of(store, name, user))
				continue;
			has_folder = true;
			if (!read_shards(walk, store, name))
				descend(walk, store, *entry, true);
		}
	return has_folder;
}

/* Returns false if the marks cannot be relied on. */
/* NOLINTNEXTLINE(misc-no-recursion): to MAX_DEPTH */
static bool visit_marked_owners(struct job_walk *walk, const struct walked_folder *store)
{
	struct stat status;
	uid_t visited = -1;

	for (int slot = 0; slot < LAYOUT_OWNER_SLOTS && walk->id->number >= 0; slot++) {
		AUTO_FREE char *mark = layout_owner_mark(walk->id->stem, slot);

		if (fstatat(store->descriptor, mark, &status, AT_SYMLINK_NOFOLLOW) ||
		    status.st_uid == visited)
			continue;
		visited = status.st_uid;
		visit_user(walk, store, visited);
	}
	return visited != (uid_t)-1 ||
	       (!fstatat(store->descriptor, LAYOUT_OWNERS, &status, AT_SYMLINK_NOFOLLOW) &&
		layout_is_of_service(&status));
}

/* NOLINTNEXTLINE(misc-no-recursion): to MAX_DEPTH */
static void visit(struct job_walk *walk, struct walked_folder *folder)
{
	bool has_owners = false, has_shards = false, has_job_folder = false, has_folders = false;
	struct stat status;

	array_each (entry, &folder->entries.names) {
		const char *name = (*entry)->d_name;

		has_owners |= !strcmp(name, LAYOUT_OWNERS);
		has_folders |= may_be_folder(*entry);
		has_shards |= may_be_folder(*entry) && layout_is_shard(name);
		has_job_folder |= may_be_folder(*entry) && !strcmp(name, walk->id->stem);
	}

	bool is_shared = (!folder->is_exposed || has_owners) &&
			 !fstat(folder->descriptor, &status) && layout_is_shared(&status);

	folder->is_exposed |= is_shared;
	add_files(walk, folder, false);
	walk->met_store |= is_shared && has_owners;
	if (walk->is_shallow || !has_folders)
		return;
	/* Anyone can make a folder in a store, so one with the job's name proves nothing there. */
	if (is_shared && has_owners && !geteuid() && visit_marked_owners(walk, folder))
		return;
	if (is_shared && geteuid() && (has_owners || !has_job_folder) &&
	    (visit_user(walk, folder, geteuid()) || has_owners))
		return;
	has_job_folder &= !has_owners;
	if (has_shards && !folder->has_shards_read)
		read_shards(walk, folder, NULL);
	array_each (entry, &folder->entries.names) {
		const char *name = (*entry)->d_name;

		if (!may_be_folder(*entry) || layout_is_shard(name))
			continue;
		if (has_job_folder && !walk->enters_every_job &&
		    !name[strspn(name, "0123456789")] && strcmp(name, walk->id->stem) != 0)
			walk->left_jobs_out = true;
		else
			descend(walk, folder, *entry, false);
	}
}

bool job_walk_run(struct job_walk *walk, const char *path, struct error *error)
{
	CLEANUP(walked_folder_free) struct walked_folder folder = {.path = path};

	if (open_folder(&folder, AT_FDCWD, path, true)) {
		visit(walk, &folder);
		return true;
	}
	error_system(error, "cannot read '%s'", path);
	return error_remedy(error, "Name a profile, a fingerprint, or a folder of them.");
}

void job_walk_free(struct job_walk *walk)
{
	array_each (file, &walk->files)
		free(file->path);
	array_free(&walk->files);
	array_free(&walk->linked);
}
