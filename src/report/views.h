/* The answers of `whorl list --waste`, `--load` and `--congestion`. */
#pragma once

#include "store/views/view.h"

struct site_answer {
	const struct site_view *view;
	const char *grouping;
	const json_t *rows;
	size_t shown;
};

void site_print_text(const struct site_answer *answer, FILE *stream);
void site_print_json(const struct site_answer *answer, FILE *stream);
void site_print_csv(const struct site_answer *answer, FILE *stream);
