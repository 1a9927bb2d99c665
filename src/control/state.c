#include "control/state.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/file.h"

/* One second in all, which lets a previous run finish restoring its limits. */
#define LOCK_TRIES 100
#define LOCK_PAUSE_US 10000

static bool take_lock(struct control_state *state, struct error *error)
{
	AUTO_FREE char *path = alloc_printf("%s/lock", state->folder);

	state->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	for (int tries = 0; state->lock >= 0 && tries < LOCK_TRIES; tries++) {
		if (!flock(state->lock, LOCK_EX | LOCK_NB))
			return true;
		usleep(LOCK_PAUSE_US);
	}
	if (state->lock < 0) {
		error_system(error, "cannot write in the state folder '%s'", state->folder);
		return error_remedy(error, "Name another folder with --state.");
	}
	error_set(error, "another whorl is using the state folder '%s'", state->folder);
	return error_remedy(error, "Stop that process, or name another folder with --state.");
}

bool state_open(struct control_state *state, const char *folder, struct error *error)
{
	mode_t mask = umask(022);
	bool is_made = file_make_folders(folder);
	struct stat status;

	umask(mask);
	*state = (struct control_state){.lock = -1};
	if (!is_made || !(state->folder = realpath(folder, NULL)) || stat(state->folder, &status)) {
		error_system(error, "cannot create the state folder '%s'", folder);
		return error_remedy(error, "Name another folder with --state.");
	}
	if (status.st_uid != geteuid() || status.st_mode & (S_IWGRP | S_IWOTH)) {
		error_set(error,
			  "the state folder '%s' is unsafe, because other users can write in it",
			  folder);
		return error_remedy(error, "Name a new folder with --state.");
	}
	return take_lock(state, error);
}

void state_close(struct control_state *state)
{
	if (state->folder)
		close_descriptor(&state->lock);
	free(state->folder);
}

json_t *state_load(const struct control_state *state, const char *name, struct error *error)
{
	AUTO_FREE char *path =
		state->folder ? alloc_printf("%s/%s.json", state->folder, name) : NULL;

	if (!path || (access(path, F_OK) && errno == ENOENT))
		return json_object();

	AUTO_JSON json_t *file = json_load_file(path, 0, NULL);

	if (json_number_value(json_object_get(file, "schema")) == STATE_SCHEMA &&
	    json_is_object(json_object_get(file, name)))
		return json_incref(json_object_get(file, name));
	error_set(error, "'%s' is damaged, or was written by a newer version of whorl", path);
	error_remedy(error, "Use that version, or clean up what the file lists yourself and then "
			    "move the file away.");
	return NULL;
}

bool state_save(const struct control_state *state, const char *name, json_t *object,
		struct error *error)
{
	if (!state->folder)
		return true;

	AUTO_JSON json_t *file = json_pack("{s:i, s:O}", "schema", STATE_SCHEMA, name, object);
	AUTO_FREE char *path = alloc_printf("%s/%s.json", state->folder, name),
		       *text = alloc_checked(json_dumps(file, JSON_INDENT(1)));

	return file_replace(path, text) || error_system(error, "cannot write '%s'", path);
}

unsigned state_id(const struct control_state *state)
{
	return state->folder ? crc32(0, (const Bytef *)state->folder, strlen(state->folder)) : 0;
}
