#include "model/heap_options.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

#define VARIABLES                                                                                  \
	NAME_LIST("_JAVA_OPTIONS=", "JAVA_TOOL_OPTIONS=", "JDK_JAVA_OPTIONS=", "NODE_OPTIONS=")
#define HEAP_OPTIONS                                                                               \
	NAME_LIST("-Xm[nsx][0-9]*", "-XX:MaxHeapSize=*", "-XX:MaxNewSize=*",                       \
		  "--max[-_]old[-_]space[-_]size=*", "--max[-_]semi[-_]space[-_]size=*")

char *heap_options_of(const char *variable)
{
	if (!text_starts_with_any(variable, VARIABLES))
		return NULL;

	AUTO_FREE char *copy = alloc_string(variable);
	char *rest = copy, *kept;
	const char *gap = "";
	bool has_others = false;
	size_t size;
	FILE *stream = alloc_checked(open_memstream(&kept, &size));

	fprintf(stream, "%s=", strsep(&rest, "="));
	while (rest) {
		const char *option = strsep(&rest, " \t\n");

		if (text_matches_any(option, HEAP_OPTIONS)) {
			fprintf(stream, "%s%s", gap, option);
			gap = " ";
		} else {
			has_others |= *option != '\0';
		}
	}
	if (has_others)
		fprintf(stream, "%s" OTHER_OPTIONS, gap);
	fclose(stream);
	return kept;
}
