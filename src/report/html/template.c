#include "report/html/template.h"

#include <string.h>

#include "base/embed.h"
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

void template_write(enum template_kind kind, const char *title, const char *plain,
		    const json_t *data, FILE *stream)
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
		else if (text_starts_with(slot, "{{style"))
			fputs(page_style, stream);
		else
			fprintf(stream, "%s%s", page_shared_script,
				kind == TEMPLATE_REPORT ? page_report_script
							: page_comparison_script);
	}
	fputs(rest, stream);
}
