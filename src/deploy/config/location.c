#include "deploy/config/location.h"

#include <fnmatch.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

enum location_kind location_kind(const char *location)
{
	static const struct {
		const char *pattern;
		enum location_kind kind;
	} forms[] = {
		{"https://*.git", LOCATION_GIT}, {"https://?*", LOCATION_HTTPS},
		{"http://?*", LOCATION_HTTP},	 {"scp://[!-]*", LOCATION_SCP},
		{"rsync://?*", LOCATION_RSYNC},
	};

	for (size_t i = 0; i < COUNT_OF(forms); i++)
		if (!fnmatch(forms[i].pattern, location, FNM_CASEFOLD))
			return forms[i].kind;

	const char *sign = location + strcspn(location, "/:");

	/* HOST:PATH, by the rule of scp and rsync. */
	if (*sign != ':' || sign == location)
		return LOCATION_LOCAL;
	return text_starts_with(sign, "://") || *location == '-' ? LOCATION_UNKNOWN
								 : LOCATION_RSYNC;
}

const char *location_tool(enum location_kind kind)
{
	static const char *const tools[LOCATION_UNKNOWN + 1] = {[LOCATION_LOCAL] = "cp",
								[LOCATION_GIT] = "git",
								[LOCATION_SCP] = "scp",
								[LOCATION_RSYNC] = "rsync"};

	return tools[kind] ?: "curl";
}

char *location_name(const char *location)
{
	enum location_kind kind = location_kind(location);
	const char *end =
		location +
		(kind == LOCATION_HTTPS || kind == LOCATION_HTTP
			 ? strcspn(location, "?#")
			 : strlen(location) - (kind == LOCATION_GIT ? strlen(".git") : 0));

	while (end > location && end[-1] == '/')
		end--;

	const char *start = end;

	while (start > location && start[-1] != '/' && (kind == LOCATION_LOCAL || start[-1] != ':'))
		start--;
	return alloc_copy(start, end - start);
}

bool location_is_inside(const char *path)
{
	AUTO_FREE char *framed = alloc_printf("/%s/", path);

	return *path && *path != '/' && !strstr(framed, "/../");
}

bool location_is_in_registry(const char *image)
{
	return location_kind(image) == LOCATION_UNKNOWN && *image != '-';
}
