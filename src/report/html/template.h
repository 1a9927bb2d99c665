/* Fills page.html with the embedded style and scripts, and with one page's own data. */
#pragma once

#include "model/json.h"

enum template_kind {
	TEMPLATE_REPORT,
	TEMPLATE_COMPARISON,
};

/* `plain` is shown where scripts do not run, as in a mail program's preview. */
void template_write(enum template_kind kind, const char *title, const char *plain,
		    const json_t *data, FILE *stream);
