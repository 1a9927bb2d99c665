#include "deploy/files/place.h"

#include <fnmatch.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

enum place_kind place_kind(const char *place)
{
	static const struct {
		const char *pattern;
		enum place_kind kind;
	} forms[] = {
		{"https://*.git", PLACE_GIT}, {"https://?*", PLACE_HTTPS},
		{"http://?*", PLACE_HTTP},    {"scp://[!-]*", PLACE_SCP},
		{"rsync://?*", PLACE_RSYNC},
	};

	for (size_t i = 0; i < COUNT_OF(forms); i++)
		if (!fnmatch(forms[i].pattern, place, FNM_CASEFOLD))
			return forms[i].kind;

	const char *sign = place + strcspn(place, "/:");

	/* HOST:PATH, by the rule of scp and rsync. */
	if (*sign != ':' || sign == place)
		return PLACE_LOCAL;
	return text_starts_with(sign, "://") || *place == '-' ? PLACE_UNKNOWN : PLACE_RSYNC;
}

const char *place_tool(enum place_kind kind)
{
	static const char *const tools[PLACE_UNKNOWN + 1] = {[PLACE_LOCAL] = "cp",
							     [PLACE_GIT] = "git",
							     [PLACE_SCP] = "scp",
							     [PLACE_RSYNC] = "rsync"};

	return tools[kind] ?: "curl";
}

char *place_name(const char *place)
{
	enum place_kind kind = place_kind(place);
	const char *end =
		place + (kind == PLACE_HTTPS || kind == PLACE_HTTP
				 ? strcspn(place, "?#")
				 : strlen(place) - (kind == PLACE_GIT ? strlen(".git") : 0));

	while (end > place && end[-1] == '/')
		end--;

	const char *start = end;

	while (start > place && start[-1] != '/' && (kind == PLACE_LOCAL || start[-1] != ':'))
		start--;
	return alloc_copy(start, end - start);
}

bool place_is_inside(const char *path)
{
	AUTO_FREE char *framed = alloc_printf("/%s/", path);

	return *path && *path != '/' && !strstr(framed, "/../");
}

bool place_is_in_registry(const char *image)
{
	return place_kind(image) == PLACE_UNKNOWN && *image != '-';
}
