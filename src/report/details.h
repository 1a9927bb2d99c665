/* The report's one-line summaries of each resource. */
#pragma once

#include "model/fingerprint.h"
#include "report/page.h"

/* Adds at most `room` lines. If there are more, the least important are left out. */
void details_add(struct page *page, const struct fingerprint *fingerprint, size_t room);
