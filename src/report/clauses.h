/* One line of the report's details, as clauses with commas between them. */
#pragma once

#include "model/legacy.h"
#include "report/page.h"

#define LABEL_COLUMNS 10
#define ROOM (PAGE_COLUMNS - LABEL_COLUMNS)
#define NUMBER(key) json_number_at(fingerprint, key)

struct clauses {
	char text[ROOM * 4];
};

/* A clause is left out whole if its figure is not known or it does not fit. */
__attribute__((format(printf, 3, 4))) void say(struct clauses *line, bool is_known,
					       const char *format, ...);
