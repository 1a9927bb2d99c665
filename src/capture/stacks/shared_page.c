#include "capture/stacks/shared_page.h"

#include <stdio.h>
#include <string.h>

#include "base/hash.h"

#define ENOUGH_VOTES 8
#define MOST_VOTES 32
/* Each reads the process's list of mappings, which may be long. */
#define MOST_LOOKUPS 8
/* Some drivers keep tags in an offset's top bits, and a profile cannot hold such a number. */
#define MAX_OFFSET (1ULL << 56)

/* A line is "START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH". */
static void look_up(struct shared_page *page, pid_t pid)
{
	AUTO_FREE char *path = alloc_printf("/proc/%d/maps", pid), *line = NULL;
	AUTO_FCLOSE FILE *stream = fopen(path, "re");
	uint64_t address = page->number * SAMPLED_PAGE_BYTES;

	for (size_t size = 0; stream && getline(&line, &size, stream) > 0;) {
		char *rest;
		uint64_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);

		if (address >= end)
			continue;
		if (address < start || strncmp(rest, " rw-s ", 6) != 0)
			return;
		page->offset = strtoull(rest + 6, &rest, 16) + address - start;
		if (page->offset > MAX_OFFSET)
			return;
		page->file = strtoull(rest, &rest, 16);
		page->file = hash_number(page->file << 32, strtoull(rest + 1, &rest, 16));
		page->file = hash_number(page->file, strtoull(rest, NULL, 10)) >> 16 | 1;
		return;
	}
}

void shared_page_place(struct shared_page *page, pid_t pid, struct profile_store *store)
{
	uint64_t number = store->address / SAMPLED_PAGE_BYTES;

	if (store->kind < STORE_UPDATE)
		return;
	if (number != page->number && page->votes-- > 0)
		return;
	if (number != page->number)
		*page = (struct shared_page){.number = number, .lookups = page->lookups};
	page->votes += page->votes < MOST_VOTES;
	if (!page->is_known && page->votes >= ENOUGH_VOTES && page->lookups < MOST_LOOKUPS) {
		page->is_known = true;
		page->lookups++;
		look_up(page, pid);
	}
	if (!page->file)
		return;
	store->file = page->file;
	store->address = page->offset + store->address % SAMPLED_PAGE_BYTES;
}
