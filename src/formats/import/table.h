/* Reads accounts that are a table, with a separator between cells or lined up with spaces. */
#pragma once

#include "formats/import/reading.h"

/* False if the text is no table that whorl knows. A bad row is only skipped. */
bool table_import(struct reading *reading, const char *text, struct error *error);
