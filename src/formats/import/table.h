/* Imports a delimited or fixed-width table. */
#pragma once

#include "formats/import/import_state.h"

/* Fails if the text is not a table that whorl knows. Bad rows are skipped. */
bool table_import(struct import_state *import, const char *text, struct error *error);
