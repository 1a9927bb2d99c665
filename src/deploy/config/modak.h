/* The request format of MODAK, SODALITE's application optimiser. */
#pragma once

#include "deploy/config/job.h"

bool modak_is_request(const struct document *document);
/* Fills in the equivalent job, and warns where the request contradicts itself. */
bool modak_translate(struct document *document, struct job_file *job, struct error *error);
