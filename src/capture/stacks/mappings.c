#include "capture/stacks/mappings.h"

#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "host/process.h"

static char *skip_field(char *text)
{
	text += strcspn(text, " ");
	return text + strspn(text, " ");
}

/* A line is: start-end permissions offset device inode path. */
void mappings_parse(struct mappings *mappings, char *text)
{
	for (char *line; (line = strsep(&text, "\n"));) {
		char *permissions = skip_field(line), *rest;
		struct mapping mapping = {0};

		if (strlen(permissions) < 4 || permissions[2] != 'x')
			continue;
		mapping.start = strtoull(line, &rest, 16);
		mapping.end = strtoull(rest + 1, NULL, 16);
		mapping.file_offset = strtoull(skip_field(permissions), NULL, 16);
		rest = skip_field(skip_field(skip_field(permissions)));
		mapping.inode = strtoull(rest, NULL, 10);
		rest = skip_field(rest);
		process_trim_deleted(rest);
		mapping.path = alloc_string(*rest ? rest : "[generated code]");
		array_push(&mappings->list, mapping);
	}
}

static int compare_address(const void *address, const void *item)
{
	const struct mapping *mapping = item;

	return *(const uint64_t *)address < mapping->start
		       ? -1
		       : *(const uint64_t *)address >= mapping->end;
}

static struct mapping *find_in(const mapping_list *list, uint64_t address)
{
	return list->count ? bsearch(&address, list->items, list->count, sizeof(struct mapping),
				     compare_address)
			   : NULL;
}

static void free_list(mapping_list *list)
{
	array_each (mapping, list)
		free(mapping->path);
	array_free(list);
}

static void replace_list(struct mappings *mappings, char *text)
{
	mapping_list before = mappings->list;

	free_list(&mappings->closed);
	mappings->list = (mapping_list){0};
	mappings_parse(mappings, text);
	array_each (mapping, &before)
		if (!find_in(&mappings->list, mapping->start)) {
			array_push(&mappings->closed, *mapping);
			mapping->path = NULL;
		}
	free_list(&before);
}

void mappings_read(struct mappings *mappings, pid_t pid)
{
	AUTO_FREE char *text = file_text("/proc/%d/maps", pid);

	if (text && *text)
		replace_list(mappings, text);
	mappings->read_ns = clock_now_ns();
	mappings->first_read_ns = mappings->first_read_ns ?: mappings->read_ns;
}

struct mapping *mappings_find(const struct mappings *mappings, uint64_t address, int64_t time_ns)
{
	struct mapping *mapping = find_in(&mappings->list, address);

	return mapping || time_ns > mappings->read_ns ? mapping
						      : find_in(&mappings->closed, address);
}

void mappings_free(struct mappings *mappings)
{
	free_list(&mappings->list);
	free_list(&mappings->closed);
}
