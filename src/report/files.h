/* What `whorl files` prints. */
#pragma once

#include "analysis/files/listing.h"
#include "report/format.h"

void files_print(const struct file_listing *listing, enum format format, FILE *stream);
