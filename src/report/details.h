/* The report's one-line summaries of each resource. */
#pragma once

#include "model/fingerprint.h"
#include "report/page.h"

/* Adds the lines that have something to say, the most important first, up to `room` of them. */
void details_add(struct page *page, const struct fingerprint *fingerprint, size_t room);
