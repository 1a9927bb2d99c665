/* The cluster-wide views of `whorl jobs` and `whorl list`. */
#pragma once

#include "report/table.h"
#include "store/views/view.h"

/* Finishes the view, and prints its first `limit` rows. The limit may be INFINITY. */
void view_print(struct site_view *view, double limit, enum format format, FILE *stream);

/* Adds a cell of core-hours or GiB-hours. */
void view_add_hours(struct table_row *row, double hours);
