/* Fills page.html with the embedded style and scripts, and with one page's own data. */
#pragma once

#include <stdint.h>

#include "model/json.h"

enum template_kind {
	TEMPLATE_REPORT,
	TEMPLATE_COMPARISON,
	TEMPLATE_USER,
	TEMPLATE_OVERVIEW,
};

/*
 * `plain` is shown where scripts do not run, as in a mail program's preview. With `assets`, the
 * page loads its style and script from ASSETS.css and ASSETS.js beside it.
 */
void template_write(enum template_kind kind, const char *title, const char *plain,
		    const json_t *data, const char *assets, FILE *stream);
const char *template_style(void);
char *template_script(enum template_kind kind);
/* Differs between two versions of whorl, and if their pages of that kind do. */
uint64_t template_hash(enum template_kind kind);
