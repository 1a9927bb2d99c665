/* `whorl jobs --format html`. */
#pragma once

#include "report/site/site.h"

/* Writes the site, and says what it holds. */
bool jobs_site_write(const struct site_request *request, struct error *error);
