#include "control/originals.h"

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

/* A runtime leaves cgroups of its own below the job's. */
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

static json_int_t recorded_inode(const json_t *entry)
{
	return json_integer_value(json_object_get(entry, "inode"));
}

/* A cgroup that was made anew under the old name has limits of its own. */
static bool undo(const struct originals *originals, const char *path, const json_t *entry)
{
	const char *directory = json_text_at(entry, "directory") ?: "",
		   *value = json_text_at(entry, "value"), *file = basename(path);

	if (strcmp(json_text_at(entry, "boot") ?: "", originals->boot) != 0 ||
	    inode_of(directory) != recorded_inode(entry))
		return true;
	if (!value)
		return remove_if_idle(directory);

	AUTO_FREE char *now = setting_read(directory, file);

	if (now && last_write_differs(originals->state, recorded_inode(entry), file, now)) {
		decision_log(directory, "leave", NULL, "%s stays '%s', as someone else set it",
			     file, now);
		return true;
	}
	if (!file_set(value, "%s", path)) {
		decision_log(directory, "error", NULL, "cannot set %s back to '%s': %s", file,
			     value, strerror(errno));
		return false;
	}
	decision_log(directory, "restore", NULL, "%s is '%s' again", file, value);
	return true;
}

/* The last change is undone first. A NULL directory stands for all. */
void originals_restore(struct originals *originals, const char *directory)
{
	AUTO_JSON json_t *paths = json_array(), *undone = json_object();
	const char *path;
	json_t *entry;

	json_object_foreach (originals->entries, path, entry)
		if (!directory || !strcmp(directory, json_text_at(entry, "directory") ?: ""))
			json_array_append_new(paths, json_string(path));
	for (size_t i = json_array_size(paths); i--;) {
		path = json_string_value(json_array_get(paths, i));
		entry = json_object_get(originals->entries, path);
		if (undo(originals, path, entry)) {
			json_object_set(undone, path, entry);
			json_object_del(originals->entries, path);
		}
	}
	/* An original that is on record without its last write would be restored regardless. */
	if (json_object_size(undone) &&
	    state_save(originals->state, STATE_NAME, originals->entries, &(struct error){0}))
		json_object_foreach (undone, path, entry)
			last_write_forget(originals->state, recorded_inode(entry), basename(path));
}

static bool restore_from_file(struct originals *originals, struct error *error)
{
	json_decref(originals->entries);
	originals->entries = state_load(originals->state, STATE_NAME, error);
	originals_restore(originals, NULL);
	return originals->entries;
}

/* It holds the state's lock too, so that no successor starts before it is done. */
__attribute__((noreturn)) static void guard(struct originals *originals, int lifeline)
{
	sigset_t all;
	char nothing;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	setsid();
	prctl(PR_SET_NAME, "whorl-guardian");
	if (!read(lifeline, &nothing, 1))
		restore_from_file(originals, &(struct error){0});
	_exit(0);
}

bool originals_open(struct originals *originals, const struct state *state, struct error *error)
{
	int ends[2];

	*originals = (struct originals){state, .boot = file_text("/proc/sys/kernel/random/boot_id")
							       ?: alloc_string("")};
	if (!state->folder)
		return true;
	if (!restore_from_file(originals, error))
		return false;
	if (pipe2(ends, O_CLOEXEC) || (originals->guardian = fork()) < 0)
		return error_system(error, "cannot start a process to restore the limits");
	close(ends[!originals->guardian]);
	if (!originals->guardian)
		guard(originals, ends[0]);
	originals->lifeline = ends[1];
	return true;
}

bool originals_close(struct originals *originals, struct error *error)
{
	originals_restore(originals, NULL);
	if (originals->guardian > 0) {
		kill(originals->guardian, SIGKILL);
		waitpid(originals->guardian, NULL, 0);
		close(originals->lifeline);
	}

	size_t left = json_object_size(originals->entries);

	json_decref(originals->entries);
	free(originals->boot);
	if (!left)
		return true;
	error_set(error, "%zu of the original limits could not be restored", left);
	return error_remedy(error,
			    "They are in %s/" STATE_NAME ".json, and the next start tries again.",
			    originals->state->folder);
}

static bool record(struct originals *originals, const char *path, const char *directory,
		   const char *value, struct error *error)
{
	AUTO_JSON json_t *earlier = json_incref(json_object_get(originals->entries, path));

	if (json_object_set_new(originals->entries, path,
				json_pack("{s:s, s:I, s:s, s:s?}", "directory", directory, "inode",
					  inode_of(directory), "boot", originals->boot, "value",
					  value)))
		return error_set(error, "cannot record %s: its name is not UTF-8", path);
	if (state_save(originals->state, STATE_NAME, originals->entries, error))
		return true;
	if (earlier)
		json_object_set(originals->entries, path, earlier);
	else
		json_object_del(originals->entries, path);
	return false;
}

bool originals_is_overwritten(const struct originals *originals, struct setting setting)
{
	AUTO_FREE char *now = originals->entries && setting.directory
				      ? setting_read(setting.directory, setting.file)
				      : NULL;

	return now &&
	       last_write_differs(originals->state, inode_of(setting.directory), setting.file, now);
}

static bool write_over(const struct state *state, const struct setting *setting, const char *now,
		       const char *path, struct error *error)
{
	AUTO_FREE char *next = setting_result(setting, now);
	json_int_t inode = inode_of(setting->directory);

	last_write_save(state, inode, setting->file, now, next);

	bool is_set = file_set(setting->text, "%s", path) ||
		      error_system(error, "cannot change %s", path);

	last_write_save(state, inode, setting->file, is_set ? next : now, is_set ? next : now);
	return is_set;
}

static bool take_over(struct originals *originals, const struct setting *setting, const char *now,
		      const char *path, struct error *error)
{
	if (access(path, W_OK))
		return error_system(error, "cannot change %s", path);
	return record(originals, path, setting->directory, now, error);
}

enum change_outcome originals_change(struct originals *originals, struct setting setting,
				     enum first_limit first_limit, struct error *error)
{
	if (!originals->entries || !setting.directory)
		return CHANGE_MADE;

	AUTO_FREE char *path = alloc_printf("%s/%s", setting.directory, setting.file),
		       *now = setting_read(setting.directory, setting.file);
	const json_t *entry = json_object_get(originals->entries, path);

	if (!now) {
		error_system(error, "cannot read %s", path);
		return CHANGE_FAILED;
	}
	if (!entry ||
	    last_write_differs(originals->state, recorded_inode(entry), setting.file, now)) {
		/* A service manager writes the configured limit again when it is reloaded. */
		bool is_handed_over = entry ? !strcmp(now, json_text_at(entry, "value") ?: "")
					    : first_limit == FIRST_LIMIT_REPLACED;

		if (!is_handed_over && !setting_is_lifted(setting.directory, setting.file, now))
			return CHANGE_YIELDED;
		if (!take_over(originals, &setting, now, path, error))
			return CHANGE_FAILED;
	}
	return write_over(originals->state, &setting, now, path, error) ? CHANGE_MADE
									: CHANGE_FAILED;
}

bool originals_note_made(struct originals *originals, const char *directory, struct error *error)
{
	return !originals->entries || json_object_get(originals->entries, directory) ||
	       record(originals, directory, directory, NULL, error);
}
