/* A site's questions of its runs. Each answer is a list of flat rows, the weightiest first. */
#pragma once

#include "store/views/usage.h"

struct site_column {
	const char *key;
	const char *heading; /* NULL leaves it out of the text */
};

struct site_view {
	const char *name;
	const char *explanation, *when_empty;
	/* They end with a NULL key. "" stands for the column that the rows are grouped by. */
	const struct site_column *columns;
	/* The runs are as site_drop_repeats leaves them. */
	json_t *(*rows)(const summary_list *runs, const char *grouping);
};

extern const struct site_view waste_view, load_view, congestion_view;

/* The row under that key of an object, made from `first`, which it takes, if there is none. */
json_t *site_row(json_t *rows, const char *key, json_t *first);
/* Unless the amount is NAN. */
void site_add(json_t *row, const char *key, double amount);
/* Takes an object of rows, and gives them as a list by two of their figures, the greatest first. */
json_t *site_ranking(json_t *rows, const char *first_key, const char *second_key);
json_t *site_file_systems(const struct summary *run);
/* That share of the bytes, calls and time on a file system. */
void site_add_load(json_t *row, const json_t *from, double share);
