#include "store/entries.h"

#include <string.h>
#include <sys/param.h>

/* Room for about 40,000 profiles. Pages that the kernel does not fill cost nothing. */
#define FIRST_READ_BYTES (2 << 20)
#define MAX_READ_BYTES (256 << 20)

bool folder_entries_read(struct folder_entries *entries, int folder)
{
	size_t size = 0, capacity = 0;
	ssize_t got;

	*entries = (struct folder_entries){0};
	do {
		if (capacity - size < FIRST_READ_BYTES / 2) {
			capacity += MIN(MAX(4 * capacity, FIRST_READ_BYTES), MAX_READ_BYTES);
			entries->bytes = alloc_resize(entries->bytes, capacity, 1);
		}
		got = getdents64(folder, entries->bytes + size, capacity - size);
		size += MAX(got, 0);
	} while (got > 0);
	if (got < 0)
		return false;
	entries->bytes = alloc_resize(entries->bytes, size + sizeof(struct dirent64), 1);
	for (size_t at = 0; at < size;) {
		struct dirent64 *entry = (void *)(entries->bytes + at);

		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			array_push(&entries->names, {entry});
		at += entry->d_reclen;
	}
	return true;
}

void folder_entries_free(struct folder_entries *entries)
{
	array_free(&entries->names);
	free(TAKE(entries->bytes));
}
