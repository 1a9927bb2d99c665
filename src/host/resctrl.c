#include "host/resctrl.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"

/* A mask must be one run of bits. The lowest are taken, as devices share the highest. */
static void put_ways(FILE *stream, const char *root, const char *resource, uint64_t mask,
		     double share)
{
	uint64_t smallest = 1;
	int first = mask ? __builtin_ctzll(mask) : 0;
	int ways = mask >> first == UINT64_MAX ? 63 : __builtin_ctzll(~(mask >> first));

	file_number(&smallest, "%s" RESCTRL_FOLDER "/info/%s/min_cbm_bits", root, resource);
	ways = fmin(ways, fmax(round(ways * share), fmax(smallest, 1)));
	fprintf(stream, "%" PRIx64, ((UINT64_C(1) << ways) - 1) << first);
}

/* It is in per cent on Intel's processors, and in eighths of a GB/s on AMD's. */
static void put_bandwidth(FILE *stream, const char *root, uint64_t whole, double share)
{
	uint64_t least = 1;

	file_number(&least, "%s" RESCTRL_FOLDER "/info/MB/min_bandwidth", root);
	fprintf(stream, "%.0f", fmin(whole, fmax(round(whole * share), fmax(least, 1))));
}

static void put_line(FILE *stream, const char *root, char *line, double share)
{
	const char *resource = strsep(&line, ":");
	bool is_cache = text_starts_with(resource += strspn(resource, " "), "L3");

	/* When mounted with mba_MBps, the default is "no limit", which has no share. */
	if (!line || !(is_cache || (!strcmp(resource, "MB") && !strstr(line, "=4294967295"))))
		return;
	fprintf(stream, "%s%s:", ftell(stream) ? "\n" : "", resource);
	while (line) {
		char *value = strsep(&line, ";");
		const char *domain = strsep(&value, "=");
		uint64_t whole = strtoull(value ?: "", NULL, is_cache ? 16 : 10);

		fprintf(stream, "%s=", domain);
		if (is_cache)
			put_ways(stream, root, resource, whole, share);
		else
			put_bandwidth(stream, root, whole, share);
		fputs(line ? ";" : "", stream);
	}
}

char *resctrl_schemata(const char *root, double share)
{
	AUTO_FREE char *whole = file_text("%s" RESCTRL_FOLDER "/schemata", root), *text = NULL;
	size_t size;
	FILE *stream = alloc_checked(open_memstream(&text, &size));

	for (char *rest = whole; rest;)
		put_line(stream, root, strsep(&rest, "\n"), share);
	fclose(stream);
	return size ? TAKE(text) : NULL;
}
