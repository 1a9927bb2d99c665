/* The text report's lines about code: hot spots, MPI calls, and where live threads are. */
#pragma once

#include "model/fingerprint.h"
#include "report/page.h"

/* The fewest lines that code_add can do with, and those that it needs to abridge nothing but
 * stacks. */
size_t code_fewest_lines(const struct fingerprint *fingerprint);
size_t code_wanted_lines(const struct fingerprint *fingerprint);
/* Adds at most `room` lines. */
void code_add(struct page *page, const struct fingerprint *fingerprint, size_t room);

/*
 * As in `Mesh::refine (mesh.cpp:40)`, or with the object where there is no file. To fit `columns`,
 * it drops outer namespaces, then the place, and then the middle of the name.
 */
char *code_label(const struct fingerprint_place *place, size_t columns);
/* The same, but it abridges the name and the file rather than drop a source line. */
char *code_line_label(const struct fingerprint_place *place, size_t columns);
