/* Lets SQL add up the packed figures of uses. */
#pragma once

#include <sqlite3.h>

/* Ends an INSERT into a table of uses. */
#define OR_ADD_FIGURES                                                                             \
	" ON CONFLICT (path, process, error) DO UPDATE SET figures = add_figures(figures, "        \
	"excluded.figures)"

void figures_sql_register(sqlite3 *database);
