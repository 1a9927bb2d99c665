/* Warns of values in a job or site file that are valid, but are probably not what was meant. */
#pragma once

#include "model/schema/document.h"

/* Names the file, and the line unless that is 0. */
void slips_warn(const struct document *document, int line, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* Each takes a member of the struct that the document was decoded into. */
void slips_check_gpu(const struct document *document, char *const *vendor);
void slips_check_memory(const struct document *document, const double *bytes, double least_bytes);
