/* Fills page.html with the embedded style and scripts, and with one page's own data. */
#pragma once

#include "model/json.h"

enum document_kind {
	DOCUMENT_REPORT,
	DOCUMENT_COMPARISON,
};

/* `plain` is shown where scripts do not run, as in a mail program's preview. */
void document_write(enum document_kind kind, const char *title, const char *plain,
		    const json_t *data, FILE *stream);
