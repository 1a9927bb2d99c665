/* The request format of MODAK, SODALITE's application optimiser. */
#pragma once

#include "model/schema/document.h"

bool modak_is_request(const struct document *document);
/* Makes its root that of a job file, and warns of what contradicts itself. */
bool modak_translate(struct document *request, struct error *error);
