#include "control/last_write.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* Records have a fixed size, so one write replaces the last and works on a full disk. */
#define RECORD_BYTES 1024

static char *path_of(const struct control_state *state, json_int_t inode, const char *file)
{
	return alloc_printf("%s/written-%" JSON_INTEGER_FORMAT "-%s.json", state->folder, inode,
			    file);
}

void last_write_save(const struct control_state *state, json_int_t inode, const char *file,
		     const char *before, const char *after)
{
	AUTO_FREE char *path = path_of(state, inode, file);
	AUTO_JSON json_t *record =
		json_pack("{s:i, s:[s, s]}", "schema", STATE_SCHEMA, "written", before, after);
	AUTO_CLOSE int descriptor = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
	char text[RECORD_BYTES];
	size_t size = json_dumpb(record, text, sizeof(text), 0);
	bool fits = size && size <= sizeof(text);

	if (fits)
		memset(text + size, ' ', sizeof(text) - size);
	if (!fits || write(descriptor, text, sizeof(text)) != sizeof(text))
		unlink(path);
}

bool last_write_differs(const struct control_state *state, json_int_t inode, const char *file,
			const char *value)
{
	AUTO_FREE char *path = path_of(state, inode, file);
	AUTO_JSON json_t *record = json_load_file(path, 0, NULL);
	json_t *written;
	size_t index;

	json_array_foreach (json_object_get(record, "written"), index, written)
		if (!strcmp(value, json_string_value(written) ?: ""))
			return false;
	return index > 0;
}

void last_write_forget(const struct control_state *state, json_int_t inode, const char *file)
{
	AUTO_FREE char *path = path_of(state, inode, file);

	unlink(path);
}
