#include "report/html/template.h"

#include <string.h>

#include "base/embed.h"
#include "base/hash.h"
#include "base/text.h"

#define INCLUDE(file) EMBEDDED_FILE("report/html/page/" file)

EMBED(page_frame, INCLUDE("page.html"));
EMBED(page_style, INCLUDE("page.css"));
EMBED(page_shared_script, INCLUDE("figures.js") INCLUDE("elements.js") INCLUDE("shapes.js"));
EMBED(page_report_script,
      INCLUDE("search.js") INCLUDE("overview.js") INCLUDE("timeline.js") INCLUDE("flame_tree.js")
	      INCLUDE("flame.js") INCLUDE("code.js") INCLUDE("resources.js") INCLUDE("traffic.js")
		      INCLUDE("files.js") INCLUDE("plans.js") INCLUDE("report.js"));
EMBED(page_comparison_script, INCLUDE("comparison.js"));
EMBED(site_style, INCLUDE("site/site.css"));
EMBED(site_shared_script,
      INCLUDE("search.js") INCLUDE("site/address.js") INCLUDE("site/sorted_table.js")
	      INCLUDE("site/waste_chart.js") INCLUDE("site/summaries.js"));
EMBED(site_user_script, INCLUDE("site/user/jobs.js") INCLUDE("site/user/changes.js")
				INCLUDE("site/user/job_page.js") INCLUDE("site/user/user.js"));
EMBED(site_overview_script, INCLUDE("site/all_users.js"));

static void put_text(const char *text, FILE *stream)
{
	for (; *text; text++) {
		if (strchr("<>&", *text))
			fprintf(stream, "&#%d;", *text);
		else
			fputc(*text, stream);
	}
}

/* In JSON, <, > and & occur only in strings. Escaping them stops data from closing <script>. */
static int put_data(const char *bytes, size_t size, void *stream)
{
	for (size_t i = 0; i < size; i++) {
		if (bytes[i] == '<' || bytes[i] == '>' || bytes[i] == '&')
			fprintf(stream, "\\u%04x", bytes[i]);
		else
			putc_unlocked(bytes[i], stream);
	}
	return 0;
}

const char *template_style(void)
{
	return page_style;
}

static bool is_of_site(enum template_kind kind)
{
	return kind == TEMPLATE_USER || kind == TEMPLATE_OVERVIEW;
}

char *template_script(enum template_kind kind)
{
	const char *const scripts[] = {page_report_script, page_comparison_script, site_user_script,
				       site_overview_script};

	return alloc_printf("'use strict';\n%s%s%s", page_shared_script,
			    is_of_site(kind) ? site_shared_script : "", scripts[kind]);
}

uint64_t template_hash(enum template_kind kind)
{
	AUTO_FREE char *script = template_script(kind);
	const char *const texts[] = {WHORL_VERSION, page_frame, page_style,
				     is_of_site(kind) ? site_style : "", script};
	uint64_t hash = 0;

	for (size_t i = 0; i < COUNT_OF(texts); i++)
		hash = hash_name(hash, texts[i], strlen(texts[i]));
	return hash;
}

static void put_style(enum template_kind kind, const char *assets, FILE *stream)
{
	if (assets)
		fprintf(stream, "<link rel=\"stylesheet\" href=\"%s.css\">", assets);
	else
		fprintf(stream, "<style>\n%s%s</style>", page_style,
			is_of_site(kind) ? site_style : "");
}

static void put_script(enum template_kind kind, const char *assets, FILE *stream)
{
	AUTO_FREE char *script = template_script(kind);

	if (assets)
		fprintf(stream, "<script src=\"%s.js\"></script>", assets);
	else
		fprintf(stream, "<script>\n%s</script>", script);
}

void template_write(enum template_kind kind, const char *title, const char *plain,
		    const json_t *data, const char *assets, FILE *stream)
{
	AUTO_FREE char *printable_title = text_printable(title, 0);
	const char *rest = page_frame;

	for (const char *slot; (slot = strstr(rest, "{{")); rest = strstr(slot, "}}") + 2) {
		fwrite(rest, 1, slot - rest, stream);
		if (text_starts_with(slot, "{{title"))
			put_text(printable_title, stream);
		else if (text_starts_with(slot, "{{plain"))
			put_text(plain, stream);
		else if (text_starts_with(slot, "{{data"))
			json_dump_callback(data, put_data, stream,
					   JSON_COMPACT | JSON_ENSURE_ASCII |
						   JSON_REAL_PRECISION(9));
		else if (text_starts_with(slot, "{{sources"))
			fputs(assets ? " 'self' file:" : "", stream);
		else if (text_starts_with(slot, "{{style"))
			put_style(kind, assets, stream);
		else
			put_script(kind, assets, stream);
	}
	fputs(rest, stream);
}
