#include "model/hosts.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

#define MAX_NAMES 200000
#define MAX_NAME_BYTES 255

static bool matches_range(const char *pattern, const char *node)
{
	size_t before = strcspn(pattern, "[");
	const char *ranges = pattern + before;
	char *rest, *end;

	if (!*ranges || strncasecmp(pattern, node, before) != 0 ||
	    !isdigit((unsigned char)node[before]))
		return false;

	unsigned long number = strtoul(node + before, &rest, 10);
	bool is_within = false;

	do {
		unsigned long first = strtoul(ranges + 1, &end, 10);
		unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : first;

		is_within |= first <= number && number <= last;
		ranges = end;
	} while (*ranges == ',');
	return is_within && *ranges == ']' &&
	       (matches_range(ranges + 1, rest) || !fnmatch(ranges + 1, rest, FNM_CASEFOLD));
}

static bool matches(const char *pattern, const char *node)
{
	return matches_range(pattern, node) || !fnmatch(pattern, node, FNM_CASEFOLD);
}

bool hosts_match(const char *pattern, const char *node)
{
	AUTO_FREE char *short_name = alloc_copy(node, strcspn(node, "."));
	AUTO_FREE char *list = alloc_string(pattern);
	char *item = list;

	/* A comma outside brackets starts another pattern. */
	for (char *place = list, *bracket = NULL; *place; place++) {
		bracket = *place == '[' ? place : *place == ']' ? NULL : bracket;
		if (*place != ',' || bracket)
			continue;
		*place = '\0';
		if (matches(item, node) || matches(item, short_name))
			return true;
		item = place + 1 + (place[1] == ' ');
	}
	return matches(item, node) || matches(item, short_name);
}

/* `rest` is what is left of one item, up to a comma or the end. */
static bool expand(const char *start, const char *rest, FILE *names, size_t *count)
{
	int length = strcspn(rest, "[,");
	char *end = (char *)rest + length;

	if (strlen(start) + length > MAX_NAME_BYTES)
		return false;
	if (*end != '[')
		return fprintf(names, "%s%.*s%c", start, length, rest, '\0') > 1 &&
		       ++*count <= MAX_NAMES;

	const char *after = strchr(end, ']');

	do {
		int width = strspn(end + 1, "0123456789");
		unsigned long first = strtoul(end + 1, &end, 10);
		unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : first;

		if (!after || !width || last < first)
			return false;
		for (unsigned long number = first; number <= last; number++) {
			AUTO_FREE char *longer =
				alloc_printf("%s%.*s%0*lu", start, length, rest, width, number);

			if (!expand(longer, after + 1, names, count))
				return false;
		}
	} while (*end == ',');
	return end == after;
}

bool hosts_expand(const char *list, struct words *names)
{
	FILE *stream = alloc_checked(open_memstream(&names->bytes, &names->size));
	size_t count = 0;
	bool is_sound = expand("", list, stream, &count), is_in_brackets = false;

	for (; *list && is_sound; list++) {
		is_in_brackets = *list == '[' || (is_in_brackets && *list != ']');
		if (*list == ',' && !is_in_brackets)
			is_sound = expand("", list + 1, stream, &count);
	}
	fclose(stream);
	return is_sound;
}
