#include "control/undo.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "control/decision.h"
#include "control/last_write.h"

#define STATE_NAME "originals"
#define MOST_OPEN_FOLDERS 16

static json_int_t inode_of(const char *directory)
{
	struct stat status;

	return stat(directory, &status) ? 0 : status.st_ino;
}

static int remove_if_folder(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status;
	(void)walk;
	if (type == FTW_DP)
		rmdir(path);
	return 0;
}

/* A container runtime may leave empty cgroups of its own below the job's. */
static bool remove_if_idle(const char *directory)
{
	pid_list pids = {0};

	if (!rmdir(directory) || errno == ENOENT)
		return true;
	if (errno != EBUSY)
		return false;
	if (cgroup_pids(directory, &pids, &(struct error){0}) && !pids.count)
		nftw(directory, remove_if_folder, MOST_OPEN_FOLDERS,
		     FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
	array_free(&pids);
	return true;
}

static void entry_free(struct undo_entry *entry)
{
	free(entry->path);
	free(entry->directory);
	free(entry->boot_id);
	free(entry->value);
}

static void entries_free(undo_entry_list *entries)
{
	array_each (entry, entries)
		entry_free(entry);
	array_free(entries);
}

static struct undo_entry *find_entry(const struct undo_log *undo, const char *path)
{
	array_each (entry, &undo->entries)
		if (!strcmp(entry->path, path))
			return entry;
	return NULL;
}

static bool load(struct undo_log *undo, struct error *error)
{
	AUTO_JSON json_t *saved = state_load(undo->state, STATE_NAME, error);
	const char *path;
	json_t *row;

	entries_free(&undo->entries);
	json_object_foreach (saved, path, row) {
		const char *directory = "", *boot_id = "";
		json_int_t inode = 0;
		json_t *value = NULL;

		json_unpack(row, "{s?s, s?I, s?s, s?o}", "directory", &directory, "inode", &inode,
			    "boot", &boot_id, "value", &value);
		array_push(&undo->entries,
			   {alloc_string(path), alloc_string(directory), alloc_string(boot_id),
			    inode, alloc_string(json_string_value(value))});
	}
	return saved;
}

static bool save(const struct undo_log *undo, struct error *error)
{
	AUTO_JSON json_t *saved = json_object();

	array_each (entry, &undo->entries)
		if (json_object_set_new(saved, entry->path,
					json_pack("{s:s, s:I, s:s, s:s?}", "directory",
						  entry->directory, "inode", entry->inode, "boot",
						  entry->boot_id, "value", entry->value)))
			return error_set(error, "cannot record %s: its name is not UTF-8",
					 entry->path);
	return state_save(undo->state, STATE_NAME, saved, error);
}

/* Returns whether the entry can be forgotten. */
static bool revert(const struct undo_log *undo, const struct undo_entry *entry)
{
	const char *directory = entry->directory, *file = basename(entry->path);

	/* A cgroup that was recreated under the same name is not the one that whorl changed. */
	if (strcmp(entry->boot_id, undo->boot_id) != 0 || inode_of(directory) != entry->inode)
		return true;
	if (!entry->value)
		return remove_if_idle(directory);

	AUTO_FREE char *now = setting_read(directory, file);

	if (now && last_write_differs(undo->state, entry->inode, file, now)) {
		decision_log(undo->context, directory, "leave", NULL,
			     "%s is left at '%s', because someone else set it", file, now);
		return true;
	}
	if (!file_set(entry->value, "%s", entry->path)) {
		decision_log(undo->context, directory, "error", NULL,
			     "cannot restore %s to '%s': %s", file, entry->value, strerror(errno));
		return false;
	}
	decision_log(undo->context, directory, "restore", NULL, "%s is restored to '%s'", file,
		     entry->value);
	return true;
}

void undo_restore(struct undo_log *undo, const char *directory)
{
	CLEANUP(entries_free) undo_entry_list reverted = {0};

	for (size_t i = undo->entries.count; i--;) {
		struct undo_entry *entry = &undo->entries.items[i];

		if ((directory && strcmp(directory, entry->directory) != 0) || !revert(undo, entry))
			continue;
		array_push(&reverted, *entry);
		memmove(entry, entry + 1, (--undo->entries.count - i) * sizeof(*entry));
	}
	/* Save first: an entry without its last write would be restored over anyone's value. */
	if (reverted.count && save(undo, &(struct error){0}))
		array_each (entry, &reverted)
			last_write_forget(undo->state, entry->inode, basename(entry->path));
}

static bool restore_from_file(struct undo_log *undo, struct error *error)
{
	if (!load(undo, error))
		return false;
	undo_restore(undo, NULL);
	return true;
}

/* The guardian inherits the lock on the state folder, so no new run starts until it is done. */
__attribute__((noreturn)) static void guard(struct undo_log *undo, int guardian_pipe)
{
	sigset_t all;
	char nothing;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	setsid();
	prctl(PR_SET_NAME, "whorl-guardian");
	if (!read(guardian_pipe, &nothing, 1))
		restore_from_file(undo, &(struct error){0});
	_exit(0);
}

bool undo_open(struct undo_log *undo, struct control_context *context,
	       const struct control_state *state, struct error *error)
{
	int ends[2];

	*undo = (struct undo_log){context, state,
				  .boot_id = file_text("/proc/sys/kernel/random/boot_id")
						     ?: alloc_string("")};
	if (!state->folder)
		return true;
	if (!restore_from_file(undo, error))
		return false;
	if (pipe2(ends, O_CLOEXEC) || (undo->guardian = fork()) < 0)
		return error_system(error, "cannot start a process to restore the limits");
	close(ends[!undo->guardian]);
	if (!undo->guardian)
		guard(undo, ends[0]);
	undo->guardian_pipe = ends[1];
	return true;
}

bool undo_close(struct undo_log *undo, struct error *error)
{
	undo_restore(undo, NULL);
	if (undo->guardian > 0) {
		kill(undo->guardian, SIGKILL);
		waitpid(undo->guardian, NULL, 0);
		close(undo->guardian_pipe);
	}

	size_t left = undo->entries.count;

	entries_free(&undo->entries);
	free(undo->boot_id);
	if (!left)
		return true;
	error_set(error, "%zu of the original limits could not be restored", left);
	return error_remedy(error,
			    "They are listed in %s/" STATE_NAME
			    ".json, and whorl will try again at its next start.",
			    undo->state->folder);
}

/* If the log cannot be saved, it stays as it was. */
static bool record(struct undo_log *undo, const char *path, const char *directory,
		   const char *value, struct error *error)
{
	struct undo_entry *entry = find_entry(undo, path) ?: array_push(&undo->entries, {0});
	struct undo_entry earlier = *entry;

	*entry = (struct undo_entry){alloc_string(path), alloc_string(directory),
				     alloc_string(undo->boot_id), inode_of(directory),
				     alloc_string(value)};
	if (save(undo, error)) {
		entry_free(&earlier);
		return true;
	}
	entry_free(entry);
	*entry = earlier;
	undo->entries.count -= !earlier.path;
	return false;
}

bool undo_is_overwritten(const struct undo_log *undo, struct setting setting)
{
	AUTO_FREE char *now = undo_is_active(undo) && setting.directory
				      ? setting_read(setting.directory, setting.file)
				      : NULL;

	return now &&
	       last_write_differs(undo->state, inode_of(setting.directory), setting.file, now);
}

static bool write_over(const struct control_state *state, const struct setting *setting,
		       const char *now, const char *path, struct error *error)
{
	AUTO_FREE char *next = setting_expected_readback(setting, now);
	json_int_t inode = inode_of(setting->directory);

	last_write_save(state, inode, setting->file, now, next);

	bool is_set = file_set(setting->text, "%s", path) ||
		      error_system(error, "cannot change %s", path);

	last_write_save(state, inode, setting->file, is_set ? next : now, is_set ? next : now);
	return is_set;
}

static bool take_over(struct undo_log *undo, const struct setting *setting, const char *now,
		      const char *path, struct error *error)
{
	if (access(path, W_OK))
		return error_system(error, "cannot change %s", path);
	return record(undo, path, setting->directory, now, error);
}

enum change_outcome undo_change(struct undo_log *undo, struct setting setting,
				enum existing_limit existing_limit, struct error *error)
{
	if (!undo_is_active(undo) || !setting.directory)
		return CHANGE_MADE;

	AUTO_FREE char *path = alloc_printf("%s/%s", setting.directory, setting.file),
		       *now = setting_read(setting.directory, setting.file);
	const struct undo_entry *entry = find_entry(undo, path);

	if (!now) {
		error_system(error, "cannot read %s", path);
		return CHANGE_FAILED;
	}
	if (!entry || last_write_differs(undo->state, entry->inode, setting.file, now)) {
		/* systemd writes the original limit again when it is reloaded. */
		bool is_handed_over = entry ? !strcmp(now, entry->value ?: "")
					    : existing_limit == EXISTING_LIMIT_REPLACED;

		if (!is_handed_over && !setting_is_unlimited(setting.directory, setting.file, now))
			return CHANGE_YIELDED;
		if (!take_over(undo, &setting, now, path, error))
			return CHANGE_FAILED;
	}
	return write_over(undo->state, &setting, now, path, error) ? CHANGE_MADE : CHANGE_FAILED;
}

bool undo_add_directory(struct undo_log *undo, const char *directory, struct error *error)
{
	return !undo_is_active(undo) || find_entry(undo, directory) ||
	       record(undo, directory, directory, NULL, error);
}
